"""Lazy tensors, the typed operations on them, and the kernel that moves their bytes."""
