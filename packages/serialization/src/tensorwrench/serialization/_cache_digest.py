"""The disk cache's digest: `fingerprint`, and then whatever that leaves out but a function can see.

With nothing left out the two digests are equal, so the entries that were keyed on `fingerprint` alone stay valid.
"""

import builtins
import enum
import importlib.util
import random
import sys
from collections.abc import Collection, Iterable, Sequence
from types import CodeType, FunctionType, ModuleType, NoneType
from typing import Any, NamedTuple

import numpy as np
import torch

from ..core._fingerprint.code import (
    cell_values,
    describe_function,
    is_library,
    is_library_file,
    is_named,
    is_users_class,
    is_users_function,
    names_used,
    restrict_module,
)
from ..core._fingerprint.encoder import Encoder
from ..core._fingerprint.nodes import Blob, Globals, Node, qualified_name
from ._cache_bytecode import reach_of
from ._cache_traits import is_pandas, omitted_members, omitted_traits, patches

_SCALARS = {NoneType, bool, int, float, complex, str, bytes}
_PLAIN = {*_SCALARS, tuple, CodeType, Node, Blob, Globals}
_MUTABLE = (list, dict, set, bytearray, torch.Tensor, np.ndarray, torch.nn.Module)
_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState, torch.Generator)
_RANDOM_STATE = "<random state>"
_READS_ANY_GLOBAL = {"globals", "eval", "exec"}
_GIVES_GLOBALS = {"__globals__", "f_globals"}
_GIVES_CLASS = {"type", "__class__"}
# Those of importlib, pkgutil, runpy, pydoc and Hydra.
_IMPORTS_BY_NAME = {"import_module", "__import__", "resolve_name", "run_module", "locate", "instantiate", "get_class"}


class Owner(NamedTuple):
    """A class or a module of the user's."""

    value: Any
    described: bool = False  # By `fingerprint`.
    given: bool = False  # A class that is itself a value, and not only that of an instance.


