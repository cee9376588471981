"""Describe functions and classes: those of libraries by name, the user's own by what they do."""

import dis
import functools
import inspect
import os
import sys
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from .nodes import Globals, Node, qualified_name

_STDLIB = os.path.dirname(inspect.__file__) + os.sep
_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
# A vendored copy may share its parent package with the user's modules, so our folders are named one by one.
_ROOT = __name__.rsplit(".", 3)[0]
_FOLDERS = ("core", "types", "nn", "optim", "serialization", "hub", "data", "lightconv", "ctc", "extras", "utils")
_OWN_FOLDERS = tuple(f"{_ROOT}.{folder}." for folder in _FOLDERS)
_IMMUTABLE_TYPE = 1 << 8  # Set on classes written in C, whose module may not exist.
_SIGNATURE_FLAGS = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS | inspect.CO_GENERATOR | inspect.CO_COROUTINE


def is_named(x: FunctionType | type, in_code: bool) -> bool:
    """Tell whether the qualified name of `x` is all that counts. `in_code` says that a function refers to it."""
    found: Any = sys.modules.get(x.__module__)
    if isinstance(x, type):
        if "<locals>" in x.__qualname__:  # One function may make many classes of that name.
            return False
        is_code = in_code or any("__call__" in vars(base) for base in x.__mro__)
        return not is_code or bool(x.__flags__ & _IMMUTABLE_TYPE) or _is_library(found)
    if not _is_library(found):
        return False
    for part in x.__qualname__.split("."):
        found = getattr(found, part, None)
    return found is x


def describe_function(x: FunctionType) -> Node:
    """Describe the code, defaults, closure and attributes of `x`, and the globals that it reads."""
    own = not _is_library(sys.modules.get(x.__globals__.get("__name__", "")))
    names, attributes = _names(x.__code__)
    read = {name: _narrow(x.__globals__[name], attributes) for name in names if own and name in x.__globals__}
    closure = [_cell(cell, attributes) for cell in x.__closure__ or ()]
    state = {name: value for name, value in vars(x).items() if not name.startswith("__")}
    parts = [x.__code__, x.__defaults__, x.__kwdefaults__, closure, Globals(state), Globals(read)]
    return Node("function", [qualified_name(x), *parts])


def describe_code(x: CodeType) -> Node:
    """Describe what `x` computes. Its file and line numbers are left out."""
    counts = (x.co_argcount, x.co_posonlyargcount, x.co_kwonlyargcount, x.co_flags & _SIGNATURE_FLAGS)
    names = (x.co_names, x.co_varnames, x.co_freevars, x.co_cellvars)
    return Node("code", [x.co_code, x.co_exceptiontable, x.co_consts, names, counts])


def describe_class(x: type) -> Node:
    """Describe the bases, methods and class variables of `x`."""
    members = {
        name: value
        for name, value in vars(x).items()
        if isinstance(value, FunctionType) or not name.startswith(("__", "_abc_"))
    }
    return Node("class", [qualified_name(x), x.__bases__, Globals(members)])


def _cell(cell: CellType, attributes: frozenset[str]) -> Any:
    try:
        return _narrow(cell.cell_contents, attributes)
    except ValueError:
        return Node("unbound", [])


def _narrow(value: Any, attributes: frozenset[str]) -> Any:
    """Stand for one of the user's modules by those of its variables that the code may read."""
    if not isinstance(value, ModuleType) or _is_library(value):
        return value
    read = {name: _narrow(item, attributes - {name}) for name, item in list(vars(value).items()) if name in attributes}
    return Node("module", [value.__name__, Globals(read)])


@functools.lru_cache(maxsize=1024)
def _names(code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """Return the globals that `code` and the code inside it load, and every name that they use."""
    loaded = {step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    inner = [_names(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    return frozenset(loaded).union(*(a for a, _ in inner)), frozenset(code.co_names).union(*(b for _, b in inner))


def _is_library(module: ModuleType | None) -> bool:
    """Tell whether `module` is part of Python, of an installed distribution or of this toolkit."""
    if module is None or module.__name__ in ("__main__", "__mp_main__"):
        return False
    if module.__name__ == _ROOT or f"{module.__name__}.".startswith(_OWN_FOLDERS):
        return True
    file = vars(module).get("__file__")
    if file is None:
        return module.__name__.partition(".")[0] in {*sys.stdlib_module_names, "torch"}
    if not _LIBRARY_FOLDERS.isdisjoint(file.split(os.sep)) or file.startswith(_STDLIB):
        return True
    # `pip install --target` and Bazel install into any folder, where only the records tell.
    depth = module.__name__.count(".") + os.path.basename(file).startswith("__init__.")
    folder = file.rsplit(os.sep, depth + 1)[0]
    return file[len(folder) + 1 :] in _installed_files(folder)


@functools.cache
def _installed_files(folder: str) -> frozenset[str]:
    records = (path.read_text("utf-8", "replace") for path in Path(folder).glob("*.dist-info/RECORD"))
    return frozenset(line.partition(",")[0] for record in records for line in record.splitlines())
