"""The disk cache's digest: `fingerprint`, and then whatever that leaves out but a function can see.

With nothing left out the two digests are equal, so the entries that were keyed on `fingerprint` alone stay valid.
"""

import enum
import importlib.util
import random
import sys
from collections.abc import Collection, Iterable, Sequence
from types import CodeType, FunctionType, ModuleType, NoneType
from typing import Any, TypeAlias

import numpy as np
import torch

from .code import (
    cell_values,
    describe_function,
    is_library,
    is_library_file,
    is_named,
    is_users_class,
    is_users_function,
    names_used,
    narrow,
)
from .encoder import Encoder
from .nodes import Blob, Globals, Node, qualified_name
from .omissions import is_pandas, omitted_members, omitted_traits
from .reach import reach_of

_SCALARS = {NoneType, bool, int, float, complex, str, bytes}
_PLAIN = {*_SCALARS, tuple, CodeType, Node, Blob, Globals}
_MUTABLE = (list, dict, set, bytearray, torch.Tensor, np.ndarray, torch.nn.Module)
_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState, torch.Generator)
_RANDOM_STATE = "<random state>"
_READS_ANY_GLOBAL = {"globals", "eval", "exec"}
_IMPORTS_BY_NAME = {"import_module", "__import__", "resolve_name"}

