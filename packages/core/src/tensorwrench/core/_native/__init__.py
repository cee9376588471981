"""The one route from a public function to a compiled kernel. docs/adding-an-operator.md shows how to use it."""

from typing import NoReturn


def __getattr__(name: str) -> NoReturn:
    if name in ("DTYPE_CODES", "Kernels"):  # What the native packages of version 0.1 import.
        raise ImportError(
            "tensorwrench-ctc or tensorwrench-cuda-lightconv is older than tensorwrench-core: "
            "install them from the same release"
        )
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
