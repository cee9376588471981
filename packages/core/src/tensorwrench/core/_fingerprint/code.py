"""Describe functions and classes: those of libraries by name, the user's own by what they do."""

import contextlib
import dis
import functools
import inspect
import os
import sys
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from .._lazy import is_own_module
from .nodes import Globals, Node, qualified_name

_STDLIB = os.path.dirname(inspect.__file__) + os.sep
_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
_FILELESS_LIBRARIES = {*sys.stdlib_module_names, "torch"}
IMMUTABLE_TYPE = 1 << 8  # Set on classes written in C, whose module may not exist.
_SIGNATURE_FLAGS = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS | inspect.CO_GENERATOR | inspect.CO_COROUTINE


def is_named(x: FunctionType | type, in_code: bool) -> bool:
    """Tell whether the qualified name of `x` is all that counts. `in_code` says that a function refers to it."""
    found: Any = sys.modules.get(x.__module__)
    if isinstance(x, type):
        if "<locals>" in x.__qualname__:  # One function may make many classes of that name.
            return False
        is_code = in_code or any("__call__" in vars(base) for base in x.__mro__)
        return not is_code or bool(x.__flags__ & IMMUTABLE_TYPE) or is_library(found)
    if not is_library(found):
        return False
    for part in x.__qualname__.split("."):
        found = getattr(found, part, None)
    return found is x


def describe_function(x: FunctionType) -> Node:
    """Describe the code, defaults, closure and attributes of `x`, and the globals that it reads."""
    own = not is_library(sys.modules.get(x.__globals__.get("__name__", "")))
    names, attributes = names_used(x.__code__)
    read = {name: restrict_module(x.__globals__[name], attributes) for name in names if own and name in x.__globals__}
    cells = cell_values(x)
    closure = [restrict_module(cells.get(name, Node("unbound", [])), attributes) for name in x.__code__.co_freevars]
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


def cell_values(x: FunctionType) -> dict[str, Any]:
    """Return the variables of the closure that have a value."""
    values = {}
    for name, cell in zip(x.__code__.co_freevars, x.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):
            values[name] = cell.cell_contents
    return values


def restrict_module(value: Any, attributes: frozenset[str]) -> Any:
    """Replace one of the user's modules by its variables named in `attributes`. Other values pass unchanged."""
    if not isinstance(value, ModuleType) or is_library(value):
        return value
    read = {
        name: restrict_module(item, attributes - {name})
        for name, item in list(vars(value).items())
        if name in attributes
    }
    return Node("module", [value.__name__, Globals(read)])


@functools.lru_cache(maxsize=1024)
def names_used(code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """Return the globals that `code` and the code inside it load, and every name that they use."""
    loaded = {step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    inner = [names_used(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    return frozenset(loaded).union(*(a for a, _ in inner)), frozenset(code.co_names).union(*(b for _, b in inner))


def is_library(module: ModuleType | None) -> bool:
    """Tell whether `module` is part of Python, of an installed distribution or of this toolkit."""
    if module is None or module.__name__ in ("__main__", "__mp_main__"):
        return False
    if is_own_module(module.__name__):
        return True
    file = vars(module).get("__file__")
    if file is None:
        return module.__name__.partition(".")[0] in _FILELESS_LIBRARIES
    return is_library_file(module.__name__, file)


def is_library_file(module: str, file: str) -> bool:
    if not _LIBRARY_FOLDERS.isdisjoint(file.split(os.sep)) or file.startswith(_STDLIB):
        return True
    # `pip install --target` and Bazel install into any folder, where only a distribution's RECORD file tells.
    depth = module.count(".") + os.path.basename(file).startswith("__init__.")
    folder = file.rsplit(os.sep, depth + 1)[0]
    return file[len(folder) + 1 :] in _installed_files(folder)


@functools.cache
def _installed_files(folder: str) -> frozenset[str]:
    records = (path.read_text("utf-8", "replace") for path in Path(folder).glob("*.dist-info/RECORD"))
    return frozenset(line.partition(",")[0] for record in records for line in record.splitlines())
