"""Recognises a known model family, and translates it from one library's layout to another's."""
