"""`pandas` and `pd` are the real library. Without it, using either raises ImportError."""

from typing import Any

from ...core._optional import require
from ...core.packaging import pandas_is_available as pandas_is_available


def __getattr__(name: str) -> Any:
    if name not in ("pandas", "pd"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return require("pandas", f"{__name__}.{name}")
