"""Finds the links between two versions of one model. Its two packages share these modules."""