# Classes and modules of the user's, each with whether `fingerprint` has described it already.
Owners: TypeAlias = Sequence[tuple[Any, bool]]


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
        self._owners: dict[int, Any] = {}  # The user's classes, and the modules that count whole, by id.
        self._mutables: dict[int, tuple[int, Any]] = {}  # Each with its place in the walk, and kept alive.
        self._users_classes: dict[type, list[type]] = {}  # For each type met, those among its bases.
        self._place = 0
        self._own_dicts: list[Any] = []  # Those that the description being read made, as a holder of its parts.
        self._in_pandas = False

    def digest(self, value: Any, owners: Owners = (), *, with_owners: bool = True) -> str:
        """Return the digest of `value` and, if `with_owners`, of its classes and modules and of `owners`."""
        self._own(owner for owner, _ in owners)
        self.trail.run(self.add, value)
        self._add_omitted()
        described = [owner for owner, is_described in owners if is_described]
        done: set[int] = set()
        while with_owners and (pending := [owner for key, owner in self._owners.items() if key not in done]):
            done.update(map(id, pending))
            for owner in sorted(pending, key=lambda x: qualified_name(x) if isinstance(x, type) else x.__name__):
                if isinstance(owner, type):
                    members = omitted_members(owner, described=owner in self.seen or owner in described)
                    bases = [base for base in owner.__bases__ if base is not object and members]
                else:
                    members, bases = {k: v for k, v in vars(owner).copy().items() if not _is_metadata(k)}, []
                if members:
                    self._omitted.append(Node("members", [owner.__name__, bases, Globals(members)]))
            self._add_omitted()
        return self.hash.hexdigest()

    def _add_omitted(self) -> None:
        self.in_code = self.in_globals = True  # Cycles and unreadable state are no error here.
        while self._omitted:
            batch, self._omitted = self._omitted, []
            self.trail.run(self._add_node, "omitted", batch)

    def add(self, x: Any) -> None:
        cls = type(x)
        if cls in _SCALARS:
            return super().add(x)
        if issubclass(cls, _GENERATORS):  # Drawing from one changes it.
            self.written.add(_RANDOM_STATE)
            if _RANDOM_STATE in self.ignored:
                return None
        outer = self._own_dicts, self._in_pandas
        if cls is Globals:
            self._own_dicts = [x.values]
        elif cls is dict and id(x) in map(id, self._own_dicts):
            x = {name: value for name, value in x.items() if name not in self.ignored} if self.ignored else x
        elif cls not in _PLAIN and not (self._in_pandas and cls is np.ndarray):
            self._notice(x)
            self._in_pandas |= cls not in (list, dict) and is_pandas(x)
        super().add(x)
        self._own_dicts, self._in_pandas = outer
        return None

    def _add_node(self, tag: str, children: Sequence[Any]) -> None:
        self._own_dicts = [] if tag in ("list", "tuple") else [child for child in children if type(child) is dict]
        super()._add_node(tag, children)

    def _notice(self, x: Any) -> None:
        self._place += 1
        if isinstance(x, ModuleType):
            self._own([] if is_library(x) else [x])
        elif isinstance(x, type):
            self._own(filter(is_users_class, (*x.__mro__, *type(x).__mro__)))
        elif id(x) not in self.trail:
            if (classes := self._users_classes.get(type(x))) is None:
                classes = self._users_classes[type(x)] = list(filter(is_users_class, type(x).__mro__))
                self._own(classes)
            traits = omitted_traits(x, classes)
            is_mutable = isinstance(x, _MUTABLE) or (classes and not isinstance(x, tuple | str | enum.Enum))
            if is_mutable and not self.in_code:  # `f(a, a)` is not `f(a, copy(a))`.
                first, _ = self._mutables.setdefault(id(x), (self._place, x))
                traits |= {"is": first} if first != self._place else {}
            if traits:
                self._omitted.append(Node("traits", [self._place, traits]))

    def _own(self, owners: Iterable[Any]) -> None:
        self._owners.update((id(owner), owner) for owner in owners)

    def _add_definition(self, x: FunctionType | type) -> None:
        # A patch that `functools.wraps` named after the library's function.
        if isinstance(x, FunctionType) and x not in self.seen and is_users_function(x) and is_named(x, self.in_code):
            self.seen[x] = len(self.seen)
            self._omitted.append(self._describe_function(x))
        super()._add_definition(x)

    def _describe_function(self, x: FunctionType) -> Node:
        if is_users_function(x):
            self._follow(x)
        return describe_function(x, self.ignored)

    def _follow(self, x: FunctionType) -> None:
        """Note what `x` reaches otherwise than through its globals and their attributes."""
        reach, (loaded, attributes) = reach_of(x.__code__), names_used(x.__code__)
        self.written |= reach.written
        builtins = loaded - x.__globals__.keys()
        reads_any = bool(builtins & _READS_ANY_GLOBAL) or ("modules" in attributes and "sys" in attributes)
        self.imports_by_name |= reads_any or bool(attributes & _IMPORTS_BY_NAME)
        if reads_any:
            scope = {name: value for name, value in x.__globals__.copy().items() if not _is_metadata(name)}
            self._omitted.append(Globals(scope))
        variables = [(name, x.__globals__[name]) for name in sorted(loaded) if name in x.__globals__]
        variables += cell_values(x).items()
        for module, dots, names in reach.imports:
            if imported := self._import(module, dots, names, x.__globals__):
                variables.append((imported.__name__, imported))
                if not is_library(imported):
                    self._omitted.append(narrow(imported, attributes))
        visited = set()
        for name, value in variables:  # The list grows.
            if not isinstance(value, ModuleType) or (name, id(value)) in visited:
                continue
            visited.add((name, id(value)))
            read = [(key, vars(value)[key]) for key in sorted(attributes) if key in vars(value)]
            variables += read
            if is_library(value):  # It may have been patched.
                self._omitted += [
                    item for _, item in read if isinstance(item, FunctionType) and is_users_function(item)
                ]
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


def owners_in(value: Any) -> Owners:
    """Return the classes and modules that `value` leads to, without reading its tensors and arrays."""
    finder = _OwnerFinder()
    finder.digest(value, with_owners=False)
    return [(owner, owner in finder.seen) for owner in finder._owners.values()]


class _OwnerFinder(StrictEncoder):
    def add(self, x: Any) -> None:
        is_flat = type(x) is dict and _SCALARS.issuperset(map(type, [*x, *x.values()]))
        if not is_flat and type(x) not in (Blob, bytes):
            super().add(x)

    def _add_node(self, tag: str, children: Sequence[Any]) -> None:
        super()._add_node(tag, [] if _SCALARS.issuperset(map(type, children)) else children)


def _is_metadata(name: str) -> bool:
    return name.startswith("__") and name not in ("__getattr__", "__version__", "__all__")
