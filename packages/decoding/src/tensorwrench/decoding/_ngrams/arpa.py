"""Read an ARPA file: its header here, and its sections in an `ArpaReader`."""

import bz2
import codecs
import gzip
import io
import json
import lzma
import re
import zlib
from typing import IO, Any

import numpy as np

from .._compiled import compiled_or
from . import twin
from .tables import Tables, entry_size, slots_for

_CHUNK = 1 << 18
_COMPRESSIONS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_COUNT = re.compile(rb"ngram\s+(\d{1,9})\s*=\s*(\d{1,30})")
_FAULTS = {
    "probability": "expected a log10 probability, at most 0 and written like -1.5, got {text}",
    "backoff": "expected a finite back-off, written like -1.5, after the words of a {section}-gram, got {text}",
    "fields": "expected a probability, the words of a {section}-gram and perhaps a back-off, got {text}",
    "word": "the word {text} is not among the 1-grams",
    "more": "the header counts {count} {section}-grams, but here is one more: {text}",
    "fewer": "the header counts {count} {section}-grams, but {listed} come before {text}",
    "heading": "expected {heading}, got {text}",
    "cut": "the file ends after {listed} of {count} {section}-grams, with no \\end\\: it is cut short",
}
_ENCODING_HINT = (
    "name the file's encoding, as in NgramModel.load(path, encoding='cp1252') or, for a command, --encoding cp1252"
)


class _Recoded:
    """Gives a text in UTF-8, which is what an `ArpaReader` takes."""

    def __init__(self, text: IO[str]) -> None:
        self._text = text

    def read(self, size: int) -> bytes:
        return self._text.read(size).encode()

    def readline(self, size: int = -1) -> bytes:
        return self._text.readline(size).encode()


def read_arpa(file: IO[bytes], name: str, encoding: str | None = None) -> Tables:
    """Raises ValueError, with the line, unless `file` is a whole model."""
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    start = file.read(8)
    file.seek(0)
    for magic, expand in _COMPRESSIONS.items():
        if start.startswith(magic):
            try:
                with expand(file) as expanded:
                    return _read_encoded(expanded, name, 4 * size, encoding)
            except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
                raise ValueError(f"{name}: the compressed file is cut short or damaged ({error})") from error
    return _read_encoded(file, name, size, encoding)


def _read_encoded(file: IO[bytes], name: str, likely_size: int, encoding: str | None) -> Tables:
    codec = codecs.lookup(encoding or json.detect_encoding(file.read(4))).name
    file.seek(0)
    if codec in ("utf-8", "utf-8-sig"):
        return _read(file, file, name, likely_size)
    try:
        with io.TextIOWrapper(file, codec, newline="\n") as text:
            return _read(file, _Recoded(text), name, likely_size)
    except UnicodeError as error:
        raise ValueError(f"{name}: is not {codec} text ({error}): {_ENCODING_HINT}") from None


def _read(file: IO[bytes], text: IO[bytes] | _Recoded, name: str, likely_size: int) -> Tables:
    """`text` gives the content of `file` in UTF-8."""
    counts, lines_read = _read_header(text, name)
    least_size = sum(count * (2 * n + 2) for n, count in enumerate(counts, 1))
    if least_size > likely_size:  # Only then is a compressed file worth expanding twice.
        position, size = file.tell(), file.seek(0, io.SEEK_END)
        if least_size > size:
            raise ValueError(
                f"{name}, line {lines_read}: the header counts {sum(counts)} n-grams, which {size} bytes cannot hold: "
                "the file is cut short, or the counts are wrong"
            )
        file.seek(position)
    orders = tuple(
        np.zeros(slots_for(count) * entry_size(n, len(counts)), np.uint8) for n, count in enumerate(counts, 1)
    )
    reader = compiled_or(twin).ArpaReader(orders, counts, lines_read)
    if fault := _read_sections(text, reader, len(counts)):
        kind, found = fault
        n = reader.section
        heading, count = (f"\\{n}-grams:", counts[n - 1]) if n <= len(counts) else ("\\end\\", 0)
        problem = _FAULTS[kind].format(
            text=_quoted(found), section=n, count=count, listed=reader.listed, heading=heading
        )
        raise ValueError(f"{name}, line {reader.line}: {problem}")
    while file.read(_CHUNK):  # A compressed file's checksum comes last.
        pass
    words = reader.words
    _check_entries(name, words, reader.repeated_line)
    return Tables(orders, np.frombuffer(words, np.uint8), reader.has_all_contexts)


def _read_header(file: IO[bytes] | _Recoded, name: str) -> tuple[list[int], int]:
    """Return the counts and the number of lines read, which end with the first heading."""
    lines = enumerate(iter(lambda: file.readline(_CHUNK), b""), 1)
    number = next((n for n, line in lines if line.removeprefix(codecs.BOM_UTF8).strip() == b"\\data\\"), None)
    if number is None:
        raise ValueError(
            f"{name}: has no line \\data\\, so it is no ARPA file with LF or CRLF line ends, nor a saved model"
        )
    counts: list[int] = []
    for number, line in lines:
        match = _COUNT.fullmatch(line.strip())
        if match and int(match[1]) == len(counts) + 1:
            counts.append(int(match[2]))
        elif line.strip() == b"\\1-grams:" and counts and counts[0]:
            return counts, number
        elif line.strip():
            expected = f"'ngram {len(counts) + 1}=COUNT'" + " or \\1-grams:" * bool(counts)
            problem = f"expected {expected}, got {_quoted(line)}" if all(counts[:1]) else "the header counts no 1-grams"
            raise ValueError(f"{name}, line {number}: {problem}")
    raise ValueError(f"{name}, line {number}: the file ends in its header: it is cut short")


def _read_sections(file: IO[bytes] | _Recoded, reader: Any, order: int) -> tuple[str, bytes] | None:
    while reader.section <= order:
        lines = file.read(_CHUNK) + file.readline()
        if not lines:
            return "cut", b""
        if fault := reader.feed(lines if lines.endswith(b"\n") else lines + b"\n"):
            return fault
    return None


def _check_entries(name: str, words: bytes, repeated_line: int) -> None:
    if repeated_line:
        raise ValueError(f"{name}, line {repeated_line}: an n-gram is listed again, with other numbers: keep one")
    try:
        words.decode()
    except UnicodeDecodeError as error:
        word = words[words.rfind(b"\n", 0, error.start) + 1 : words.index(b"\n", error.start)]
        raise ValueError(f"{name}: words such as {_quoted(word)} are not UTF-8: {_ENCODING_HINT}") from None


def _quoted(text: bytes) -> str:
    return f"'{text.strip()[:80].decode(errors='backslashreplace')}'"
