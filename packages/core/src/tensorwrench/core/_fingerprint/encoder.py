"""Feed a value to SHA-256, in an encoding that no two different descriptions share."""

import hashlib
from collections.abc import Callable, Sequence
from types import EllipsisType, FunctionType, MethodType, NoneType
from typing import Any

from .._nesting import Ancestors
from .code import describe_class, describe_function, is_named
from .nodes import Blob, Globals, Node, Opaque, qualified_name
from .objects import describe

_VERSION = b"fingerprint 1\n"
_BATCH = 4096  # Scalars joined for one update of the hash.


def _atom(tag: bytes, payload: bytes) -> bytes:
    return b"%b:%d:%b" % (tag, len(payload), payload)


_ATOMS: dict[type, Callable[[Any], bytes]] = {
    NoneType: lambda x: b"none:0:",
    EllipsisType: lambda x: b"ellipsis:0:",
    bool: lambda x: b"bool:1:%d" % x,
    int: lambda x: _atom(b"int", b"%x" % x),
    float: lambda x: _atom(b"float", x.hex().encode()),
    complex: lambda x: _atom(b"complex", f"{x.real.hex()} {x.imag.hex()}".encode()),
    str: lambda x: _atom(b"str", x.encode("utf-8", "surrogatepass")),
}


def fingerprint(obj: Any) -> str:
    """Return a SHA-256 digest of the type, shape and content of `obj`, as 64 hexadecimal digits.

    It is the same in every process. The order of dicts and sets does not count, and neither do a tensor's device and
    strides. Large tensors are read in chunks. Your own functions count by their code, defaults, closure and the
    globals that they read. Other objects count by their class and state.

    Raises:
        TypeError: for a value whose state cannot be read, such as a generator or an open file.
        ValueError: for a container that refers to itself or is nested too deeply.

    >>> fingerprint({"layers": 4, "heads": 8}) == fingerprint({"heads": 8, "layers": 4})
    True
    >>> fingerprint(lambda x: x + 1) == fingerprint(lambda x: x + 2)
    False
    """
    encoder = Encoder()
    encoder.ancestors.run(encoder.add, obj)
    return encoder.hash.hexdigest()


class Encoder:
    """Feeds values to `hash`. The disk cache's key is a subclass."""

    def __init__(self) -> None:
        self.hash = hashlib.sha256(_VERSION)
        self.ancestors = Ancestors("fingerprint")
        self.seen: dict[Any, int] = {}  # The index of each function and class that was already encoded.
        self.in_code = False  # Inside a function or a class, where reference cycles are allowed.
        self.in_globals = False  # Inside `Globals`, where a value with unreadable state is allowed.

    def add(self, x: Any) -> None:
        cls = type(x)
        if cls in _ATOMS:
            self.hash.update(_ATOMS[cls](x))
        elif cls is Node:
            self.add_node(*x)
        elif cls is Blob or cls is bytes or cls is bytearray:
            size, chunks = x if cls is Blob else (len(x), [x])
            self.hash.update(b"%b:%d:" % (b"bytearray" if cls is bytearray else b"bytes", size))
            for chunk in chunks:
                self.hash.update(chunk)
        elif cls is Globals:
            outer, self.in_globals = self.in_globals, True
            self.add(x.values)
            self.in_globals = outer
        elif cls is FunctionType or isinstance(x, type):
            self.add_definition(x)
        elif self.in_code and id(x) in self.ancestors:  # Code often refers to the object that holds it.
            self.add_node("enclosing", [len(self.ancestors) - self.ancestors[id(x)]])
        else:
            self.ancestors.enter(x)
            if cls is list or cls is tuple:
                self.add_node(cls.__name__, x)
            elif cls is dict or cls is set or cls is frozenset:
                self.add_unordered(x)
            elif cls is MethodType:
                self.add_code(Node("method", [x.__func__, x.__self__]))
            else:
                self.add_node(*self.describe(x))
            self.ancestors.popitem()

    def add_node(self, tag: str, children: Sequence[Any]) -> None:
        self.hash.update(b"%b/%d:" % (tag.encode(), len(children)))
        if _ATOMS.keys() >= set(map(type, children)):
            for start in range(0, len(children), _BATCH):
                self.hash.update(b"".join([_ATOMS[type(x)](x) for x in children[start : start + _BATCH]]))
        else:
            for child in children:
                self.add(child)

    def add_unordered(self, x: Any) -> None:
        self.hash.update(b"%b/%d:" % (type(x).__name__.encode(), len(x)))
        pairs = x.items() if type(x) is dict else ((key, None) for key in x)
        for digest, value in sorted([(self.key_digest(key), value) for key, value in pairs], key=lambda pair: pair[0]):
            self.hash.update(digest)
            if type(x) is dict:
                self.add(value)

    def key_digest(self, key: Any) -> bytes:
        """Return the fingerprint of a key, which must not depend on the keys met before it."""
        if type(key) in _ATOMS:
            return hashlib.sha256(_VERSION + _ATOMS[type(key)](key)).digest()
        outer = self.hash, self.seen
        self.hash, self.seen = hashlib.sha256(_VERSION), dict(self.seen)
        self.add(key)
        digest = self.hash.digest()
        self.hash, self.seen = outer
        return digest

    def add_definition(self, x: FunctionType | type) -> None:
        if is_named(x, self.in_code):
            self.add_node("name", [qualified_name(x)])
        elif x in self.seen:
            self.add_node("again", [self.seen[x]])
        else:
            self.seen[x] = len(self.seen)
            self.add_code(describe_class(x) if isinstance(x, type) else describe_function(x))

    def add_code(self, node: Node) -> None:
        outer, self.in_code = self.in_code, True
        self.add_node(*node)
        self.in_code = outer

    def describe(self, x: Any) -> Node:
        try:
            return describe(x)
        except Opaque as error:
            if self.in_globals or (self.in_code and type(x) is object):  # A bare object is a sentinel.
                return Node("opaque", [type(x)])
            raise TypeError(*error.args) from error.__cause__
