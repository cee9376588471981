"""Hash what a function can observe of its arguments and of the user's code, which is more than `fingerprint` does."""

import builtins
import enum
import importlib.util
import random
import sys
from collections.abc import Collection, Iterable
from pathlib import PurePath
from types import FunctionType, ModuleType, NoneType
from typing import Any

import numpy as np
import torch

from ..core._fingerprint import code
from ..core._fingerprint.arrays import describe_numpy
from ..core._fingerprint.encoder import Encoder
from ..core._fingerprint.nodes import Globals, Node, qualified_name
from ._cache_bytecode import scan_bytecode
from ._cache_traits import (
    definition_members,
    is_pandas,
    is_users_class,
    is_users_function,
    module_variables,
    patches,
    traits,
)

_IMMUTABLE = {NoneType, bool, int, float, str, tuple, Node}
_MUTABLE = (list, dict, set, bytearray, np.ndarray)
_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState, torch.Generator)
_RANDOM_STATE = "<random state>"
_READS_ANY_GLOBAL = {"globals", "eval", "exec"}
_GIVES_GLOBALS = {"__globals__", "f_globals"}
# Those of importlib, pkgutil, runpy, pydoc and Hydra.
_IMPORTS_BY_NAME = {"import_module", "__import__", "resolve_name", "run_module", "locate", "instantiate", "get_class"}

Definitions = dict[str, list[Any]]  # The user's classes and modules by name. Several may share one.


