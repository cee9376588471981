"""Keep old names working, with a warning."""

import functools
import sys
import warnings
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import torch

P = ParamSpec("P")
R = TypeVar("R")

_warned: set[str] = set()


def warn_once(message: str, *, stacklevel: int = 2) -> None:
    """Emit `message` as a DeprecationWarning, once per process. `stacklevel` counts from the caller."""
    if not torch.compiler.is_compiling() and message not in _warned:  # A warning would break the graph.
        _warned.add(message)
        warnings.warn(message, DeprecationWarning, stacklevel=stacklevel + 1)


def deprecated_alias(function: Callable[P, R], old_name: str) -> Callable[P, R]:
    """Return `function` under `old_name`, with its signature. The first call emits a DeprecationWarning.

    Assign the result to `old_name` at the top level of a module, where pickle will look for it.
    """
    message = f"{old_name} is deprecated: use {function.__name__}"

    @functools.wraps(function, updated=())
    def alias(*args: P.args, **kwargs: P.kwargs) -> R:
        warn_once(message)
        return function(*args, **kwargs)

    alias.__name__ = alias.__qualname__ = old_name
    alias.__module__ = sys._getframe(1).f_globals["__name__"]
    alias.__doc__ = f"Deprecated alias of `{function.__name__}`."
    return alias
