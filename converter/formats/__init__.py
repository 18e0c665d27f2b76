"""One module for each format. `known_formats` lists them."""
