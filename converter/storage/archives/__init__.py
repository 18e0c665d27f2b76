"""Zip, tar and compressed files, read so that their members stay in place."""
