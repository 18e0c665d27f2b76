"""Flax's two containers, msgpack and Orbax, and the tree of variables that both hold."""
