"""A reference holds enough of a source and its run to verify a conversion with neither."""
