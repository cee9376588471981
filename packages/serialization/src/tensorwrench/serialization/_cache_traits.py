"""What a function can observe of a value, class or module, and `fingerprint` leaves out."""

import array
import contextlib
import contextvars
import enum
import gc
import re
import sys
import threading
from collections.abc import Mapping, MutableSequence
from pathlib import PurePath
from types import FunctionType, GeneratorType, ModuleType
from typing import Any

import numpy as np
import torch

from ..core._fingerprint.code import IMMUTABLE_TYPE, is_library
from ..core._optional import is_instance

_PICKLING = ("__getstate__", "__reduce__", "__reduce_ex__")
_HELD: dict[type, str] = {classmethod: "__func__", staticmethod: "__func__", property: "fget"}
_OTHER_HOOKS = re.compile("_(backward|state_dict)_(pre_)?hooks")
# What Python, abc, dataclasses, enum and typing put into a class.
_BOILERPLATE = re.compile(
    r"__(module|qualname|doc|dict|weakref|slots|slotnames|annotat\w+|match_args|dataclass_\w+|orig_bases|parameters"
    r"|type_params|abstractmethods|firstlineno|static_attributes|classdictcell)__"
    r"|_abc_impl|_value2member_map_|_hashable_values_"
)


def is_users_function(x: FunctionType) -> bool:
    """Tell whether the user wrote `x`, rather than a library, `dataclass` or `namedtuple`."""
    module = x.__globals__.get("__name__", "")
    generated = x.__code__.co_qualname.startswith("__create_fn__") or module.startswith("namedtuple_")
    return not generated and not is_library(sys.modules.get(module))


def is_users_class(x: type) -> bool:
    module = sys.modules.get(x.__module__)
    if x.__flags__ & IMMUTABLE_TYPE or x.__module__ == "pybind11_builtins":
        return False
    if x.__module__ in ("builtins", "types", "abc"):  # The `__module__` of a class made by `exec` or `type`.
        return getattr(module, x.__name__, None) is not x
    return not is_library(module)


def traits(x: Any) -> list[Any]:
    """Return what counts of `x` besides its class and its description for `fingerprint`."""
    return [*_traits_by_kind(x), object.__getstate__(x) if _hides_attributes(x) else None]


def _traits_by_kind(x: Any) -> list[Any]:
    if isinstance(x, torch.Tensor):
        strides = x.layout is torch.strided and not x.is_nested and not x.is_contiguous() and x.stride()
        scale = x.is_quantized and x.qscheme() == torch.per_tensor_affine and x.q_scale()
        flags = x.device, strides, scale, x.is_conj(), x.is_sparse and x.is_coalesced(), x.requires_grad, x.is_leaf
        attributes = vars(x).items() if type(x) is torch.Tensor or isinstance(x, torch.nn.Parameter) else ()
        return [repr(flags), x.grad if x.is_leaf else None, *attributes]
    if isinstance(x, np.ndarray):
        mask = isinstance(x, np.ma.MaskedArray) and (x.fill_value, x.hardmask)
        storage = [str(x.dtype), x.flags.c_contiguous or x.strides, x.flags.writeable]
        return [*storage, dict(x.dtype.metadata or {}), mask]
    if type(x).__module__.startswith("torch") and hasattr(type(x), "inlined_graph"):  # TorchScript.
        return [re.sub(r"#.*|___torch_mangle_\d+\.", "", str(getattr(x, "inlined_graph", "")))]
    if isinstance(x, torch.nn.Module):
        return [(name, *hooks.values()) for name, hooks in vars(x).items() if _OTHER_HOOKS.fullmatch(name) and hooks]
    if isinstance(x, array.array):
        return [x.typecode]
    if isinstance(x, Mapping | MutableSequence) and not isinstance(x, dict | list):  # Described by its items alone.
        return [item for item in getattr(x, "__dict__", {}).items() if item[0] != "data" and item[0][:1] != "_"]
    if is_instance(x, "pandas", "Index"):
        return [getattr(x, "freqstr", None), *getattr(x, "levels", ())]
    if is_pandas(x):
        return [x.attrs]
    if isinstance(x, GeneratorType | np.ufunc):  # The second may come from `np.frompyfunc`.
        return [part for part in gc.get_referents(x) if type(part) is FunctionType]
    if isinstance(x, threading.local):
        return [vars(x)]
    if isinstance(x, contextvars.ContextVar):
        with contextlib.suppress(LookupError):
            return [x.get()]
    return []


def definition_members(x: type | ModuleType) -> dict[str, Any]:
    """Return the variables of a module, or the methods, variables, bases and metaclass of a class."""
    if isinstance(x, ModuleType):
        return module_variables(vars(x))
    members = {name: value for name, value in list(vars(x).items()) if not _BOILERPLATE.fullmatch(name)}
    return {**members, "__name__": x.__name__, "__bases__": x.__bases__, "<metaclass>": type(x)}


def module_variables(scope: dict[str, Any]) -> dict[str, Any]:
    """Return a module's variables, without those that the import system gives it."""
    kept = ("__getattr__", "__version__", "__all__")
    return {name: value for name, value in scope.copy().items() if name in kept or not name.startswith("__")}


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


def _hides_attributes(x: Any) -> bool:
    """Tell whether `x` is of one of the user's classes, and described by something other than its attributes."""
    if isinstance(x, dict | list | tuple | torch.nn.Module | enum.Enum):
        return False
    users_classes = list(filter(is_users_class, type(x).__mro__))
    if users_classes and (isinstance(x, Mapping | MutableSequence | PurePath) or is_pandas(x)):
        return True
    return any(name in vars(cls) for cls in users_classes for name in _PICKLING)
