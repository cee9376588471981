"""Vet a composed YAML document before any value is built from it."""

from collections.abc import Hashable
from typing import Any

from yaml import MappingNode, Node, ScalarNode
from yaml.constructor import ConstructorError

from ...core._nesting import MAX_DEPTH

# Aliases may make a document this many times larger than it is written, or this large, whichever is more.
MAX_EXPANSION = 100
ALWAYS_ALLOWED_NODES = 1_000_000

_TAG = "tag:yaml.org,2002:"
_TEXT_TAGS = (f"{_TAG}str", f"{_TAG}value")
FALSE_SPACES = ("\xa0", "\u202f", "\u3000")  # They look like indentation, but YAML reads them as text.
TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"


class InvalidDocument(ConstructorError, ValueError):
    """The YAML is well formed, but is refused."""


def invalid(problem: str, node: Node) -> InvalidDocument:
    return InvalidDocument(None, None, problem, node.start_mark)


def check_document(root: Node, loader: Any) -> None:
    """Refuse duplicate keys, and aliases that loop, nest too deeply or expand too far. Each node is visited once."""
    measured: dict[Node, tuple[int, int] | None] = {}
    mappings = []
    written = 1

    def measure(node: Node) -> tuple[int, int]:
        """Return the size and depth of a collection, with its aliases expanded."""
        nonlocal written
        if node in measured:
            if (known := measured[node]) is None:
                raise invalid("an alias refers to a value that contains it", node)
            return known
        measured[node] = None
        children = node.value
        if type(node) is MappingNode:
            mappings.append(node)
            children = [child for pair in children for child in pair]
        written += len(children)
        size, depth = len(children), 0
        for child in children:
            if type(child) is not ScalarNode:
                child_size, child_depth = measure(child)
                size, depth = size + child_size, max(depth, child_depth)
        if depth >= MAX_DEPTH:
            raise invalid(TOO_DEEP, node)
        measured[node] = size, depth + 1
        return size, depth + 1

    if type(root) is ScalarNode:
        return
    size, _ = measure(root)
    limit = max(ALWAYS_ALLOWED_NODES, MAX_EXPANSION * written)
    if size > limit:
        first = next(node for node, known in reversed(measured.items()) if known and known[0] > limit)
        raise invalid(f"aliases expand the document past the limit of {limit:,} values", first)
    for mapping in mappings:
        _check_keys(mapping, loader)


def _check_keys(mapping: Node, loader: Any) -> None:
    seen: dict[Any, Node] = {}
    for node, _ in mapping.value:
        if node.tag in _TEXT_TAGS and type(node) is ScalarNode:
            key = node.value
            if key[:1] in FALSE_SPACES and not node.style:
                raise invalid("this key is indented with a no-break or wide space: use plain spaces", node)
        elif node.tag == f"{_TAG}merge":  # A key may override one that `<<` brings in.
            continue
        elif not isinstance(key := loader.construct_object(node, deep=True), Hashable):
            continue  # The constructor reports it.
        if key in seen:
            where = f", first given on line {seen[key].start_mark.line + 1}" if node.start_mark else ""
            raise invalid(f"duplicate key {key!r}{where}", node)
        seen[key] = node