class KeyEncoder(Encoder):
    """Computes one digest. Variables and attributes with a name in `ignored` do not count.

    Attributes:
        definitions: the classes and modules met. A value holds only their names, and `digest_code` adds their members.
        paths: the paths met, other than in the variables of the cached function.
        written: the names that the user's code assigns to or mutates.
        imports_by_name: whether that code may import a module that could not be followed.
    """

    def __init__(self, ignored: Collection[str] = ()) -> None:
        super().__init__()
        self.definitions: Definitions = {}
        self.paths: set[str] = set()
        self.written: set[str] = set()
        self.imports_by_name = False
        self._ignored = ignored
        self._in_arguments = False
        self._lists_subclasses = False
        self._set_depth = 0
        self._memo: dict[int, tuple[int, Any]] = {}  # Each mutable object by id, with its index. This keeps it alive.

    def digest_arguments(self, arguments: Any) -> str:
        self._in_arguments = True
        self.ancestors.run(self.add, arguments)
        return self.hash.hexdigest()

    def digest_code(self, function: Any, definitions: Definitions) -> str:
        """Hash `function`, and the members of `definitions` and of every definition that these lead to."""
        self.definitions = {name: list(group) for name, group in definitions.items()}
        self.ancestors.run(self.add, function)
        self.in_code = True
        done: set[tuple[int, Any]] = set()
        while True:
            readers = [definition_members, _subclasses] if self._lists_subclasses else [definition_members]
            known = [x for name in sorted(self.definitions) for x in self.definitions[name]]
            pending = [(x, read) for x in known for read in readers if (id(x), read) not in done]
            if not pending:
                return self.hash.hexdigest()
            for x, read in pending:
                done.add((id(x), read))
                self.ancestors.run(self.add_node, "members", [x, Globals(read(x))])

    def add(self, x: Any) -> None:
        cls = type(x)
        if cls in _IMMUTABLE:  # Most values end here.
            return super().add(x)
        if cls is Globals and type(x.values) is dict:
            x = Globals(self._without_ignored(sorted(x.values.items(), key=lambda item: str(item[0]))))
        elif issubclass(cls, ModuleType) and not code.is_library(x):
            x = self._defer(x.__name__, x)
        elif issubclass(cls, PurePath) and (self._in_arguments or not self.in_code):
            self.paths.add(str(x))
        elif issubclass(cls, _GENERATORS):  # Drawing from one mutates it.
            self.written.add(_RANDOM_STATE)
            x = None if _RANDOM_STATE in self._ignored else x
        elif issubclass(cls, set | frozenset) and {int, float}.issuperset(map(type, x)):
            self.add_node("order", list(x))  # The order of other sets changes from one process to the next.
        if id(x) in self._memo:  # `f(a, a)` is not `f(a, copy(a))`. This also ends reference cycles.
            x = Node("alias", [self._memo[id(x)][0]])
        elif _is_mutable(type(x)):
            self._memo[id(x)] = len(self._memo), x
        return super().add(x)

    def add_unordered(self, x: Any) -> None:
        if type(x) is dict:
            self.add_node("dict", [*x, *x.values()])
        elif self._set_depth > 1 and not all(type(item) is str for item in x):
            self.add_node(type(x).__name__ + " in order", list(x))  # Sorting takes exponential time on a graph of sets.
        else:
            super().add_unordered(x)

    def key_digest(self, key: Any) -> bytes:
        size = len(self._memo)
        self._set_depth += 1
        digest = super().key_digest(key)
        self._set_depth -= 1
        while len(self._memo) > size:  # The digest of a set's item must not depend on the items before it.
            self._memo.popitem()
        return digest

    def describe(self, x: Any) -> Node:
        tag, children = super().describe(x)
        if is_pandas(x):
            children = _without_layout(list(children))
        children = [self._without_ignored(child.items()) if type(child) is dict else child for child in children]
        return Node(tag, [*children, Globals((type(x), *traits(x)))])

    def add_definition(self, x: FunctionType | type) -> None:
        self.imports_by_name |= x.__name__ in _IMPORTS_BY_NAME  # Under whatever alias.
        if isinstance(x, type) and (is_users_class(x) or "<locals>" in x.__qualname__):
            self.add(self._defer(qualified_name(x), x))
        elif isinstance(x, type):
            self.add_node("class", [qualified_name(x), Globals(patches(x) + patches(type(x)))])
        elif code.is_named(x, in_code=True) and not is_users_function(x):  # `functools.wraps` can disguise a patch.
            self.add_node("name", [qualified_name(x)])
        else:
            self.add_code(self._describe_function(x))

    def _describe_function(self, x: FunctionType) -> Node:
        if x.__globals__.get("__name__") == "torch._dynamo.eval_frame" and hasattr(x, "__wrapped__"):
            return Node("compiled", [x.__wrapped__])  # The rest is the compiler's state, which no two processes share.
        name, bytecode, defaults, keyword_defaults, cells, *variables = code.describe_function(x).children
        closure = self._without_ignored(zip(x.__code__.co_freevars, cells, strict=True))
        indirect = Globals(self._indirect_dependencies(x) if is_users_function(x) else ())
        return Node("function", [name, bytecode, defaults, keyword_defaults, closure, *variables, indirect])

    def _defer(self, name: str, definition: Any) -> Node:
        """Add a class or module to `definitions`, and return the reference that is hashed in its place."""
        group = self.definitions.setdefault(name, [])
        if definition not in group:
            group.append(definition)
        return Node("definition", [name, group.index(definition)])

    def _without_ignored(self, items: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
        return {name: value for name, value in items if name not in self._ignored}

    def _indirect_dependencies(self, x: FunctionType) -> list[Any]:
        """Return what `x` reaches otherwise than through its globals and their attributes."""
        usage, (loaded, attributes) = scan_bytecode(x.__code__), code.names_used(x.__code__)
        self.written |= usage.written
        self._lists_subclasses |= "__subclasses__" in attributes
        reads_any = bool((loaded - x.__globals__.keys()) & _READS_ANY_GLOBAL or attributes & _GIVES_GLOBALS)
        reads_any |= {"sys", "modules"} <= attributes
        self.imports_by_name |= reads_any or bool(attributes & _IMPORTS_BY_NAME)
        found: list[Any] = [Globals(module_variables(x.__globals__))] if reads_any else []
        variables = [(name, x.__globals__[name]) for name in sorted(loaded) if name in x.__globals__]
        variables += [*code.cell_values(x).items(), ("builtins", builtins)]
        for statement in usage.imports:
            if imported := self._import(*statement, x.__globals__):
                variables.append((imported.__name__, imported))
                found.append(code.restrict_module(imported, attributes))
        visited = set()
        for name, value in variables:  # The list grows.
            if not isinstance(value, ModuleType) or (name, id(value)) in visited:
                continue
            visited.add((name, id(value)))
            read = {key: vars(value)[key] for key in sorted(attributes) if key in vars(value)}
            variables += read.items()
            if code.is_library(value):
                found += [patch for item in read.values() for patch in _users_code_in(item)]
            elif name in usage.escaping or "__getattr__" in vars(value) or "__dict__" in attributes:
                found.append(value)
        return found

    def _import(self, module: str, level: int, names: tuple[str, ...], scope: dict[str, Any]) -> ModuleType | None:
        """Run an import statement of the user's own code ahead of time. A library is not imported."""
        top = module.partition(".")[0]
        try:
            if not level and top not in sys.modules:
                spec = importlib.util.find_spec(top)
                if spec is None:
                    raise ModuleNotFoundError(top)
                places = [spec.origin] if spec.origin else list(spec.submodule_search_locations or ())
                if (spec.origin and not spec.has_location) or all(code.is_library_file(top, p) for p in places):
                    return None
            elif not level and code.is_library(sys.modules[top]):
                return None
            return __import__(module, scope, None, names, level)
        except (Exception, SystemExit):  # The function may catch this, or first change the search path.
            self.imports_by_name = True
            return None


def _is_mutable(cls: type) -> bool:
    if issubclass(cls, tuple | str | enum.Enum | PurePath):
        return False
    return issubclass(cls, _MUTABLE) or bool(cls.__dictoffset__) or is_users_class(cls)


def _subclasses(x: Any) -> dict[str, Any]:
    return {"__subclasses__": type.__subclasses__(x)} if isinstance(x, type) else {}


def _users_code_in(member: Any) -> list[Any]:
    """Return the user's code in a member of a library's module. A lazy module's own members come and go."""
    if isinstance(member, type):
        return [member] if is_users_class(member) else patches(member)
    return [member] if isinstance(member, FunctionType) and is_users_function(member) else []


def _without_layout(part: Any) -> Any:
    """Describe the arrays of a pandas object by value alone, since pandas rearranges them as it likes."""
    if type(part) is list:
        return list(map(_without_layout, part))
    return describe_numpy(part) if type(part) is np.ndarray else part
