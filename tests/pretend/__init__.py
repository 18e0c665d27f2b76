"""Stand-ins for a GPU, for the tests of a machine that has none."""
