"""Rewrite the `_torch_names.pyi` stubs, which tell type checkers which of torch's names each of our packages serves.

A module-level `__getattr__` in a stub would accept every misspelling, and `from torch import *` would hide our own
functions of the same names. So the names are listed.
"""

import importlib
import os
import pkgutil
import textwrap
from pathlib import Path

# Each of our packages that has a fallback, with its distribution's folder and the names that it takes from ctc.
PACKAGES = {
    "": ("tensorwrench", []),
    ".hub": ("hub", []),
    ".nn": ("nn-functional", ["CTCLoss"]),
    ".nn.functional": ("nn-functional", ["ctc_loss"]),
    ".nn.modules": ("nn-functional", ["CTCLoss"]),
    ".optim": ("nn-functional", []),
}


def public_names(name: str) -> set[str]:
    module = importlib.import_module(name)
    if hasattr(module, "__all__"):
        names = set(module.__all__)
    else:
        names = {
            key for key, value in vars(module).items() if str(getattr(value, "__module__", "")).startswith("torch")
        }
    submodules = {found.name for found in pkgutil.iter_modules(getattr(module, "__path__", []))}
    return {key for key in names | submodules if not key.startswith("_")}


def stub(package: str) -> str:
    higher = PACKAGES[package][1]
    own = {*dir(importlib.import_module(f"tensorwrench{package}")), *higher}
    names = ", ".join(f"{name}~as~{name}" for name in sorted(public_names(f"torch{package}") - own))
    lines = [
        "# Written by //tools:torch_names. Not every release of torch has each name.",
        "# mypy: ignore-errors",
        "# ruff: noqa",
        "# fmt: off",
        f"from torch{package} import (",
        textwrap.fill(names, 120, initial_indent="    ", subsequent_indent="    ").replace("~", " "),
        ")",
    ]
    if higher:
        lines += ["from typing import Any as _Any", *(f"{name}: _Any" for name in higher)]
    return "\n".join([*lines, ""])


if __name__ == "__main__":
    root = Path(os.environ.get("BUILD_WORKSPACE_DIRECTORY", "."))
    for package, (area, _) in PACKAGES.items():
        Path(root, "packages", area, "src/tensorwrench", *package.split("."), "_torch_names.pyi").write_text(
            stub(package)
        )