class StrictEncoder(Encoder):
    """Variables and attributes with a name in `ignored` do not count.

    Attributes:
        written: the names that the user's code, as far as it was met, assigns to or changes.
        imports_by_name: whether that code may import a module that could not be followed.
    """

    def __init__(self, ignored: Collection[str] = ()) -> None:
        super().__init__()
        self.ignored = ignored
        self.written: set[str] = set()
        self.imports_by_name = False
        self._omitted: list[Any] = []
        self._names: set[str] = set()  # All that the user's code uses.
        self._owners: dict[int, Owner] = {}  # The user's classes, and the modules that count whole, by id.
        self._cycles = 0  # How often the walk has come back to an object that it was inside.
        self._tangled: dict[int, tuple[int, Any]] = {}  # What led into one. The paths to it may be past counting.
        self._holder: type | None = None  # The class of the instance being read.
        self._mutables: dict[int, tuple[int, Any]] = {}  # Each with its place in the walk, and kept alive.
        self._users_classes: dict[type, list[type]] = {}  # For each type met, those among its bases.
        self._place = 0
        self._own_dicts: list[Any] = []  # Those that the description being read made, as a holder of its parts.
        self._in_pandas = False

    def digest(self, value: Any, owners: Iterable[Owner] = (), *, with_owners: bool = True) -> str:
        """Return the digest of `value` and, if `with_owners`, of its classes and modules and of `owners`."""
        self._owners = {id(owner.value): owner for owner in owners}
        self.ancestors.run(self.add, value)
        self._add_omitted()
        done: set[tuple[int, str]] = set()
        while with_owners:  # Members lead to more owners, and to more names.
            for owner in sorted(self._owners.values(), key=lambda x: _name_of(x.value)):
                members = {k: v for k, v in self._members(owner).items() if (id(owner.value), k) not in done}
                done.update((id(owner.value), name) for name in members)
                if members:
                    self._omitted.append(Node("members", [owner.value.__name__, Globals(members)]))
            with_owners = bool(self._omitted)
            self._add_omitted()
        return self.hash.hexdigest()

    def _members(self, owner: Owner) -> dict[str, Any]:
        x = owner.value
        if isinstance(x, ModuleType):
            return _variables(vars(x))
        described = owner.described or x in self.seen
        members = omitted_members(x, described=described)
        if members:
            members["__bases__"] = [base for base in x.__bases__ if base is not object]
        if not described and (owner.given or self._names & _GIVES_CLASS):  # Then its defaults and other members show.
            members["__class__"] = x
        if "__subclasses__" in self._names:
            members["__subclasses__"] = type.__subclasses__(x)
        return members

    def _add_omitted(self) -> None:
        self.in_code = self.in_globals = True  # Cycles and unreadable state are no error here.
        while self._omitted:
            batch, self._omitted = self._omitted, []
            self.ancestors.run(self.add_node, "omitted", batch)

    def add(self, x: Any) -> None:
        cls = type(x)
        if cls in _SCALARS:
            return super().add(x)
        if issubclass(cls, _GENERATORS):  # Drawing from one changes it.
            self.written.add(_RANDOM_STATE)
            if _RANDOM_STATE in self.ignored:
                return None
        if self.in_code and id(x) in self._tangled:
            self._cycles += 1
            return self.add_node("tangled", [self._tangled[id(x)][0]])
        outer, cycles = (self._own_dicts, self._in_pandas, self._holder), self._cycles
        if cls is Globals:
            self._own_dicts = [x.values]
        elif cls is dict and id(x) in map(id, self._own_dicts):
            x = {name: value for name, value in x.items() if name not in self.ignored} if self.ignored else x
        elif cls not in _PLAIN and not (self._in_pandas and cls is np.ndarray):
            self._notice(x)
            self._in_pandas |= cls not in (list, dict) and is_pandas(x)
            self._holder = cls
        super().add(x)
        if id(x) in self.ancestors:
            self._cycles += 1
        elif self._cycles > cycles and cls not in _PLAIN and not isinstance(x, FunctionType | type):
            self._tangled[id(x)] = len(self._tangled), x
        self._own_dicts, self._in_pandas, self._holder = outer
        return None

    def add_node(self, tag: str, children: Sequence[Any]) -> None:
        self._own_dicts = [] if tag in ("list", "tuple") else [child for child in children if type(child) is dict]
        super().add_node(tag, children)

    def _notice(self, x: Any) -> None:
        self._place += 1
        if isinstance(x, ModuleType):
            self._own([] if is_library(x) else [x])
        elif isinstance(x, type):
            self._notice_class(type(x))
            if x in self._notice_class(x) and x is not self._holder:
                self._owners[id(x)] = self._owners[id(x)]._replace(given=True)
        elif id(x) not in self.ancestors:
            classes = self._notice_class(type(x))
            traits = omitted_traits(x, classes, is_argument=not self.in_code)
            is_mutable = isinstance(x, _MUTABLE) or (classes and not isinstance(x, tuple | str | enum.Enum))
            if is_mutable and not self.in_code:  # `f(a, a)` is not `f(a, copy(a))`.
                first, _ = self._mutables.setdefault(id(x), (self._place, x))
                traits |= {"is": first} if first != self._place else {}
            if traits:
                self._omitted.append(Node("traits", [self._place, traits]))

    def _notice_class(self, cls: type) -> list[type]:
        """Return the user's classes among `cls` and its bases."""
        if cls not in self._users_classes:
            self._users_classes[cls] = list(filter(is_users_class, cls.__mro__))
            self._own(self._users_classes[cls])
            self._omitted += patches(cls)
        return self._users_classes[cls]

    def _own(self, values: Iterable[Any]) -> None:
        for value in values:
            self._owners.setdefault(id(value), Owner(value))

    def add_definition(self, x: FunctionType | type) -> None:
        self.imports_by_name |= x.__name__ in _IMPORTS_BY_NAME  # Under whatever alias.
        # A patch that `functools.wraps` named after the library's function.
        if isinstance(x, FunctionType) and x not in self.seen and is_users_function(x) and is_named(x, self.in_code):
            self.seen[x] = len(self.seen)
            self._omitted.append(self.describe_function(x))
        super().add_definition(x)

    def describe_function(self, x: FunctionType) -> Node:
        if x.__globals__.get("__name__") == "torch._dynamo.eval_frame" and hasattr(x, "__wrapped__"):
            return Node("compiled", [x.__wrapped__])  # The rest is the compiler's state, which no two processes share.
        if is_users_function(x):
            self._follow(x)
        return describe_function(x, self.ignored)

    def _follow(self, x: FunctionType) -> None:
        """Note what `x` reaches otherwise than through its globals and their attributes."""
        reach, (loaded, attributes) = reach_of(x.__code__), names_used(x.__code__)
        self.written |= reach.written
        self._names |= attributes
        reads_any = bool((loaded - x.__globals__.keys()) & _READS_ANY_GLOBAL or attributes & _GIVES_GLOBALS)
        reads_any |= {"sys", "modules"} <= attributes
        self.imports_by_name |= reads_any or bool(attributes & _IMPORTS_BY_NAME)
        if reads_any:
            self._omitted.append(Globals(_variables(x.__globals__)))
        variables = [(name, x.__globals__[name]) for name in sorted(loaded) if name in x.__globals__]
        variables += [*cell_values(x).items(), ("builtins", builtins)]
        for module, dots, names in reach.imports:
            if imported := self._import(module, dots, names, x.__globals__):
                variables.append((imported.__name__, imported))
                if not is_library(imported):
                    self._omitted.append(restrict_module(imported, attributes))
        visited = set()
        for name, value in variables:  # The list grows.
            if not isinstance(value, ModuleType) or (name, id(value)) in visited:
                continue
            visited.add((name, id(value)))
            read = [(key, vars(value)[key]) for key in sorted(attributes) if key in vars(value)]
            variables += read
            if is_library(value):  # It may have been patched.
                for _, item in read:
                    if isinstance(item, type):
                        self._notice_class(item)
                    elif isinstance(item, FunctionType) and is_users_function(item):
                        self._omitted.append(item)
            elif name in reach.handed_on or "__getattr__" in vars(value) or "__dict__" in attributes:
                self._own([value])

    def _import(self, module: str, dots: int, names: tuple[str, ...], scope: dict[str, Any]) -> ModuleType | None:
        """Run an import statement of the user's own code ahead of time. A library is not imported."""
        top = module.partition(".")[0]
        try:
            if not dots and top not in sys.modules:
                spec = importlib.util.find_spec(top)
                if spec is None:
                    raise ModuleNotFoundError(top)
                places = [spec.origin] if spec.origin else list(spec.submodule_search_locations or ())
                if (spec.origin and not spec.has_location) or all(is_library_file(top, place) for place in places):
                    return None
            elif not dots and is_library(sys.modules[top]):
                return None
            return __import__(module, scope, None, names, dots)
        except (Exception, SystemExit):  # The function may catch this, or first change the search path.
            self.imports_by_name = True
            return None


def owners_in(value: Any) -> list[Owner]:
    """Return the classes and modules that `value` leads to, without reading its tensors and arrays."""
    finder = _OwnerFinder()
    finder.digest(value, with_owners=False)
    return [owner._replace(described=owner.value in finder.seen) for owner in finder._owners.values()]


class _OwnerFinder(StrictEncoder):
    def add(self, x: Any) -> None:
        is_flat = type(x) is dict and _SCALARS.issuperset(map(type, [*x, *x.values()]))
        if not is_flat and type(x) not in (Blob, bytes):
            super().add(x)

    def add_node(self, tag: str, children: Sequence[Any]) -> None:
        super().add_node(tag, [] if _SCALARS.issuperset(map(type, children)) else children)


def _variables(scope: dict[str, Any]) -> dict[str, Any]:
    """Return a module's variables, without those that the import system gives it."""
    kept = ("__getattr__", "__version__", "__all__")
    return {name: value for name, value in scope.copy().items() if name in kept or not name.startswith("__")}


def _name_of(owner: Any) -> str:
    return qualified_name(owner) if isinstance(owner, type) else owner.__name__
