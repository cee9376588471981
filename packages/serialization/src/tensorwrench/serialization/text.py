"""Plain text files, which the other text formats build on."""

import re

from ..core._text import decode_text
from ..core.paths import as_path
from ._compression import expanded
from ._files import File, as_stream, is_path, name_of
from ._magic import HEAD_SIZE, describe

_FENCE = re.compile(r"```\w*[ \t]*[\r\n]")


def load_text(file: File, /, *, encoding: str | None = None) -> str:
    """Return the text of `file`, decompressed, without a byte-order mark, and with its line ends as they are.

    Raises:
        ValueError: if the file is not Unicode and `encoding` is not given, or is a well-known binary format.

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


def _as_text(content: str | bytes | bytearray, name: str, encoding: str | None = None) -> str:
    if isinstance(content, bytes | bytearray):
        data = expanded(bytes(content), name)
        if kind := describe(data[:HEAD_SIZE]):
            raise ValueError(f"{name}: is {kind}")
        content = decode_text(data, name, encoding)
    elif not isinstance(content, str):
        raise TypeError(f"content must be str or bytes, got {type(content).__name__}: {content!r:.80}")
    text = content.removeprefix("\ufeff")
    if _FENCE.match(text):
        raise ValueError(f"{name}, line 1: starts with a Markdown code fence: remove the lines of backticks")
    return text
