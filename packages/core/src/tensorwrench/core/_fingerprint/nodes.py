"""The tree that a value is converted to before it is hashed."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple


class Node(NamedTuple):
    """A tag and its children, which are nodes, blobs or any value that can be fingerprinted."""

    tag: str
    children: Sequence[Any]


class Blob(NamedTuple):
    """Raw bytes, `size` in all, that arrive in chunks."""

    size: int
    chunks: Iterable[memoryview]


class Globals(NamedTuple):
    """Values, such as the globals that a function reads, among which one with no readable state counts by its class."""

    values: Any


class Opaque(TypeError):
    """A value whose state cannot be read."""


def qualified_name(x: Any) -> str:
    """Return `module.qualname` for a class or function, alike in a script and in the workers that it spawns."""
    module = getattr(x, "__module__", None)
    return f"{'__main__' if module == '__mp_main__' else module}.{x.__qualname__}"
