"""Serve a package's exports on first use, from the `__init__.pyi` beside its `__init__.py`."""

import ast
import importlib
import importlib.util
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import lazy_loader

# A star import must not replace the user's `json` or `torch` with our submodule of that name.
_LIBRARIES = sys.stdlib_module_names.union(
    [
        "colorlog",
        "numpy",
        "packaging",
        "pandas",
        "safetensors",
        "speechbrain",
        "tensorboard",
        "torch",
        "torchaudio",
        "yaml",
    ]
)
_ROOT = __name__.rsplit(".", 2)[0]
_attached: set[str] = set()


def attach(
    package: str,
    file: str,
    *,
    fallback: str | None = None,
    upward: Mapping[str, str] | None = None,
) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """Return `__getattr__`, `__dir__` and `__all__` for `package`.

    Args:
        package: the package's `__name__`.
        file: the package's `__file__`.
        fallback: a torch module that serves every public name the stub does not list.
        upward: names that live in a higher package, each mapped to a relative module such as `"..ctc"`.
    """
    _attached.add(package)
    get_own, list_own, names = lazy_loader.attach(package, *_read_stub(file))
    own = frozenset(names)
    higher = upward or {}

    def get(name: str) -> Any:
        if name in own:
            value = get_own(name)
        elif name in higher:
            value = getattr(import_sibling(higher[name], package, f"{package}.{name}"), name)
        elif fallback and not name.startswith("_") and hasattr(importlib.import_module(fallback), name):
            return getattr(importlib.import_module(fallback), name)
        else:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        setattr(importlib.import_module(package), name, value)  # Later look-ups skip this function.
        return value

    shadowing = {name for name in own & _LIBRARIES if importlib.util.find_spec(f"{package}.{name}")}
    return get, list_own, [name for name in names if name not in shadowing]


def _read_stub(file: str) -> tuple[set[str], dict[str, list[str]]]:
    """Return the submodules that a stub imports, and the names from each. A star import is for type checkers only."""
    imports: dict[str, list[str]] = {}
    for node in ast.parse(Path(file).with_suffix(".pyi").read_bytes()).body:
        if isinstance(node, ast.ImportFrom) and node.names[0].name != "*":
            imports.setdefault(node.module or "", []).extend(alias.name for alias in node.names)
    return set(imports.pop("", [])), imports


def is_own_module(name: str) -> bool:
    """Tell whether a loaded module is in one of our folders, each of which calls `attach`.

    The root's name is not enough, since a vendored copy may share its parent package with the user's modules.
    """
    return ".".join(name.split(".")[: _ROOT.count(".") + 2]) in _attached or name == _ROOT


def import_sibling(module: str, package: str, feature: str) -> Any:
    """Import `module`, relative to `package`, from a distribution that may not be installed."""
    absolute = importlib.util.resolve_name(module, package)
    folder = absolute.removeprefix(f"{_ROOT}.").partition(".")[0]
    try:
        return importlib.import_module(absolute)
    except ModuleNotFoundError as error:
        if error.name != f"{_ROOT}.{folder}":
            raise
        area = {"nn": "nn-functional", "optim": "nn-functional", "lightconv": "cuda-lightconv"}.get(folder, folder)
        message = f"{feature} needs the distribution tensorwrench-{area}, which is not installed"
        raise ModuleNotFoundError(message, name=error.name) from None
