"""Turn a file into text, whichever way an editor or a spreadsheet encoded it."""

import math
import re
import warnings

import charset_normalizer

from ..core.paths import as_path
from ._compression import expanded
from ._files import File, as_stream, is_path, name_of
from ._magic import HEAD_SIZE, describe

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
# Without a mark, these need a zero byte in the file: any two letters could pass for a Chinese character.
_UNMARKED = ["utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]
_FENCE = re.compile(r"```\w*[ \t]*[\r\n]")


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
        content = _decode(expanded(bytes(content), name), name, encoding)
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
    if encoding:
        try:
            return data.decode(encoding)
        except UnicodeDecodeError as error:
            before = data[: error.start].decode(encoding, "replace")
            where = f"{name}, line {line_at(before, len(before))}"
            raise ValueError(f"{where}: byte {data[error.start]:#04x} is not {encoding}: check encoding=") from None
    candidates = _ENCODINGS + _UNMARKED * (b"\0" in data[:HEAD_SIZE])
    readings = charset_normalizer.from_bytes(  # No text is too odd: phonemes and symbols are data too.
        data, steps=1, threshold=math.inf, cp_isolation=candidates, preemptive_behaviour=False
    )
    # They come best first, but the library's best may take short UTF-8, such as "£5", for another encoding.
    best = min(readings, key=lambda reading: (reading.encoding == "cp1252", "\n" not in str(reading)), default=None)
    if best is None:
        raise ValueError(f"{name}: is not Unicode: save it as UTF-8, or pass its encoding, as in encoding='cp1251'")
    if best.encoding == "cp1252":
        message = f"{name}: is not Unicode, so it is read as Windows-1252: pass encoding= to choose"
        warnings.warn(message, UnicodeWarning, stacklevel=5)
    return str(best)
