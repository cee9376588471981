"""Turn any way of naming rows into positions."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch

from ._checks import as_array

IndexLike = int | Iterable[int] | Iterable[bool] | torch.Tensor | np.ndarray | slice | None


def is_single(index: Any) -> bool:
    """Tell whether `index` is one integer, in any of Python's, numpy's and torch's types."""
    if isinstance(index, torch.Tensor | np.ndarray):
        return index.ndim == 0 and type(index.item()) is int
    return isinstance(index, int | np.integer) and not isinstance(index, bool)


def as_position(index: Any, length: int) -> int:
    position = int(index)
    if not -length <= position < length:
        raise IndexError(f"index {position} is out of range for {length} items")
    return position + length if position < 0 else position


def as_positions(index: Any, length: int) -> np.ndarray:
    """Return the non-negative positions that a slice, None, a mask or a sequence of integers selects."""
    if index is None or isinstance(index, slice):
        return np.arange(*(index or slice(None)).indices(length))
    array = as_array(index)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "biu") or isinstance(index, str | bytes):
        raise TypeError(
            f"index must be an integer, a slice, None, or a flat sequence of integers or booleans, got {index!r:.80}"
        )
    if array.dtype.kind == "b":
        if len(array) != length:
            raise IndexError(f"a mask needs one value for each of the {length} items, got {len(array)}")
        return np.flatnonzero(array)
    if array.size:
        as_position(array.min(), length)
        as_position(array.max(), length)
    array = array.astype(np.int64)
    return np.where(array < 0, array + length, array)


def permutation(count: int, generator: torch.Generator | None) -> np.ndarray:
    return torch.randperm(count, generator=generator, device=generator.device if generator else "cpu").numpy(force=True)
