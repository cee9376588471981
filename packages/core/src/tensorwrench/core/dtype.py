"""Every torch dtype, under torch's name for it."""

import torch

from .dtype_enum import TORCH_DTYPES

__all__ = list(TORCH_DTYPES)


def __getattr__(name: str) -> torch.dtype:
    if name not in TORCH_DTYPES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return TORCH_DTYPES[name]
