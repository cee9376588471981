"""numpy counterparts of torch functions, and the conversions of `core`."""

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import numpy.typing as npt

from ...core import (
    ndarray_to_tensor as ndarray_to_tensor,
    tensor_to_ndarray as tensor_to_ndarray,
    to_ndarray as to_ndarray,
)
from ...types.guards import is_numpy_number_like as is_numpy_number_like, is_numpy_scalar_like as is_numpy_scalar_like

numpy_to_tensor = ndarray_to_tensor
tensor_to_numpy = tensor_to_ndarray
to_numpy = to_ndarray


def _has_kind(x: Any, kinds: str) -> bool:
    return isinstance(x, np.ndarray | np.generic) and x.dtype.kind in kinds


def is_numpy_bool_array(x: Any) -> bool:
    """Tell whether `x` is a numpy array or scalar of bools."""
    return _has_kind(x, "b")


def is_numpy_integral_array(x: Any) -> bool:
    """Tell whether `x` is a numpy array or scalar of signed or unsigned integers."""
    return _has_kind(x, "iu")


def is_numpy_str_array(x: Any) -> bool:
    """Tell whether `x` is a numpy array or scalar of text or bytes."""
    return _has_kind(x, "UST")


def numpy_is_floating_point(x: Any) -> bool:
    """Tell whether `x` is a numpy array or scalar of real floats."""
    return _has_kind(x, "f")


def numpy_is_complex(x: Any) -> bool:
    """Tell whether `x` has a complex dtype, whatever its values."""
    return bool(np.iscomplexobj(x))


def numpy_is_complex_dtype(dtype: npt.DTypeLike) -> bool:
    """Tell whether `dtype` is complex."""
    return np.dtype(dtype).kind == "c"


def numpy_complex_dtype_to_float_dtype(dtype: npt.DTypeLike) -> np.dtype[Any]:
    """Return the dtype of the real part, which is `dtype` itself unless that is complex."""
    return np.empty(0, dtype).real.dtype


def numpy_view_as_real(x: npt.NDArray[Any]) -> npt.NDArray[Any]:
    """Return a view of a complex array with a last axis of (real, imaginary).

    >>> numpy_view_as_real(np.array([1 + 2j]))
    array([[1., 2.]])
    """
    if not _has_kind(x, "c"):
        raise ValueError(f"x must have a complex dtype, got {np.asarray(x).dtype}")
    return np.asarray(x)[..., None].view(x.real.dtype)


def numpy_view_as_complex(x: npt.NDArray[Any]) -> npt.NDArray[Any]:
    """Invert `numpy_view_as_real`. The result is a copy for integers, float16 or a strided last axis."""
    if not _has_kind(x, "fiu") or x.shape[-1:] != (2,):
        raise ValueError(f"x must hold reals in shape (..., 2), got {np.asarray(x).dtype} in shape {np.shape(x)}")
    pairs = x.astype(np.promote_types(x.dtype, np.float32 if x.dtype.kind == "f" else np.float64), copy=False)
    if pairs.strides[-1] != pairs.itemsize:
        pairs = pairs.copy()
    return pairs.view(np.promote_types(pairs.dtype, np.complex64))[..., 0]


def numpy_item(x: Any) -> np.generic:
    """Return the only element of `x` as a numpy scalar."""
    array = np.asarray(x)
    if array.size != 1:
        raise ValueError(f"x must have one element, got shape {array.shape}")
    return array.flat[0]


def numpy_topk(
    x: npt.NDArray[Any], k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> tuple[npt.NDArray[Any], npt.NDArray[np.intp]]:
    """Return the `k` largest or smallest values along `dim`, and their indices, as `torch.topk` does.

    NaN counts as largest. The result is always sorted. Which of several equal values is left out is unspecified.

    >>> numpy_topk(np.array([1, 3, 3, 2]), 3)
    (array([3, 3, 2]), array([1, 2, 3]))
    """
    rows = np.moveaxis(x, dim, -1)
    size = rows.shape[-1]
    if not 0 <= k <= size:
        raise ValueError(f"k must be between 0 and {size}, the size of dim {dim}, got {k}")
    # Negating the values would overflow, and put NaN last, so the largest are taken from the end.
    start = size - k if largest else 0
    chosen = (
        rows.argpartition(start if largest else k - 1)[..., start : start + k]
        if k
        else np.zeros_like(rows[..., :0], np.intp)
    )
    flip = -1 if largest else 1
    chosen = np.sort(chosen)[..., ::flip]
    order = np.take_along_axis(rows, chosen, -1).argsort(kind="stable")[..., ::flip]
    indices = np.moveaxis(np.take_along_axis(chosen, order, -1), -1, dim)
    return np.take_along_axis(x, indices, dim), indices


def numpy_all_eq(x: npt.NDArray[Any] | np.generic, dim: int | None = None) -> bool | npt.NDArray[np.bool_]:
    """Tell whether all elements are equal, or do so for each slice along `dim`. NaN equals nothing."""
    array = np.asarray(x)
    if dim is None:
        return array.size <= 1 or bool((array == array.flat[0]).all())
    rows = np.moveaxis(array, dim, -1)
    return (rows[..., 1:] == rows[..., :1]).all(-1)


def numpy_all_ne(x: npt.NDArray[Any] | np.generic) -> bool:
    """Tell whether no two elements are equal. NaN equals nothing."""
    return np.unique(x, equal_nan=False).size == np.size(x)


def logical_and_lst(*args: Any, start: Any = None) -> Any:
    """Combine the arguments, or the items of a single iterable, with `&`."""
    return _reduce(operator.and_, args, start)


def logical_or_lst(*args: Any, start: Any = None) -> Any:
    """Combine the arguments, or the items of a single iterable, with `|`."""
    return _reduce(operator.or_, args, start)


def _reduce(combine: Callable[[Any, Any], Any], args: tuple[Any, ...], start: Any) -> Any:
    items = list(args[0] if len(args) == 1 and isinstance(args[0], Iterable) else args)
    if start is not None:
        items.insert(0, start)
    if not items:
        raise ValueError("there is nothing to combine: pass at least one value, or start")
    return functools.reduce(combine, items)
