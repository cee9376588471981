"""Find the installed packages that have kernels, without importing them or torch."""

import importlib
import pkgutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._kernels import Kernels


def packages_with_kernels() -> list[str]:
    """Return the full name of each sibling that has the module `_selftest.py`, and so `_kernels.py` too."""
    root = __package__.rpartition(".")[0]
    folders = sys.modules[root].__path__
    return sorted(
        f"{root}.{module.name}"
        for module in pkgutil.iter_modules(folders)
        if any(Path(folder, module.name, "_selftest.py").is_file() for folder in folders)
    )


def kernels_of(package: str) -> "Kernels":
    return importlib.import_module("._kernels", package).kernels
