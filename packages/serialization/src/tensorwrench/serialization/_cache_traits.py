"""What a function can see of a value, and `fingerprint` leaves out. Each answer is empty for the usual case."""

import argparse
import array
import contextlib
import contextvars
import dataclasses
import enum
import gc
import re
import threading
from collections import OrderedDict
from collections.abc import Iterable, Mapping, MutableSequence
from pathlib import Path, PurePath
from types import FunctionType, GeneratorType, SimpleNamespace
from typing import Any

import numpy as np
import torch

from ..core._fingerprint.code import IMMUTABLE_TYPE, is_users_class, is_users_function
from ..core._optional import is_instance

_PICKLING = ("__getstate__", "__reduce__", "__reduce_ex__")
_HELD: dict[type, str] = {classmethod: "__func__", staticmethod: "__func__", property: "fget"}
_OTHER_HOOKS = re.compile("_(backward|state_dict)_(pre_)?hooks")
# What Python, abc, dataclasses, enum and typing put into a class.
_BOILERPLATE = re.compile(
    r"__(module|qualname|doc|dict|weakref|slots|slotnames|annotat\w+|match_args|dataclass_\w+|orig_bases|parameters"
    r"|type_params|abstractmethods|firstlineno|static_attributes|classdictcell)__|_abc_impl"
)


def omitted_traits(x: Any, users_classes: list[type], *, is_argument: bool) -> dict[str, Any]:
    """Return what is unusual about `x`, which is an instance of each of `users_classes`."""
    if type(x) in (list, dict):  # There may be very many.
        return {"order": order} if type(x) is dict and (order := _order(x)) else {}
    traits = _traits_by_kind(x)
    if users_classes and _hides_attributes(x, users_classes):
        traits["state"] = object.__getstate__(x)
    elif users_classes and is_argument and not (callable(x) or dataclasses.is_dataclass(x) or isinstance(x, enum.Enum)):
        traits["attribute order"] = _order(getattr(x, "__dict__", ()))
    return {name: trait for name, trait in traits.items() if trait}


def _traits_by_kind(x: Any) -> dict[str, Any]:
    if isinstance(x, torch.Tensor):
        return {
            "device": not x.is_cpu and x.device,
            "strides": x.layout is torch.strided and not x.is_nested and not x.is_contiguous() and x.stride(),
            "conjugate": x.is_conj(),
            "uncoalesced": x.is_sparse and not x.is_coalesced(),
            "scale": x.is_quantized and x.qscheme() == torch.per_tensor_affine and [x.q_scale()],
            "requires_grad": x.requires_grad != isinstance(x, torch.nn.Parameter),
            "grad": (x.grad is not None and [x.grad]) if x.is_leaf else "not a leaf",
            "attributes": (type(x) is torch.Tensor or isinstance(x, torch.nn.Parameter)) and vars(x),
        }
    if isinstance(x, np.ndarray):
        return {
            "strides": not x.flags.c_contiguous and x.strides,
            "dtype": (not x.dtype.isnative or x.dtype.isalignedstruct) and str(x.dtype),
            "metadata": x.dtype.metadata and dict(x.dtype.metadata),
            "read-only": not x.flags.writeable,
            "memmap": isinstance(x, np.memmap),
            "mask": isinstance(x, np.ma.MaskedArray) and [x.fill_value, x.hardmask],
        }
    if type(x).__module__.startswith("torch") and hasattr(type(x), "inlined_graph"):  # TorchScript.
        return {"graph": re.sub(r"#.*|___torch_mangle_\d+\.", "", str(getattr(x, "inlined_graph", "")))}
    if isinstance(x, torch.nn.Module):
        return {name: list(hooks.values()) for name, hooks in vars(x).items() if _OTHER_HOOKS.fullmatch(name)}
    if isinstance(x, Mapping | MutableSequence) and not isinstance(x, OrderedDict):
        state = {} if isinstance(x, dict | list) else getattr(x, "__dict__", {})  # Else it counts by its items alone.
        return {
            "order": isinstance(x, Mapping) and _order(x),
            "attributes": {name: value for name, value in state.items() if name != "data" and name[:1] != "_"},
            "typecode": isinstance(x, array.array) and x.typecode,
        }
    if isinstance(x, argparse.Namespace | SimpleNamespace):
        return {"order": _order(vars(x))}
    if isinstance(x, set | frozenset):  # The order of other sets changes from one process to the next.
        return {"order": {int, float}.issuperset(map(type, x)) and _order(x)}
    if isinstance(x, PurePath):
        return {"class": type(x) is not type(Path()) and type(x).__name__}
    if is_instance(x, "pandas", "Index"):
        return {"freq": getattr(x, "freqstr", None), "levels": list(getattr(x, "levels", ()))}
    if is_pandas(x):
        return {"attrs": x.attrs}
    if isinstance(x, GeneratorType | np.ufunc):  # The second may come from `np.frompyfunc`.
        return {"code": [part for part in gc.get_referents(x) if type(part) is FunctionType]}
    if isinstance(x, threading.local):
        return {"content": vars(x)}
    if isinstance(x, contextvars.ContextVar):
        with contextlib.suppress(LookupError):
            return {"content": [x.get()]}
    return {}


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


def patches(cls: type) -> list[FunctionType]:
    """Return the user's functions that were put into a library's class, or into one of its bases."""
    found = []
    for base in cls.__mro__:
        if base.__flags__ & IMMUTABLE_TYPE or is_users_class(base):
            continue
        library = str(base.__module__).partition(".")[0] + "."
        for value in list(vars(base).values()):
            function = getattr(value, _HELD[type(value)]) if type(value) in _HELD else value
            if type(function) is not FunctionType or function.__globals__.get("__name__", "").startswith(library):
                continue  # Most members end here, which spares the slower check.
            if is_users_function(function):
                found.append(function)
    return found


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
