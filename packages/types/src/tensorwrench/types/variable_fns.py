"""The typed constructors of `nn.functional`, under a path kept for code written against torchwrench."""

from typing import Any

from ..core._lazy import import_sibling

_NAMES = ("arange", "as_tensor", "empty", "full", "ones", "rand", "randint", "randn", "randperm", "zeros")


def __getattr__(name: str) -> Any:
    if name not in _NAMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_sibling("..nn.functional", __name__.rpartition(".")[0], f"{__name__}.{name}"), name)
