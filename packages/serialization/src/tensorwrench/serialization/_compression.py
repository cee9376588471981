"""Files compressed with gzip, bzip2 or xz."""

import bz2
import gzip
import io
import lzma
import re
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

# A file may expand this many times, or to this size, whichever is more.
MAX_EXPANSION = 100
ALWAYS_ALLOWED_BYTES = 256 << 20

_CHUNK, _BLOCK = 1 << 14, 1 << 20

# Alone, `.zip` and the like are names that people give to checkpoints.
_AFTER_TEXT = "|".join(rf"(?<=\.{text})" for text in ("csv", "tsv", "json", "jsonl", "yaml", "yml"))
SUFFIX = re.compile(rf"(?i)(?:\.(?:gz|gzip|bz2|xz|zst|zstd|lz4|lzma|br)|(?:{_AFTER_TEXT})\.(?:zip|7z|z|lz|bgz))\Z")
MAGIC = re.compile(
    rb"(?s)(?P<gzip>\x1f\x8b\x08)|(?P<bz2>BZh[1-9](?:1AY&SY|\x17rE8P\x90))|(?P<lzma>\xfd7zXZ\0|\x5d\0\0..\xff{5})"
)

_DECOMPRESSORS: dict[Any, Callable[[], Any]] = {
    "gzip": lambda: zlib.decompressobj(wbits=31),
    "bz2": bz2.BZ2Decompressor,
    "lzma": lzma.LZMADecompressor,
}
_WRITERS: dict[str, Callable[[IO[bytes]], Any]] = {
    # With no name and no date, equal content gives equal files.
    **dict.fromkeys([".gz", ".gzip"], lambda sink: gzip.GzipFile("", "wb", 6, sink, mtime=0)),
    ".bz2": lambda sink: bz2.BZ2File(sink, "wb"),
    ".xz": lambda sink: lzma.LZMAFile(sink, "wb"),  # noqa: SIM115
}


def expanded(content: bytes, name: str) -> bytes:
    """Return `content`, decompressed if its first bytes say that it is compressed."""
    if not (kind := MAGIC.match(content)):
        return content
    result, limit = io.BytesIO(), _limit(len(content))
    for block in expanded_blocks(io.BytesIO(content), name):
        result.write(block)
        if result.tell() > limit:
            advice = f"if you trust it, pass {kind.lastgroup}.open(path) to the format's own load function"
            raise ValueError(f"{name}: expands past the limit of {limit:,} bytes: {advice}")
    return result.getvalue()


def expanded_blocks(source: IO[bytes], name: str) -> Iterator[bytes]:
    """Yield what `expanded` returns, a megabyte at most at a time, and with no limit."""
    chunk = source.read(_CHUNK)
    if not (kind := MAGIC.match(chunk)):
        yield chunk
        yield from iter(lambda: source.read(_BLOCK), b"")
        return
    # `bz2.open` and `lzma.open` take a damaged stream after the first for the end of the file.
    decompressor = _DECOMPRESSORS[kind.lastgroup]()
    while chunk := chunk or source.read(_CHUNK):
        if decompressor.eof:
            if not (chunk := chunk.lstrip(b"\0")):
                continue
            decompressor = _DECOMPRESSORS[kind.lastgroup]()
        try:
            while block := decompressor.decompress(chunk, _BLOCK):
                yield block
                if decompressor.eof:
                    break
                chunk = getattr(decompressor, "unconsumed_tail", b"")  # The others keep it themselves.
        except (OSError, zlib.error, lzma.LZMAError) as error:
            raise ValueError(f"{name}: the compressed file is damaged ({error})") from None
        chunk = decompressor.unused_data
    if not decompressor.eof:
        raise ValueError(f"{name}: the compressed file is cut short")


@contextmanager
def compressing(sink: IO[bytes], name: str) -> Iterator[IO[bytes]]:
    """Yield a stream that writes to `sink`, compressed if `name` ends as a compressed file's does."""
    if not (suffix := SUFFIX.search(name)):
        yield sink
        return
    if suffix[0].lower() not in _WRITERS:
        raise ValueError(f"{name}: {suffix[0]} cannot be written: use .gz, .bz2 or .xz")
    with _WRITERS[suffix[0].lower()](sink) as stream:
        yield stream
        size = stream.tell()
    if size > ALWAYS_ALLOWED_BYTES and sink.seekable() and size > _limit(sink.tell()):
        message = f"{name}: expands over {MAX_EXPANSION} times, so it loads only through a file that you decompress"
        warnings.warn(message, stacklevel=2)


def _limit(compressed_size: int) -> int:
    return max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * compressed_size)
