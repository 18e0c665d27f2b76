"""The HTTP service. It uses only the public API of `converter`."""
