"""Yes-or-no questions about tensors, arrays and Python values."""

import operator
from collections.abc import Iterable
from itertools import combinations, pairwise
from typing import Any, TypeGuard, overload

import numpy as np
import torch
from torch import Tensor, is_tensor as is_tensor

from ...core import get_shape, tensor_to_ndarray
from ...types import ComplexFloatingTensor, FloatingTensor
from ._checks import as_dim
from ._dtypes import matches
from ._equal import deep_equal
from ._masked import TensorOrArray

_PLAIN = frozenset({bool, int, float, complex, str, bytes, type(None)})


@overload
def all_eq(x: Any, dim: None = None) -> bool: ...
@overload
def all_eq(x: TensorOrArray, dim: int) -> TensorOrArray: ...
def all_eq(x: Any, dim: int | None = None) -> Any:
    """Tell whether all values of `x` are equal, or, for a tensor or array, all those along `dim`.

    Numbers compare with `==`, so NaN differs from NaN. Items that are containers compare with `deep_equal`.

    >>> all_eq(torch.tensor([[1, 1, 1], [1, 2, 3]]), dim=-1)
    tensor([ True, False])
    """
    if isinstance(x, (Tensor, np.ndarray)):
        if dim is None:
            return 0 in x.shape or bool((x == x[(0,) * x.ndim]).all())
        dim = as_dim(dim, x.shape)
        first: Any = x[(slice(None),) * dim + (slice(1),)]
        return (first == x).all(dim)
    if dim is not None:
        raise ValueError(f"dim needs a tensor or an array, got dim={dim} with {type(x).__name__}")
    items = _items(x)
    same = operator.eq if _PLAIN.issuperset(map(type, items)) else deep_equal
    return all(same(items[0], item) for item in items[1:])


def all_ne(x: Any) -> bool:
    """Tell whether no two values of `x` are equal."""
    if isinstance(x, (Tensor, np.ndarray)):
        array = tensor_to_ndarray(x) if isinstance(x, Tensor) else x
        if array.dtype.kind == "O":
            return all_ne(array.ravel().tolist())
        ordered = np.sort(array, axis=None)
        return not (ordered[1:] == ordered[:-1]).any()
    items = _items(x)
    if not _PLAIN.issuperset(map(type, items)):
        items = [item.tolist() if isinstance(item, (Tensor, np.ndarray)) else item for item in items]
        if not all(map(_is_plain, items)):  # A tensor's hash is its identity, also inside a tuple.
            return not any(deep_equal(a, b) for a, b in combinations(items, 2))
        items = [tuple(item) if isinstance(item, list) else item for item in items]
    keys = [item for item in items if item == item]  # A set would take one NaN object for equal to itself.
    return len(set(keys)) == len(keys)


is_unique = all_ne


def is_full(x: Tensor | np.ndarray, target: Any = ...) -> bool:
    """Tell whether every value of `x` is `target`, which may be NaN. With no target, this is `all_eq`."""
    if target is ...:
        return all_eq(x)
    if isinstance(x, Tensor):
        return bool(matches(x, target).all())
    return bool(np.all((x == target) | ((x != x) & (target != target))))


def is_sorted(x: Tensor | np.ndarray | Iterable[Any], *, reverse: bool = False, strict: bool = False) -> bool:
    """Tell whether a vector or iterable rises, or with `reverse` falls. NaN is never in order.

    >>> is_sorted([1, 1, 2]), is_sorted([1, 1, 2], strict=True)
    (True, False)
    """
    in_order = ((operator.le, operator.lt), (operator.ge, operator.gt))[reverse][strict]
    if isinstance(x, (Tensor, np.ndarray)):
        if x.ndim != 1:
            raise ValueError(f"x must have one dimension, got shape {tuple(x.shape)}")
        return bool(in_order(x[:-1], x[1:]).all())
    return all(in_order(a, b) for a, b in pairwise(x))


def is_complex(x: Any) -> TypeGuard[ComplexFloatingTensor | np.ndarray | complex]:
    """Tell whether `x` is a complex tensor, array or number."""
    if isinstance(x, (np.ndarray, np.generic)):
        return x.dtype.kind == "c"
    return x.is_complex() if isinstance(x, Tensor) else isinstance(x, complex)


def is_floating_point(x: Any) -> TypeGuard[FloatingTensor | np.ndarray | float]:
    """Tell whether `x` is a real floating-point tensor, array or number."""
    if isinstance(x, (np.ndarray, np.generic)):
        return x.dtype.kind == "f"
    return x.is_floating_point() if isinstance(x, Tensor) else isinstance(x, float)


def is_stackable(tensors: Any) -> TypeGuard[list[Tensor] | tuple[Tensor, ...]]:
    """Tell whether `tensors` is a list or tuple of at least one tensor, all of one shape and on one device."""
    if not isinstance(tensors, (list, tuple)) or not tensors:
        return False
    return all(isinstance(x, Tensor) and x.shape == tensors[0].shape and x.device == tensors[0].device for x in tensors)


def is_convertible_to_tensor(x: Any) -> bool:
    """Tell whether `torch.as_tensor` takes `x` and loses nothing of its shape."""
    if isinstance(x, Tensor):
        return True
    try:
        shape = get_shape(x)
        return torch.as_tensor(x if not _holds_arrays(x) else np.asarray(x)).shape == shape
    except (TypeError, ValueError, RuntimeError, OverflowError):
        return False


def _holds_arrays(x: Any) -> bool:
    """Tell whether `x` is a list of arrays, which torch converts slowly and with a warning."""
    while isinstance(x, (list, tuple)) and x:
        x = x[0]
        if isinstance(x, np.ndarray):
            return True
    return False


def _items(x: Any) -> list[Any]:
    items = list(x) if isinstance(x, Iterable) and not isinstance(x, (str, bytes)) else [x]
    if _PLAIN.issuperset(map(type, items)):
        return items
    return [
        item.item() if isinstance(item, (Tensor, np.ndarray, np.generic)) and item.ndim == 0 else item for item in items
    ]


def _is_plain(item: Any) -> bool:
    return type(item) in _PLAIN or (isinstance(item, (list, tuple)) and _PLAIN.issuperset(map(type, item)))
