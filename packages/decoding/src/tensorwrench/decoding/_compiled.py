"""Choose between the compiled classes and their twins in Python, which give the same results."""

import functools
import importlib
import os
import warnings
from types import ModuleType
from typing import Any


def compiled_or(twin: ModuleType) -> Any:
    """Return the compiled module, or `twin` if there is none or the user asked for the fallback."""
    if os.environ.get("TENSORWRENCH_BACKEND") == "pytorch":
        return twin
    return _compiled_module() or twin


@functools.cache
def _compiled_module() -> ModuleType | None:
    try:
        return importlib.import_module("._C", __package__)
    except ImportError as error:
        message = f"{__package__} runs in Python, which is slower, because its compiled module did not load ({error})"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
        return None
