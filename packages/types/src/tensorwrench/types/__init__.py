"""Tensor classes that state rank and dtype, and guards that narrow types."""

from ..core._lazy import attach

__getattr__, __dir__, __all__ = attach(__name__, __file__)
