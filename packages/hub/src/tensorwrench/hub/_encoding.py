"""Undo a Content-Encoding that the server applied although we asked for none."""

import gzip
import shutil
import zlib
from pathlib import Path
from typing import BinaryIO

from ._errors import DownloadError, IntegrityError

_CHUNK = 1 << 20
_GZIP = ("gzip", "x-gzip")


def is_label(encoded: Path, encoding: str, name: str) -> bool:
    """Tell whether the header only describes a file that is a gzip archive itself, as Apache's does for `.tar.gz`."""
    if encoding not in _GZIP or not name.lower().endswith((".gz", ".tgz")):
        return False
    try:
        with gzip.open(encoded) as file:
            return file.read(2) != b"\x1f\x8b"
    except (EOFError, zlib.error, gzip.BadGzipFile):
        return False


def decode(encoded: Path, encoding: str, decoded: Path) -> None:
    """Write the content of `encoded` to `decoded`, a chunk at a time."""
    if encoding not in (*_GZIP, "deflate"):
        raise DownloadError(f"the server sent Content-Encoding {encoding!r}; only gzip and deflate can be decoded")
    decoded.unlink(missing_ok=True)
    try:
        with encoded.open("rb") as source, decoded.open("xb") as sink:
            if not source.peek(1):
                raise EOFError("the stream is empty")
            if encoding == "deflate":
                _inflate(source, sink)
            else:
                shutil.copyfileobj(gzip.GzipFile(fileobj=source), sink, _CHUNK)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise IntegrityError(f"its {encoding} encoding is cut or damaged ({error})") from error


def _inflate(source: BinaryIO, sink: BinaryIO) -> None:
    head = source.read(2)
    source.seek(0)
    wrapped = len(head) == 2 and head[0] & 0x0F == 8 and int.from_bytes(head) % 31 == 0  # Some servers omit the header.
    inflater = zlib.decompressobj(zlib.MAX_WBITS if wrapped else -zlib.MAX_WBITS)
    while not inflater.eof:
        data = inflater.unconsumed_tail or source.read(_CHUNK)
        if not sink.write(inflater.decompress(data, _CHUNK)) and not data and not inflater.eof:
            raise EOFError("the stream ends early")
