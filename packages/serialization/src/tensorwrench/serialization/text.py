"""Plain text files, which the other text formats build on."""

import contextlib
import itertools
import re
from collections.abc import Iterator

from ..core._text import decode_blocks, decode_text
from ..core.paths import as_path
from ._compression import expanded, expanded_blocks
from ._files import File, _as_binary_stream, as_stream, is_path, name_of
from ._magic import HEAD_SIZE, describe

_FENCE = re.compile(r"```\w*[ \t]*[\r\n]")


def load_text(file: File, /, *, encoding: str | None = None) -> str:
    """Return the text of `file`, decompressed, without a byte-order mark, and with its line ends as they are.

    Raises:
        ValueError: if the file is not Unicode and `encoding` is not given, or is a well-known binary format.

    >>> from pathlib import Path
    >>> _ = Path("a.txt").write_bytes("привет".encode("cp1251"))
    >>> load_text("a.txt", encoding="cp1251")
    'привет'
    """
    if is_path(file):
        return _as_text(as_path(file).read_bytes(), name_of(file), encoding)
    try:
        content = as_stream(file, "read").read()
    except UnicodeDecodeError as error:
        raise ValueError(f"{name_of(file)}: is not {error.encoding} text: open it with its own encoding=") from None
    return _as_text(content, name_of(file), encoding)


def iter_text(file: File, /, *, encoding: str | None = None) -> Iterator[str]:
    """Yield what `load_text` returns, in pieces of whole lines, so that `file` may be larger than memory.

    >>> from pathlib import Path
    >>> _ = Path("a.txt").write_text("one\\ntwo")
    >>> "".join(iter_text("a.txt")).split()
    ['one', 'two']
    """
    name = name_of(file)
    opened = open(as_path(file), "rb") if is_path(file) else contextlib.nullcontext(_as_binary_stream(file, "read"))  # noqa: SIM115
    with opened as stream:
        blocks, head = expanded_blocks(stream, name), b""
        while len(head) < HEAD_SIZE and (block := next(blocks, None)) is not None:
            head += block
        _refuse_binary(head, name)
        pieces = _whole_lines(decode_blocks(itertools.chain([head], blocks), name, encoding))
        yield _as_text(next(pieces), name)
        yield from pieces


def _whole_lines(texts: Iterator[str]) -> Iterator[str]:
    unfinished: list[str] = []
    for text in texts:
        if end := text.rfind("\n") + 1 or text.rfind("\r", 0, -1) + 1:
            yield "".join([*unfinished, text[:end]])
            unfinished.clear()
        unfinished.append(text[end:])
    yield "".join(unfinished)


def _refuse_binary(data: bytes, name: str) -> None:
    if kind := describe(data[:HEAD_SIZE]):
        raise ValueError(f"{name}: is {kind}")


def _as_text(content: str | bytes | bytearray, name: str, encoding: str | None = None) -> str:
    if isinstance(content, bytes | bytearray):
        data = expanded(bytes(content), name)
        _refuse_binary(data, name)
        content = decode_text(data, name, encoding)
    elif not isinstance(content, str):
        raise TypeError(f"content must be str or bytes, got {type(content).__name__}: {content!r:.80}")
    text = content.removeprefix("\ufeff")
    if _FENCE.match(text):
        raise ValueError(f"{name}, line 1: starts with a Markdown code fence: remove the lines of backticks")
    return text
