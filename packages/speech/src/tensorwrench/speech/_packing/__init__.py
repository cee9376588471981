"""Store the features of a corpus in HDF5."""
