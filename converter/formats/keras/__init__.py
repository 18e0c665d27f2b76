"""Keras's HDF5 files and archives."""
