"""Choose the function that handles a format, without importing the other formats."""

import functools
import importlib
from collections.abc import Callable, Mapping
from typing import Any

from ..core._checks import check_choice


def on_first_use(module: str, name: str) -> Callable[..., Any]:
    """Return a function that imports `name` from a module of this package and calls it."""
    return functools.partial(_call, module, name)


def _call(module: str, name: str, /, *args: Any, **kwargs: Any) -> Any:
    return getattr(importlib.import_module(f"{__package__}.{module}"), name)(*args, **kwargs)


def resolve(backend: str | Callable[..., Any], functions: Mapping[str, Callable[..., Any]]) -> Callable[..., Any]:
    if callable(backend):
        return backend
    check_choice("saving_backend", backend, functions)
    return functions[backend]
