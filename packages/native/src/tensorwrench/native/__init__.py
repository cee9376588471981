"""The way from Python to a compiled kernel, for the packages that have kernels. It has no public names."""
