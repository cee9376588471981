"""What a function can see of a value, and `fingerprint` leaves out. Each answer is empty for the usual case."""

import argparse
import dataclasses
import enum
import re
from collections import OrderedDict
from collections.abc import Iterable, Mapping, MutableSequence
from pathlib import Path, PurePath
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np
import torch

from .._optional import is_instance
from .code import is_users_function

_PICKLING = ("__getstate__", "__reduce__", "__reduce_ex__")
# What Python, abc, dataclasses, enum and typing put into a class.
_BOILERPLATE = re.compile(
    r"__(module|qualname|doc|dict|weakref|slots|slotnames|annotat\w+|match_args|dataclass_\w+|orig_bases|parameters"
    r"|type_params|abstractmethods|firstlineno|static_attributes|classdictcell)__|_abc_impl"
)


def omitted_traits(x: Any, users_classes: list[type]) -> dict[str, Any]:
    """Return what is unusual about `x`, which is an instance of each of `users_classes`."""
    if type(x) in (list, dict):  # There may be very many.
        return {"order": order} if type(x) is dict and (order := _order(x)) else {}
    traits: dict[str, Any] = {}
    if isinstance(x, torch.Tensor):
        is_dense = x.layout is torch.strided and not x.is_nested
        traits = {
            "device": not x.is_cpu and x.device,
            "strides": is_dense and not x.is_contiguous() and x.stride(),
            "requires_grad": x.requires_grad != isinstance(x, torch.nn.Parameter),
            "grad": x.is_leaf and x.grad is not None and [x.grad],
            "attributes": (type(x) is torch.Tensor or isinstance(x, torch.nn.Parameter)) and vars(x),
        }
    elif isinstance(x, np.ndarray):
        traits = {
            "strides": not x.flags.c_contiguous and x.strides,
            "dtype": not x.dtype.isnative and str(x.dtype),
            "metadata": x.dtype.metadata and dict(x.dtype.metadata),
            "read-only": not x.flags.writeable,
            "memmap": isinstance(x, np.memmap),
            "fill_value": isinstance(x, np.ma.MaskedArray) and [x.fill_value],
        }
    elif isinstance(x, Mapping) and not isinstance(x, OrderedDict):
        traits = {"order": _order(x)}
    elif isinstance(x, argparse.Namespace | SimpleNamespace):
        traits = {"order": _order(vars(x))}
    elif isinstance(x, set | frozenset):  # The order of other sets changes from one process to the next.
        traits = {"order": {int, float}.issuperset(map(type, x)) and _order(x)}
    elif isinstance(x, PurePath):
        traits = {"class": type(x) is not type(Path()) and type(x).__name__}
    elif is_pandas(x):
        frequency = getattr(x, "freqstr", None) if is_instance(x, "pandas", "Index") else None
        traits = {"attrs": x.attrs if hasattr(type(x), "attrs") else None, "freq": frequency}
    elif type(x).__module__.startswith("torch") and hasattr(type(x), "inlined_graph"):  # TorchScript.
        traits = {"graph": re.sub(r"#.*|___torch_mangle_\d+\.", "", str(getattr(x, "inlined_graph", "")))}
    if users_classes and _hides_attributes(x, users_classes):
        traits["state"] = object.__getstate__(x)
    return {name: trait for name, trait in traits.items() if trait}


def omitted_members(cls: type, *, described: bool) -> dict[str, Any]:
    """Return the methods and variables that the user wrote into `cls`, less those that `describe_class` covers."""
    fields = {*getattr(cls, "__slots__", ())}
    if dataclasses.is_dataclass(cls):
        fields.update(field.name for field in dataclasses.fields(cls))
    elif issubclass(cls, tuple):
        fields.update(getattr(cls, "_fields", ()), ["_fields", "_field_defaults"])
    members = {}
    for name, value in list(vars(cls).items()):
        function = getattr(value, "__func__", value) if isinstance(value, classmethod | staticmethod) else value
        if described:
            if not name.startswith("__") or isinstance(value, FunctionType):
                continue
        elif name in fields or (issubclass(cls, enum.Enum) and (isinstance(value, cls) or re.match("_[^_].*_$", name))):
            continue  # Each instance has its own value.
        generated = name.startswith("_") and isinstance(function, FunctionType) and not is_users_function(function)
        if not (generated or _BOILERPLATE.fullmatch(name)):
            members[name] = value
    if members.get("__hash__", 0) is None:  # Defining `__eq__` sets this.
        del members["__hash__"]
    return members


def is_pandas(x: Any) -> bool:
    return any(is_instance(x, "pandas", name) for name in ("DataFrame", "Series", "Index"))


def _order(keys: Iterable[Any]) -> list[Any] | None:
    """Return the keys in their order, unless that is the sorted one."""
    listed = list(keys)
    kinds = set(map(type, listed))
    is_sorted = len(listed) < 2 or ((kinds == {str} or kinds <= {int, float}) and listed == sorted(listed))
    return None if is_sorted else listed


def _hides_attributes(x: Any, users_classes: list[type]) -> bool:
    """Tell whether `x`, of one of the user's classes, is described by something other than its attributes."""
    if isinstance(x, dict | list | tuple | torch.nn.Module | enum.Enum):
        return False
    by_content = isinstance(x, Mapping | MutableSequence | PurePath) or is_pandas(x)
    return by_content or any(name in vars(cls) for cls in users_classes for name in _PICKLING)
