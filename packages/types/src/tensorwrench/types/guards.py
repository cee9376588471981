"""Tests of what kind a value is, which also narrow its type for type checkers."""

import dataclasses
from types import NoneType
from typing import Any, TypeGuard

import numpy as np
import torch

from ..core.make import DTypeLike, as_dtype
from ._aliases import BuiltinNumber, BuiltinScalar, TensorOrArray
from ._families import INTEGRAL_DTYPES
from ._generic import is_typed_dict as is_typed_dict, isinstance_generic as isinstance_generic

_NUMBERS = (bool, int, float, complex)
_SCALARS = (*_NUMBERS, str, bytes, NoneType)
_COLLECTIONS = (list, tuple, dict, set, frozenset)


def is_builtin_number(x: Any, *, strict: bool = False) -> TypeGuard[BuiltinNumber]:
    """Tell whether `x` is a bool, int, float or complex. With `strict`, subclasses do not count.

    >>> is_builtin_number(np.float64(1)), is_builtin_number(np.float64(1), strict=True)
    (True, False)
    """
    return type(x) in _NUMBERS if strict else isinstance(x, _NUMBERS)


def is_builtin_scalar(x: Any, *, strict: bool = False) -> TypeGuard[BuiltinScalar]:
    """Tell whether `x` is a built-in number, a str, bytes or None. With `strict`, subclasses do not count."""
    return type(x) in _SCALARS if strict else isinstance(x, _SCALARS)


def is_builtin_collection(
    x: Any, *, strict: bool = False
) -> TypeGuard[list[Any] | tuple[Any, ...] | dict[Any, Any] | set[Any] | frozenset[Any]]:
    """Tell whether `x` is a list, tuple, dict, set or frozenset. With `strict`, subclasses do not count."""
    return type(x) in _COLLECTIONS if strict else isinstance(x, _COLLECTIONS)


def is_builtin_obj(x: Any) -> bool:
    """Tell whether the class of `x` is one of Python's built-ins. Classes themselves do not count."""
    return type(x).__module__ == "builtins" and not isinstance(x, type)


def is_dataclass_instance(x: Any) -> bool:
    """Tell whether `x` is an instance of a dataclass, and not the class itself."""
    return dataclasses.is_dataclass(x) and not isinstance(x, type)


def is_namedtuple_instance(x: Any) -> bool:
    """Tell whether `x` is an instance of a named tuple."""
    return isinstance(x, tuple) and hasattr(x, "_fields") and hasattr(x, "_asdict")


def is_numpy_scalar_like(x: Any) -> TypeGuard[np.generic | np.ndarray]:
    """Tell whether `x` is a numpy scalar or an array of rank 0."""
    return isinstance(x, np.generic) or (isinstance(x, np.ndarray) and x.ndim == 0)


def is_numpy_number_like(x: Any) -> TypeGuard[np.number | np.bool_ | np.ndarray]:
    """Tell whether `x` is a numpy scalar or an array of rank 0 that holds a number or a bool."""
    return is_numpy_scalar_like(x) and x.dtype.kind in "biufc"


def is_number_like(x: Any) -> TypeGuard[BuiltinNumber | np.number | np.bool_ | TensorOrArray]:
    """Tell whether `x` is one number: a built-in or numpy one, or a tensor or numeric array of rank 0.

    >>> is_number_like(torch.tensor(1)), is_number_like(torch.tensor([1]))
    (True, False)
    """
    return isinstance(x, _NUMBERS) or (x.ndim == 0 if isinstance(x, torch.Tensor) else is_numpy_number_like(x))


def is_scalar_like(x: Any) -> TypeGuard[BuiltinScalar | np.generic | TensorOrArray]:
    """Tell whether `x` is a built-in or numpy scalar, or a tensor or array of rank 0."""
    return isinstance(x, _SCALARS) or (x.ndim == 0 if isinstance(x, torch.Tensor) else is_numpy_scalar_like(x))


def is_tensor_or_array(x: Any) -> TypeGuard[TensorOrArray]:
    """Tell whether `x` is a tensor or a numpy array."""
    return isinstance(x, (torch.Tensor, np.ndarray))


def is_integral_dtype(dtype: DTypeLike) -> bool:
    """Tell whether `dtype` is an integer dtype or bool. None stands for torch's default, which is neither.

    >>> is_integral_dtype("long"), is_integral_dtype(torch.bool), is_integral_dtype(torch.half)
    (True, True, False)
    """
    return as_dtype(dtype) in INTEGRAL_DTYPES
