"""Compare nested values."""

import dataclasses
from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...core import tensor_to_ndarray
from ...core._optional import is_instance
from ._checks import check_depth

_SCALARS = (int, float, complex, str, bytes, type(None))


def deep_equal(x: Any, y: Any, *args: Any) -> bool:
    """Tell whether all arguments hold the same values, at any depth. NaN equals NaN.

    Shapes and keys must match. The order of keys, dtypes, devices and the kind of sequence need not.

    >>> deep_equal({"a": torch.tensor([torch.nan]), "b": (1,)}, {"b": [1], "a": np.array([np.nan])})
    True
    """
    return all(_equal(x, other, 0) for other in (y, *args))


def _equal(x: Any, y: Any, depth: int) -> bool:
    if isinstance(x, _SCALARS) and isinstance(y, _SCALARS):
        return bool(x == y or (x != x and y != y))
    if isinstance(x, Tensor) and isinstance(y, Tensor) and x.dtype == y.dtype and x.layout == y.layout == torch.strided:
        y = y.to(x.device)
        return x.shape == y.shape and (torch.equal(x, y) or bool(((x == y) | (x.isnan() & y.isnan())).all()))
    check_depth(depth, "a value to compare")
    x, y = _unwrapped(x), _unwrapped(y)
    if isinstance(x, np.ndarray) and isinstance(y, np.ndarray):
        if x.shape != y.shape:
            return False
        if x.dtype.kind != "O" and y.dtype.kind != "O":
            return bool(np.all((x == y) | ((x != x) & (y != y))))
    if isinstance(x, np.ndarray) or isinstance(y, np.ndarray):
        x, y = (side.tolist() if isinstance(side, np.ndarray) else side for side in (x, y))
        return _equal(x, y, depth + 1)
    if isinstance(x, Mapping) and isinstance(y, Mapping):
        return len(x) == len(y) and all(key in y and _equal(value, y[key], depth + 1) for key, value in x.items())
    if _is_sequence(x) and _is_sequence(y):
        x, y = list(x), list(y)
        return len(x) == len(y) and all(_equal(a, b, depth + 1) for a, b in zip(x, y, strict=True))
    if type(x) is type(y) and dataclasses.is_dataclass(x) and not isinstance(x, type):
        names = [field.name for field in dataclasses.fields(x) if field.compare]
        return all(_equal(getattr(x, name), getattr(y, name), depth + 1) for name in names)
    return x is y or (x == y) is True


def _unwrapped(x: Any) -> Any:
    """Return tensors as arrays, whose mixed dtypes compare in float64, and pandas objects as plain containers."""
    if isinstance(x, Tensor):
        return tensor_to_ndarray(x)
    if isinstance(x, np.generic):
        return np.asarray(x)
    if isinstance(x, (list, tuple, dict)):
        return x
    if is_instance(x, "pandas", "DataFrame"):
        return {"index": x.index.to_numpy(), "columns": x.columns.to_numpy(), "values": [c for _, c in x.items()]}
    if is_instance(x, "pandas", "Series"):
        return {"index": x.index.to_numpy(), "values": x.to_numpy(dtype=object)}
    return x


def _is_sequence(x: Any) -> bool:
    return isinstance(x, Iterable) and not isinstance(x, (str, bytes, Mapping, Set))
