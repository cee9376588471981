"""A cosine schedule and helpers for optimisers, beside everything in `torch.optim`."""

from ..core._lazy import attach

__getattr__, __dir__, __all__ = attach(__name__, __file__, fallback="torch.optim")
