"""HDF5, the container of Keras's files.

h5py reads it, in a process of its own. Importing h5py takes longer than converting a small model,
so the plain kind of file that Keras saves is written here.
"""
