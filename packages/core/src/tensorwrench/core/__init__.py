"""Dtypes, devices, checksums, atomic writes and conversions."""

from ._lazy import attach

__getattr__, __dir__, __all__ = attach(__name__, __file__)
