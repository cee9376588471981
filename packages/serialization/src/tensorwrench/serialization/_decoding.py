"""Turn a file into text, whichever way an editor or a spreadsheet encoded it."""

import codecs
import re
import warnings

from ..core.paths import as_path
from ._files import File, as_stream, is_path, name_of
from ._magic import HEAD_SIZE, describe

_MARKS = (  # UTF-32's little-endian mark starts with UTF-16's.
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_FENCE = re.compile(r"```\w*[ \t]*[\r\n]")
# Western text has single accents among ASCII. Runs mean another script, and a valid sequence means damaged UTF-8.
_NOT_WESTERN = re.compile(rb"[\xa1-\xff]{4}|[\xc2-\xc5][\x80-\xbf]|\xe2[\x80-\xbf]{2}|[\x81\x8d\x8f\x90\x9d\x00]")


def read_text(file: File, encoding: str | None = None) -> str:
    """Return the content of `file` without a byte-order mark, and with its line ends as they are."""
    if is_path(file):
        with open(as_path(file), "rb", buffering=0) as stream:
            return as_text(stream.read(), name_of(file), encoding)
    try:
        content = as_stream(file, "read").read()
    except UnicodeDecodeError as error:
        raise ValueError(f"{name_of(file)}: is not {error.encoding} text: pass its path, or open it as 'rb'") from None
    return as_text(content, name_of(file), encoding)


def as_text(content: str | bytes | bytearray, name: str, encoding: str | None = None) -> str:
    if isinstance(content, bytes | bytearray):
        content = _decode(bytes(content), name, encoding)
    elif not isinstance(content, str):
        raise TypeError(f"content must be str or bytes, got {type(content).__name__}: {content!r:.80}")
    text = content.removeprefix("\ufeff")
    if text.startswith("```") and _FENCE.match(text):
        raise ValueError(f"{name}, line 1: starts with a Markdown code fence: remove the lines of backticks")
    return text


def line_at(text: str, position: int) -> int:
    """Return the number, from 1, of the line that holds `position`."""
    return 1 + text.count("\n", 0, position) + text.count("\r", 0, position) - text.count("\r\n", 0, position)


def _decode(data: bytes, name: str, encoding: str | None) -> str:
    if kind := describe(data[:HEAD_SIZE]):
        raise ValueError(f"{name}: is {kind}")
    stated = encoding or next((codec for mark, codec in _MARKS if data.startswith(mark)), None) or _wide_codec(data)
    try:
        return data.decode(stated or "utf-8")
    except UnicodeDecodeError as error:
        before = data[: error.start].decode(stated or "utf-8", "replace")
        problem = (
            f"{name}, line {line_at(before, len(before))}: byte {data[error.start]:#04x} is not {stated or 'utf-8'}"
        )
    if stated or _NOT_WESTERN.search(data):
        raise ValueError(f"{problem}: save the file as UTF-8, or pass its encoding, as in encoding='cp1251'")
    warnings.warn(f"{problem}, so the file is read as Windows-1252: pass encoding= to choose", UnicodeWarning, 5)
    return data.decode("cp1252")


def _wide_codec(data: bytes) -> str | None:
    """Recognise UTF-16 and UTF-32 without a mark, from the zero bytes of ASCII characters."""
    head = data[:HEAD_SIZE]
    if len(head) < 4 or b"\0" not in head or len(data) % 2:
        return None
    if not any(head[2::4] + head[3::4]) and all(head[0::4]) and not len(data) % 4:
        return "utf-32-le"
    if not any(head[0::4] + head[1::4]) and all(head[3::4]):
        return "utf-32-be"
    if b"\r\n" in head:
        return None
    for codec, high in (("utf-16-le", head[1::2]), ("utf-16-be", head[0::2])):
        # Other scripts have few zero bytes, but their line ends are still two bytes wide.
        line_ends = head.decode(codec, "ignore").count("\n")
        wide_lines = line_ends > head.count(b"\n") * 3 // 4 and b"\0\0\0" not in head and len(set(high)) < 8
        if high.count(0) > head.count(0) * 3 // 4 and (wide_lines or high.count(0) > len(high) // 2):
            return codec
    return None
