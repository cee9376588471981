"""pandas, imported on first use, under a path kept for code written against torchwrench."""

from ...core._lazy import attach

__getattr__, __dir__, __all__ = attach(__name__, __file__)
