"""Find the shape, and the torch and numpy dtypes, that nested values would have as one array."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import numpy.typing as npt
import torch

from ...core import get_shape
from ...core._nesting import Ancestors
from ...core._numpy import NUMPY_TO_TORCH, TORCH_TO_NUMPY, numpy_compatible

_FILL_VALUES = {"b": False, "i": 0, "u": 0, "f": 0.0, "c": 0j, "U": "", "S": "", "T": ""}
_VOID = np.dtype("V")


class InvalidTorchDType:
    """The torch dtype of values that no tensor can hold, such as text. It has one instance."""

    _instance: ClassVar[Any]

    def __new__(cls) -> Self:
        if "_instance" not in vars(cls):
            cls._instance = super().__new__(cls)
        return cls._instance

    def __repr__(self) -> str:
        return "InvalidTorchDType()"


_INVALID = InvalidTorchDType()


@dataclass(frozen=True)
class ShapeDTypeInfo:
    """What `scan_shape_dtypes` finds."""

    shape: tuple[int, ...]
    torch_dtype: Any
    numpy_dtype: Any
    valid_shape: bool

    @property
    def fill_value(self) -> Any:
        """The value that pads an array of this dtype."""
        return numpy_dtype_to_fill_value(self.numpy_dtype)

    @property
    def get_ndim(self) -> int:
        """The rank."""
        return len(self.shape)

    @property
    def kind(self) -> str:
        """numpy's letter for the kind of dtype, which is `"V"` when there are no values."""
        return self.numpy_dtype.kind if isinstance(self.numpy_dtype, np.dtype) else "V"


def scan_shape_dtypes(
    x: Any, *, accept_heterogeneous_shape: bool = False, empty_torch: Any = None, empty_np: Any = _VOID
) -> ShapeDTypeInfo:
    """Return the shape and dtypes of `x`. Ragged input raises ValueError, or if accepted has the shape `()`.

    >>> scan_shape_dtypes([[1, 2.5]])
    ShapeDTypeInfo(shape=(1, 2), torch_dtype=torch.float32, numpy_dtype=dtype('float64'), valid_shape=True)
    """
    valid, shape = get_shape(x, return_indicator=True) if accept_heterogeneous_shape else (True, get_shape(x))
    return ShapeDTypeInfo(shape, scan_torch_dtype(x, empty=empty_torch), scan_numpy_dtype(x, empty=empty_np), valid)


def scan_torch_dtype(x: Any, *, invalid: Any = _INVALID, empty: Any = None) -> Any:
    """Return the torch dtype that holds every value in `x`: `invalid` if none can, `empty` if there are no values."""
    dtypes = {_torch_dtype(leaf) for leaf in _leaves(x, Ancestors("scan_torch_dtype"))}
    return invalid if _INVALID in dtypes else merge_torch_dtypes(dtypes, empty=empty)


def scan_numpy_dtype(x: Any, *, empty: Any = _VOID) -> Any:
    """Return the numpy dtype that holds every value in `x`, or `empty` if there are no values."""
    return merge_numpy_dtypes([_numpy_dtype(leaf) for leaf in _leaves(x, Ancestors("scan_numpy_dtype"))], empty=empty)


def merge_torch_dtypes(dtypes: Iterable[Any], *, invalid: Any = _INVALID, empty: Any = None) -> Any:
    """Return the promotion of `dtypes`. Entries equal to `empty` are skipped, and one `invalid` decides the result."""
    found = [dtype for dtype in dtypes if isinstance(dtype, torch.dtype) or dtype != empty]
    if any(not isinstance(dtype, torch.dtype) and dtype == invalid for dtype in found):
        return invalid
    return functools.reduce(torch.promote_types, found) if found else empty


def merge_numpy_dtypes(dtypes: Iterable[Any], *, empty: Any = _VOID) -> Any:
    """Return the promotion of `dtypes`. Entries that stand for no values, `empty` or `dtype("V")`, are skipped."""
    # numpy reads None as float64, so a dtype is never compared with `empty`.
    found = [d for d in dict.fromkeys(dtypes) if (d != _VOID if isinstance(d, np.dtype) else d is not empty)]
    return functools.reduce(np.promote_types, found[1:], np.dtype(found[0])) if found else empty


def torch_dtype_to_numpy_dtype(dtype: torch.dtype) -> np.dtype[Any]:
    """Return the dtype that `tensor_to_ndarray` gives a tensor of `dtype`."""
    return TORCH_TO_NUMPY[numpy_compatible(dtype)]


def numpy_dtype_to_torch_dtype(dtype: npt.DTypeLike, *, invalid: Any = _INVALID) -> Any:
    """Return torch's counterpart of `dtype`, or `invalid` if it has none."""
    given = np.dtype(dtype)
    return NUMPY_TO_TORCH.get(given if given.isnative else given.newbyteorder("="), invalid)


def numpy_dtype_to_fill_value(dtype: Any) -> Any:
    """Return the value that pads an array of `dtype`: False, zero or the empty string."""
    if dtype is None:
        return None
    kind = np.dtype(dtype).kind
    if kind not in _FILL_VALUES:
        raise ValueError(f"dtype must hold bools, numbers or strings, got {dtype!r}")
    return _FILL_VALUES[kind]


def get_default_numpy_dtype() -> np.dtype[Any]:
    """Return the dtype that numpy gives floats."""
    return np.dtype(float)


def _leaves(x: Any, ancestors: Ancestors) -> Iterator[Any]:
    if isinstance(x, list | tuple) and set(map(type, x)) in ({bool}, {int}, {float}):
        yield from (min(x), max(x))  # The others fit whatever dtype holds these two.
    elif isinstance(x, list | tuple):
        ancestors.enter(x)
        for item in x:
            yield from _leaves(item, ancestors)
        ancestors.popitem()
    elif isinstance(x, int | float | complex | str | bytes | torch.Tensor | np.ndarray | np.generic):
        yield x
    else:
        raise TypeError(f"x must hold numbers, strings, tensors or arrays, got a value of type {type(x).__name__}")


def _torch_dtype(leaf: Any) -> Any:
    if isinstance(leaf, torch.Tensor):
        return leaf.dtype
    if isinstance(leaf, np.ndarray | np.generic):
        return numpy_dtype_to_torch_dtype(leaf.dtype)
    if isinstance(leaf, int):
        return torch.bool if isinstance(leaf, bool) else torch.int64 if -(2**63) <= leaf < 2**63 else _INVALID
    if isinstance(leaf, float):
        return torch.get_default_dtype()
    return torch.promote_types(torch.get_default_dtype(), torch.complex32) if isinstance(leaf, complex) else _INVALID


def _numpy_dtype(leaf: Any) -> np.dtype[Any]:
    return torch_dtype_to_numpy_dtype(leaf.dtype) if isinstance(leaf, torch.Tensor) else np.asarray(leaf).dtype
