"""JSON Lines files: one value on each line."""

import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal

from .. import core
from ..core._optional import is_instance
from ._files import File, name_of
from ._json import PIECES_PER_WRITE, loadable, make_encoder, parse, write_json_text
from .text import load_text

# torchwrench wrote one indented array under this extension. Neither form is a line that dump_jsonl writes.
_WHOLE_ARRAY = re.compile(r"\s*\[[ \t]*[\r\n]|\[\]\Z")


def dump_jsonl(
    data: Iterable[Any],
    file: File | None = None,
    /,
    *,
    overwrite: bool = True,
    make_parents: bool = True,
    to_builtins: bool = False,
    ensure_ascii: bool = False,
    return_content: bool = True,
    **json_dumps_kwds: Any,
) -> Any:
    """Encode each item of `data` on its own line, write them atomically to `file` if given, and return the text.

    With `return_content=False`, `data` is consumed piece by piece and None is returned.

    >>> print(dump_jsonl([{"id": 1}, {"id": 2}], "items.jsonl"), end="")
    {"id": 1}
    {"id": 2}
    >>> load_jsonl("items.jsonl")
    [{'id': 1}, {'id': 2}]
    """
    if isinstance(data, Mapping | str | bytes) or is_instance(data, "pandas", "DataFrame"):
        raise TypeError(f"data must be an iterable of records, one for each line, got a {type(data).__name__}")
    if json_dumps_kwds.get("indent") is not None:
        raise ValueError(f"indent must be None, to keep each record on one line, got {json_dumps_kwds['indent']!r}")
    if re.search("[\r\n]", "".join(json_dumps_kwds.get("separators") or ())):
        raise ValueError(f"separators must keep each record on one line, got {json_dumps_kwds['separators']!r}")
    encode = make_encoder(ensure_ascii=ensure_ascii, **json_dumps_kwds).encode
    records = map(core.as_builtin, data) if to_builtins else data
    pieces = _lines(iter(records), encode)
    return write_json_text(pieces, file, overwrite=overwrite, make_parents=make_parents, return_content=return_content)


def _lines(records: Iterator[Any], encode: Callable[[Any], str]) -> Iterator[str]:
    """Yield the text in pieces. Each record is encoded as it arrives, since a generator may go on to change it."""
    while True:
        batch, lines = [], []
        try:
            for record in itertools.islice(records, PIECES_PER_WRITE):
                batch.append(record)
                lines.append(encode(record))
        finally:
            loadable(batch)  # It also explains a RecursionError.
        if not batch:
            return
        yield "\n".join(lines) + "\n"


def load_jsonl(
    file: File,
    /,
    *,
    on_error: Literal["raise", "default"] = "raise",
    default: Any = None,
    encoding: str | None = None,
    **json_loads_kwds: Any,
) -> Any:
    """Return the list of values in a JSON Lines file, skipping blank lines. Options and errors are `load_json`'s.

    A file that holds one indented JSON array gives that array's items.
    """
    return parse(load_text(file, encoding=encoding), name_of(file), _decode_lines, on_error, default, json_loads_kwds)


def _decode_lines(decoder: json.JSONDecoder, text: str) -> list[Any]:
    if _WHOLE_ARRAY.match(text):
        return decoder.decode(text)
    records = []
    start = 0
    # Not splitlines, which also breaks at characters that JSON strings may hold. Joined files keep their inner marks.
    for line in text.replace("\r", "\n").split("\n"):
        if content := line.strip(" \t\ufeff"):
            try:
                record, end = decoder.raw_decode(content)
                if end < len(content):
                    raise json.JSONDecodeError("Text after the line's value", content, end)
            except json.JSONDecodeError as error:
                cut = error.pos == len(content)
                message = "The line ends inside a value (cut short, or one value on many lines)" if cut else error.msg
                raise json.JSONDecodeError(message, text, start + line.index(content) + error.pos) from None
            records.append(record)
        start += len(line) + 1
    return records
