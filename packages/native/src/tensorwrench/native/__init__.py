"""The way from Python to a compiled kernel, for the packages that have kernels. It has no public names."""

from ..core._lazy import attach

__getattr__, __dir__, __all__ = attach(__name__, __file__)
