"""Describe every value that is not a plain scalar, container, function or class."""

import copyreg
import enum
import threading
import weakref
from collections import OrderedDict, defaultdict, deque
from collections.abc import ItemsView, KeysView, Mapping, MutableSequence, ValuesView
from pathlib import PurePath
from types import BuiltinFunctionType, CodeType, ModuleType
from typing import Any

import numpy as np
import torch

from .._optional import is_instance
from .arrays import describe_numpy, describe_pandas, describe_tensor
from .code import describe_code
from .nodes import Node, Opaque, qualified_name

_STATELESS = (type(threading.Lock()), type(threading.RLock()))
_MODULE_MACHINERY = frozenset(vars(torch.nn.Module())) | {"_compiled_call_impl"}
# For each base class, a function that extracts the plain container from an instance of a subclass.
_BASES: dict[type, Any] = {
    OrderedDict: lambda x: list(x.items()),
    defaultdict: lambda x: (x.default_factory, dict(x)),
    dict: lambda x: dict(x.items()),
    list: list,
    tuple: lambda x: (x._fields, tuple(x)) if hasattr(x, "_fields") else tuple(x),
    set: set,
    frozenset: frozenset,
}


def describe(x: Any) -> Node:
    """Return the node for `x`, or raise `Opaque`."""
    if isinstance(x, torch.Tensor):
        return describe_tensor(x)
    if isinstance(x, np.ndarray | np.generic):
        return describe_numpy(x)
    if isinstance(x, torch.nn.Module):
        return _describe_module(x)
    if isinstance(x, enum.Enum):
        return Node("enum", [qualified_name(type(x)), x.name, x.value])
    if isinstance(x, PurePath):
        return Node("path", [str(x)])
    if isinstance(x, torch.dtype | torch.device | torch.layout | torch.memory_format):
        return Node("torch", [repr(x)])
    if isinstance(x, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
        return Node("operator", [str(x)])
    if isinstance(x, np.dtype):
        return Node("dtype", [str(x)])
    if isinstance(x, torch.Generator):
        return Node("generator", [x.device.type, x.get_state()])
    for base, plain in _BASES.items():
        if isinstance(x, base):
            state = object.__getstate__(x)
            return Node("subclass", [type(x), plain(x), None if state is x else state])
    if isinstance(x, Mapping):
        return Node("mapping", [type(x), dict(x.items())])
    if isinstance(x, KeysView | ItemsView | ValuesView | MutableSequence) and not isinstance(x, deque):
        return Node("sequence", [type(x), list(x)])
    return describe_pandas(x) or _describe_internal(x) or _describe_reduced(x)


def _describe_module(x: torch.nn.Module) -> Node:
    if is_instance(x, "torch._dynamo.eval_frame", "OptimizedModule"):  # Its own attributes are the compiler's state.
        return Node("compiled", [x._orig_mod])
    attributes = {name: value for name, value in vars(x).items() if name not in _MODULE_MACHINERY}
    hooks = [list(x._forward_pre_hooks.values()), list(x._forward_hooks.values())]
    tensors = [dict(x._parameters.items()), dict(x._buffers.items())]
    return Node("nn.Module", [type(x), x.training, attributes, *tensors, list(x._modules.items()), *hooks])


def _describe_internal(x: Any) -> Node | None:
    """Describe the interpreter's own objects, which pickle refuses or only names."""
    if isinstance(x, CodeType):
        return describe_code(x)
    if isinstance(x, ModuleType):
        return Node("module", [x.__name__])
    if isinstance(x, BuiltinFunctionType):
        return Node("builtin", [qualified_name(x), None if isinstance(x.__self__, ModuleType) else x.__self__])
    if isinstance(x, staticmethod | classmethod):
        return Node(type(x).__name__, [x.__func__])
    if isinstance(x, property):
        return Node("property", [x.fget, x.fset, x.fdel])
    if isinstance(x, weakref.ref):
        return Node("weakref", [x()])
    if isinstance(x, memoryview):
        return Node("memoryview", [np.asarray(x)])
    return Node("opaque", [type(x)]) if isinstance(x, _STATELESS) else None


def _describe_reduced(x: Any) -> Node:
    """Describe `x` by what pickle would store of it."""
    refusal = f"fingerprint cannot read the state of a value of type {qualified_name(type(x))}"
    if type(x) is object:
        raise Opaque(refusal)
    try:
        reducer = copyreg.dispatch_table.get(type(x))
        reduced: Any = reducer(x) if reducer else x.__reduce_ex__(4)
    except (RecursionError, MemoryError):
        raise
    except Exception as error:  # Classes refuse to be pickled with any kind of error.
        raise Opaque(f"{refusal} ({error})") from error
    if isinstance(reduced, str):
        return Node("global", [getattr(x, "__module__", None), reduced, getattr(x, "__wrapped__", None)])
    make, args, state, items, pairs = (*reduced, None, None, None)[:5]
    return Node("object", [make, args, state, list(items or ()), list(pairs or ())])
