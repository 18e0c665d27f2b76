"""Proves that an output is what its plan says: by its bits, by loading and by running it."""
