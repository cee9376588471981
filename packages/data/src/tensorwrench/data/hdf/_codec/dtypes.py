"""Name the dtypes of numbers, and move between them without losing digits.

A name is numpy's type string (`"<f4"`), or torch's name where numpy has no such dtype (`"bfloat16"`).
"""

import functools
import warnings
from collections.abc import Collection

import numpy as np
import torch

# Stored as their bit patterns, in unsigned integers of this many bytes.
_TORCH_ONLY = {"bfloat16": 2, "complex32": 4} | {
    f"float8_{name}": 1 for name in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")
}
_BITS = {1: torch.uint8, 2: torch.uint16, 4: torch.uint32}


def is_torch_only(name: str) -> bool:
    return name in _TORCH_ONLY


def is_number(dtype: np.dtype) -> bool:
    """Tell whether `dtype` is numeric and means the same on every machine, as long double does not."""
    return dtype.kind in "biufc" and dtype.char not in "gG"


@functools.cache
def storage_dtype(name: str) -> np.dtype:
    return np.dtype(f"<u{_TORCH_ONLY[name]}") if name in _TORCH_ONLY else np.dtype(np.dtype(name).newbyteorder("<").str)


def public_dtype(name: str) -> np.dtype | torch.dtype:
    return getattr(torch, name) if name in _TORCH_ONLY else storage_dtype(name)


def from_tensor(tensor: torch.Tensor) -> tuple[np.ndarray, str]:
    """Return the array to store for `tensor`, and its dtype's name."""
    if tensor.layout != torch.strided or tensor.is_quantized or tensor.is_nested or tensor.is_meta:
        raise TypeError("sparse, quantized, nested and meta tensors cannot be stored; pass a dense tensor")
    name = str(tensor.dtype).removeprefix("torch.")
    if name in _TORCH_ONLY:
        return tensor.detach().resolve_conj().resolve_neg().view(_BITS[_TORCH_ONLY[name]]).numpy(force=True), name
    array = tensor.numpy(force=True)
    return array, array.dtype.str


def to_tensor(array: np.ndarray, name: str) -> torch.Tensor:
    tensor = torch.from_numpy(array)
    return tensor.view(getattr(torch, name)) if name in _TORCH_ONLY else tensor


def promote(names: Collection[str]) -> str:
    """Return the dtype of a column that holds all of `names`."""
    if any(name in _TORCH_ONLY for name in names):
        if len(set(names)) > 1:
            raise TypeError(f"no dtype holds {' and '.join(sorted({str(public_dtype(name)) for name in names}))}")
        return next(iter(names))
    dtypes = [storage_dtype(name) for name in names]
    result = np.result_type(*dtypes)
    if result.kind == "f" and all(dtype.kind in "biu" for dtype in dtypes):
        return "<u8"  # numpy answers float64 for int64 with uint64, which would round 64-bit identifiers.
    return result.str


def convert(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Return `array` as `dtype`, or raise ValueError if a value would change."""
    if array.dtype == dtype:
        return array
    with warnings.catch_warnings(action="ignore"):
        result = array.astype(dtype)
        same = (result.astype(array.dtype) == array) & (result == array) | (array != array)
    if not same.all():
        raise ValueError(f"{array[~same].flat[0]} cannot be held exactly in the column's dtype, {dtype}")
    return result
