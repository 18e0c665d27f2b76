"""Pickles as data: one parser, one interpreter and one writer for every format."""
