"""Add, remove and merge dimensions of tensors, arrays and nested lists."""

from collections.abc import Iterable
from math import prod
from typing import Any, Literal, overload

import numpy as np
from torch import Tensor

from ...core import get_ndim
from ...core._checks import check_choice
from ...types import Tensor1D
from ._checks import as_dim, as_dims, check_depth, check_tensor
from ._masked import TensorOrArray

SqueezeMode = Literal["view_if_possible", "view", "copy", "inplace"]


def squeeze(
    x: TensorOrArray, dim: int | Iterable[int] | None = None, mode: SqueezeMode = "view_if_possible"
) -> TensorOrArray:
    """Remove those of the dimensions `dim` that have size 1, by default all of them.

    `mode` asks for a view, a copy, or a change to the tensor `x` itself.

    >>> squeeze(np.zeros((1, 2, 1)), [0, -1]).shape
    (2,)
    """
    _check_mode(x, mode)
    chosen = range(x.ndim) if dim is None else as_dims(dim, x.shape or (1,), "dim")
    dims = tuple([axis for axis in chosen if x.ndim and x.shape[axis] == 1])
    if isinstance(x, np.ndarray):
        return x.squeeze(dims).copy() if mode == "copy" else x.squeeze(dims)
    if mode == "inplace":
        return x.squeeze_(dims)
    return x.squeeze(dims).clone() if mode == "copy" else x.squeeze(dims)


def squeeze_(x: Tensor, dim: int | Iterable[int] | None = None) -> Tensor:
    """Apply `squeeze` in place."""
    return squeeze(x, dim, "inplace")


def squeeze_copy(x: TensorOrArray, dim: int | Iterable[int] | None = None) -> TensorOrArray:
    """Apply `squeeze` to a copy."""
    return squeeze(x, dim, "copy")


def unsqueeze(x: TensorOrArray, dim: int | Iterable[int], mode: SqueezeMode = "view_if_possible") -> TensorOrArray:
    """Insert dimensions of size 1, with `mode` as in `squeeze`.

    A tensor gets them one after the other. An array gets them as from `numpy.expand_dims`. The two agree
    when `dim` counts up from the front or down from the back.

    >>> unsqueeze(np.zeros((2, 3)), [0, -1]).shape
    (1, 2, 3, 1)
    """
    _check_mode(x, mode)
    dims = (dim,) if isinstance(dim, int) or not isinstance(dim, Iterable) else tuple(dim)
    if isinstance(x, np.ndarray):
        return np.expand_dims(x.copy() if mode == "copy" else x, dims)
    for axis in dims:
        x = x.unsqueeze_(axis) if mode == "inplace" else x.unsqueeze(axis)
    return x.clone() if mode == "copy" else x


def unsqueeze_(x: Tensor, dim: int | Iterable[int]) -> Tensor:
    """Apply `unsqueeze` in place."""
    return unsqueeze(x, dim, "inplace")


def unsqueeze_copy(x: TensorOrArray, dim: int | Iterable[int]) -> TensorOrArray:
    """Apply `unsqueeze` to a copy."""
    return unsqueeze(x, dim, "copy")


@overload
def flatten(x: Tensor) -> Tensor1D: ...
@overload
def flatten(x: Tensor, start_dim: int = 0, end_dim: int | None = None) -> Tensor: ...
@overload
def flatten(x: np.ndarray | np.generic, start_dim: int = 0, end_dim: int | None = None) -> np.ndarray: ...
@overload
def flatten(x: object, start_dim: int = 0, end_dim: int | None = None) -> Any: ...
def flatten(x: Any, start_dim: int = 0, end_dim: int | None = None) -> Any:
    """Merge the dimensions from `start_dim` to `end_dim`, by default the last, of a tensor, array or nested list.

    >>> flatten([[1, [2]], ["ab"]])
    [1, 2, 'ab']
    """
    if isinstance(x, Tensor):
        return x.flatten(start_dim, -1 if end_dim is None else end_dim)
    is_array = isinstance(x, (np.ndarray, np.generic))
    if is_array or start_dim < 0 or (end_dim or 0) < 0:
        shape = (x.shape if is_array else (1,) * get_ndim(x)) or (1,)
        start_dim = as_dim(start_dim, shape, "start_dim")
        end_dim = as_dim(-1 if end_dim is None else min(end_dim, len(shape) - 1), shape, "end_dim")
    if end_dim is not None and start_dim > end_dim:
        raise ValueError(f"start_dim must not come after end_dim, got {start_dim} and {end_dim}")
    if is_array and end_dim is not None:
        return x.reshape(*shape[:start_dim], prod(shape[start_dim : end_dim + 1]), *shape[end_dim + 1 :])
    return _flatten_lists(x, start_dim, end_dim, 0)


def _flatten_lists(x: Any, start_dim: int, end_dim: int | None, depth: int) -> list[Any]:
    is_leaf = isinstance(x, (int, float, str, bytes)) or not isinstance(x, Iterable) or getattr(x, "ndim", 1) == 0
    if is_leaf or (end_dim is not None and depth > end_dim):
        return [x]
    check_depth(depth, "x")
    parts = [_flatten_lists(item, start_dim, end_dim, depth + 1) for item in x]
    return parts if depth < start_dim else [item for part in parts for item in part]


def _check_mode(x: object, mode: str) -> None:
    if isinstance(x, np.ndarray):
        check_choice("mode for an array", mode, ("view_if_possible", "view", "copy"))
    else:
        check_tensor(x, "x")
        check_choice("mode", mode, ("view_if_possible", "view", "copy", "inplace"))
