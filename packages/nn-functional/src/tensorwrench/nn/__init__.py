"""Modules and functions for variable-length sequences, beside everything in `torch.nn`."""

from ..core._lazy import attach

__getattr__, __dir__, __all__ = attach(__name__, __file__, fallback="torch.nn", upward={"CTCLoss": "..ctc"})
