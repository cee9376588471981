"""Take array arguments in any form, with errors that name them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch


def as_array(values: Any) -> np.ndarray:
    """Return a tensor, an array or any other iterable as an array."""
    if isinstance(values, torch.Tensor):
        return values.numpy(force=True)
    if isinstance(values, range):
        return np.arange(values.start, values.stop, values.step)
    if isinstance(values, Iterable) and not isinstance(values, list | tuple) and not hasattr(values, "__array__"):
        values = list(values)
    return np.asarray(values)


def as_integers(name: str, values: Any) -> np.ndarray:
    """Return a copy of `values` as a one-dimensional int64 array."""
    array = as_array(values)
    if array.ndim != 1:
        raise ValueError(f"{name} must be a one-dimensional sequence of integers, got shape {array.shape}")
    if array.size and array.dtype.kind not in "iu":
        raise TypeError(f"{name} must hold integers, got {array.dtype}")
    return array.astype(np.int64)
