"""Dtypes, lazy tensors, the checkpoint tree, errors and limits. Imports no other layer."""
