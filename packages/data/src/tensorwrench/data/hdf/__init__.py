"""Pack a dataset into an HDF5 file, and read it back."""

from ...core._lazy import attach

__getattr__, __dir__, __all__ = attach(__name__, __file__)
