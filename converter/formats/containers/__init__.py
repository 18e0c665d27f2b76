"""Zip, tar, gzip and protobuf: what several formats are wrapped in."""
