"""Proof that a conversion is right: by its bits, by the real loaders, and by running it."""
