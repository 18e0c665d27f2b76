"""Finds links from a template's names, shapes and order, for `--like`."""
