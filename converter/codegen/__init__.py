"""Writes a traced model as code for another framework. What differs by target is in `tables/`."""
