"""HDF5, the container of Keras's files.

Importing h5py takes longer than converting a small model. So the plain kind of file that Keras
saves is read here, and every output is written as that kind. h5py reads all others.
"""
