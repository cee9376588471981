"""Add limits, duplicate checks and data-only tags to any PyYAML loader."""

import io
from typing import Any, NoReturn

import yaml

from ...core._nesting import MAX_DEPTH
from .checks import FALSE_SPACES, TOO_DEEP, InvalidDocument, check_document, invalid
from .tags import CONSTRUCTORS, PYTHON, resolve_exponents

_TABLES = ("yaml_constructors", "yaml_multi_constructors", "yaml_implicit_resolvers", "yaml_path_resolvers")


def load_document(text: str, name: str, base: Any, keywords: dict[str, Any]) -> Any:
    """Return the one document in `text`. PyYAML's errors name `name` and the line."""
    stream = io.StringIO(text)
    stream.name = name
    try:
        loader = extend(base)(stream, **keywords)
        try:
            root = loader.get_single_node()
            return None if root is None else construct(loader, root)
        finally:
            loader.dispose()
    except (yaml.scanner.ScannerError, yaml.parser.ParserError) as error:
        error.note = error.note or _invisible_cause(text, error.problem_mark)
        raise
    except yaml.reader.ReaderError as error:
        line = text.partition(chr(error.character))[0].count("\n") + 1
        raise InvalidDocument(
            problem=f"{name}, line {line}: character {error.character:#04x}: {error.reason}"
        ) from None


def _invisible_cause(text: str, mark: Any) -> str | None:
    lines = text.splitlines()
    for index in range(min(mark.line, len(lines) - 1), max(mark.line - 2, -1), -1):
        if "\t" in lines[index].removesuffix(lines[index].lstrip()):
            return f"line {index + 1} is indented with a tab: use spaces"
        if any(space in lines[index] for space in FALSE_SPACES):
            return f"line {index + 1} holds a no-break or wide space: use plain spaces"
    return None


def construct(loader: Any, root: yaml.Node) -> Any:
    """Check a composed document, and build its value."""
    check_document(root, loader)
    try:
        return loader.construct_document(root)
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        if isinstance(error, yaml.YAMLError):
            raise
        # Values such as the date 2024-13-45 fail without a position. The innermost unfinished node is the culprit.
        node = next(reversed(loader.recursive_objects), root)
        raise invalid(f"cannot read the value as {node.tag.rpartition(':')[2]}: {error}", node) from error


def extend(base: Any) -> Any:
    """Return a subclass of `base`, made anew so that it sees the tags that were registered on `base` since."""
    tables = {table: getattr(base, table) for table in _TABLES}
    fast = getattr(yaml, "CSafeLoader", base) if base is yaml.SafeLoader else base
    extended: Any = type(base.__name__, (_DepthLimit, fast), tables)
    extended.yaml_implicit_resolvers = {first: list(rules) for first, rules in base.yaml_implicit_resolvers.items()}
    resolve_exponents(extended)
    # Loaders with rules of their own for unknown or Python tags keep them.
    refuses_unknown = base.yaml_constructors.get(None) is yaml.SafeLoader.construct_undefined
    if refuses_unknown and not any(
        PYTHON.startswith((prefix or "")[: len(PYTHON)]) for prefix in base.yaml_multi_constructors
    ):
        extended.yaml_constructors = {**CONSTRUCTORS, **base.yaml_constructors, None: _refuse_tag}
    return extended


class _DepthLimit:
    """Stops the composer, which recurses in C without a limit, through the hooks that it calls around each node."""

    yaml_path_resolvers: dict[Any, Any]
    _depth = 0

    def descend_resolver(self, parent: Any, index: Any) -> None:
        self._depth += 1
        if self._depth > MAX_DEPTH + 1:
            raise invalid(TOO_DEEP, parent)
        if self.yaml_path_resolvers:
            super().descend_resolver(parent, index)  # type: ignore[misc]

    def ascend_resolver(self) -> None:
        self._depth -= 1
        if self.yaml_path_resolvers:
            super().ascend_resolver()  # type: ignore[misc]


def _refuse_tag(loader: Any, node: yaml.Node) -> NoReturn:
    raise invalid(
        f"the tag {node.tag!r} is not read by default: pass Loader=IgnoreTagLoader to drop tags, Loader=SplitTagLoader "
        "to keep them as data or, if you trust the file, Loader=yaml.UnsafeLoader",
        node,
    )
