"""The classes and functions that a pickle may name when it is loaded as data."""

import argparse
import builtins
import collections
import datetime
import decimal
import fractions
import functools
import types
from typing import Any

import torch
from torch._weights_only_unpickler import _get_allowed_globals
from torch.torch_version import TorchVersion

from ._path_classes import PATH_CLASSES, PATH_MODULES
from ._safe_numpy import NUMPY_GLOBALS

# Classes whose state is only a dict of attributes.
RECORD_CLASSES = (argparse.Namespace, types.SimpleNamespace, collections.OrderedDict, TorchVersion)

_VALUE_CLASSES = (
    *RECORD_CLASSES,
    collections.defaultdict,
    collections.deque,
    datetime.date,
    datetime.datetime,
    datetime.time,
    datetime.timedelta,
    datetime.timezone,
    decimal.Decimal,
    fractions.Fraction,
)
_BUILTINS = "bool bytearray bytes complex dict Ellipsis float frozenset int list range set slice str tuple"


@functools.cache
def default_globals() -> dict[str, Any]:
    """Return what torch's own safe loader accepts, and the plain values that training scripts put beside weights."""
    return {
        # The legacy sparse constructors do not check their indices.
        **{name: value for name, value in _get_allowed_globals().items() if ".sparse." not in name},
        **{f"builtins.{name}": getattr(builtins, name) for name in _BUILTINS.split()},
        **{f"{cls.__module__}.{cls.__qualname__}": cls for cls in _VALUE_CLASSES},
        **{f"{module}.{name}": cls for module in PATH_MODULES for name, cls in PATH_CLASSES.items()},
        **NUMPY_GLOBALS,
    }


def user_globals() -> dict[str, Any]:
    """Return what the caller allowed through `torch.serialization.add_safe_globals` or `safe_globals`."""
    pairs = (
        entry if isinstance(entry, tuple) else (entry, f"{entry.__module__}.{entry.__qualname__}")
        for entry in torch.serialization.get_safe_globals()
    )
    return {name: value for value, name in pairs}
