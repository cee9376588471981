"""Convert nested values to the plain Python types that JSON, YAML and CSV can hold."""

import dataclasses
import datetime
import enum
import math
import re
from argparse import Namespace
from collections.abc import Iterable, Mapping
from io import IOBase
from pathlib import PurePath
from types import NoneType, SimpleNamespace
from typing import Any, get_origin

import numpy as np
import torch

from ._nesting import Ancestors
from ._optional import is_instance

_SCALARS = frozenset({bool, int, float, complex, str, bytes, NoneType})
_AS_TEXT = (PurePath, datetime.date, datetime.time, torch.dtype, torch.device, np.dtype)
# Each gives the plain value inside an instance of a subclass, whatever that subclass overrides.
_UNWRAP: dict[type, Any] = {
    str: str.__str__,
    int: int.__int__,
    float: float.__float__,
    complex: complex.__complex__,
    bytes: bytes.__bytes__,
}


def as_builtin(x: Any, **kwargs: Any) -> Any:
    """Return `x` made of new lists and dicts, numbers, strings, bytes and None only.

    Tensors, arrays and other iterables become lists. Mappings, dataclasses, named tuples, namespaces and DataFrames
    become dicts. Paths, dates, dtypes, devices and patterns become strings, and enum members their names. Other types
    raise TypeError. Keyword arguments are ignored.

    >>> as_builtin({"ids": torch.tensor([1, 2]), "betas": (0.9, np.float32(0.5)), "dtype": torch.float16})
    {'ids': [1, 2], 'betas': [0.9, 0.5], 'dtype': 'torch.float16'}
    """
    ancestors = Ancestors("as_builtin")
    return ancestors.run(_convert, x, ancestors)


def _convert(x: Any, ancestors: Ancestors) -> Any:
    cls = type(x)
    if cls in _SCALARS:
        return x
    if cls is torch.Tensor and x.layout is torch.strided and not x.is_nested and not x.is_quantized:
        return x.tolist()
    is_sequence = cls is list or cls is tuple
    if is_sequence and _SCALARS.issuperset(map(type, x)):
        return list(x)
    ancestors.enter(x)
    result: Any
    if is_sequence:
        result = [item if type(item) in _SCALARS else _convert(item, ancestors) for item in x]
    elif cls is dict:
        result = _convert_items(x.items(), ancestors)
    else:
        result = _convert_other(x, ancestors)
    ancestors.popitem()
    return result


def _convert_items(items: Iterable[tuple[Any, Any]], ancestors: Ancestors) -> dict[Any, Any]:
    result = {}
    for key, value in items:
        plain = key if type(key) in _SCALARS else _hashable(_convert(key, ancestors))
        if plain in result:
            raise ValueError(f"as_builtin would lose a value, since two keys both become {plain!r}")
        result[plain] = value if type(value) in _SCALARS else _convert(value, ancestors)
    return result


def _hashable(key: Any) -> Any:
    """Return a converted key with tuples in place of lists and dicts, which cannot be keys."""
    if isinstance(key, list | dict):
        return tuple(map(_hashable, key.values() if isinstance(key, dict) else key))
    return key


def _convert_other(x: Any, ancestors: Ancestors) -> Any:
    if isinstance(x, np.ndarray | np.generic):
        return _convert_array(x, ancestors)
    if isinstance(x, torch.Tensor):
        if x.is_nested:
            return [row.tolist() for row in x.unbind()]
        return (x.dequantize() if x.is_quantized else x.to_dense()).tolist()
    if isinstance(x, enum.Enum):
        return x.name if x.name is not None else _convert(x.value, ancestors)  # An empty Flag has no name.
    if isinstance(x, _AS_TEXT):
        return str(x)
    for base, unwrap in _UNWRAP.items():
        if isinstance(x, base):
            return unwrap(x)
    if isinstance(x, re.Pattern):
        return x.pattern
    if is_instance(x, "pandas._libs.missing", "NAType"):
        return math.nan
    if (items := _named_items(x)) is not None:
        return _convert_items(items, ancestors)
    if isinstance(x, set | frozenset):
        return _sorted([_convert(item, ancestors) for item in x])
    if isinstance(x, Iterable) and not isinstance(x, type | IOBase) and get_origin(x) is None:
        return _convert(list(x), ancestors)
    raise TypeError(f"as_builtin cannot convert a value of type {type(x).__name__}: {x!r:.80}")


def _named_items(x: Any) -> Iterable[tuple[Any, Any]] | None:
    if isinstance(x, Mapping) or is_instance(x, "pandas", "DataFrame"):
        return x.items()
    if dataclasses.is_dataclass(x) and not isinstance(x, type):
        return [(field.name, getattr(x, field.name)) for field in dataclasses.fields(x)]
    if isinstance(x, tuple) and hasattr(x, "_fields"):
        return zip(x._fields, x, strict=True)
    return vars(x).items() if isinstance(x, Namespace | SimpleNamespace) else None


def _convert_array(x: Any, ancestors: Ancestors) -> Any:
    if x.dtype.char in "gG":  # Long doubles have no Python type, so tolist leaves them.
        x = x.astype(float if x.dtype.char == "g" else complex)
    elif x.dtype.kind in "mM":  # tolist gives dates or bare counts, depending on the unit.
        x = x.astype(str)
    return _convert(x.tolist(), ancestors) if x.dtype.kind in "OV" else x.tolist()


def _sorted(items: list[Any]) -> list[Any]:
    """Order a set's items alike in every process."""
    try:
        return sorted(items)
    except TypeError:
        return sorted(items, key=repr)
