"""JSON files."""

from typing import Any, Literal

from .. import core
from ._files import File, name_of
from ._json import batched_text, decode_document, loadable, make_encoder, parse, write_json_text
from .text import _as_text, load_text


def dump_json(
    data: object,
    file: File | None = None,
    /,
    *,
    overwrite: bool = True,
    make_parents: bool = True,
    to_builtins: bool = False,
    indent: int | str | None = 4,
    ensure_ascii: bool = False,
    return_content: bool = True,
    **json_dumps_kwds: Any,
) -> Any:
    """Encode `data` as JSON, write it atomically to `file` if given, and return the text.

    `to_builtins` first turns tensors, arrays, paths and the like into plain values. With `return_content=False` the
    text is streamed and None is returned. Other keywords are those of `json.dumps`. What `load_json` would refuse,
    such as the keys `1` and `"1"` in one dict, raises `ValueError`.

    >>> dump_json({"name": "café"}, "a.json", indent=None)
    '{"name": "café"}'
    >>> load_json("a.json")
    {'name': 'café'}
    """
    (value,) = loadable([core.as_builtin(data) if to_builtins else data])
    encoder = make_encoder(indent=indent, ensure_ascii=ensure_ascii, **json_dumps_kwds)
    pieces = [encoder.encode(value)] if return_content else batched_text(encoder.iterencode(value))
    return write_json_text(pieces, file, overwrite=overwrite, make_parents=make_parents, return_content=return_content)


def dumps_json(
    data: object,
    /,
    *,
    to_builtins: bool = False,
    indent: int | str | None = 4,
    ensure_ascii: bool = False,
    **json_dumps_kwds: Any,
) -> str:
    """Return `data` as JSON text."""
    return dump_json(data, to_builtins=to_builtins, indent=indent, ensure_ascii=ensure_ascii, **json_dumps_kwds)


def save_json(
    data: object,
    file: File,
    /,
    *,
    overwrite: bool = True,
    make_parents: bool = True,
    to_builtins: bool = False,
    indent: int | str | None = 4,
    ensure_ascii: bool = False,
    **json_dumps_kwds: Any,
) -> None:
    """Stream `data` to `file` as `dump_json` does, and return nothing."""
    options = {"to_builtins": to_builtins, "indent": indent, "ensure_ascii": ensure_ascii, **json_dumps_kwds}
    dump_json(data, file, overwrite=overwrite, make_parents=make_parents, return_content=False, **options)


def load_json(
    file: File,
    /,
    *,
    on_error: Literal["raise", "default"] = "raise",
    default: Any = None,
    encoding: str | None = None,
    **json_loads_kwds: Any,
) -> Any:
    """Read a JSON file. `encoding` is needed unless it is Unicode. Other keywords are those of `json.loads`.

    Raises:
        json.JSONDecodeError: with the file and line, for bad syntax, a duplicate key or more than 200 levels of
            nesting. With `on_error="default"`, `default` is returned instead.
    """
    return parse(load_text(file, encoding=encoding), name_of(file), decode_document, on_error, default, json_loads_kwds)


def loads_json(
    content: str | bytes,
    /,
    *,
    on_error: Literal["raise", "default"] = "raise",
    default: Any = None,
    **json_loads_kwds: Any,
) -> Any:
    """Parse `content` as `load_json` does a file."""
    return parse(_as_text(content, "<content>"), "<content>", decode_document, on_error, default, json_loads_kwds)


read_json = load_json
