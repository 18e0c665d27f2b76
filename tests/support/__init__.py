"""What the tests and the benchmarks share: model builders, cases and ways to run frameworks."""
