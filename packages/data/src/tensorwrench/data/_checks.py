"""Check arguments, with errors that name them."""

import numbers
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import torch


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")


def check_int(name: str, value: Any, minimum: int) -> int:
    if isinstance(value, torch.Tensor) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    if int(value) < minimum:
        raise ValueError(f"{name} must be at least {minimum}, got {value}")
    return int(value)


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
