"""Encodings that several formats are built from."""
