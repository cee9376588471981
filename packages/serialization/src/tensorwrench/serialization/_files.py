"""Treat paths and open files alike."""

import codecs
import io
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import IO, Any, TypeAlias, TypeGuard

from ..core.atomic import atomic_write
from ..core.paths import PathLike, as_path
from ._compression import MAGIC, SUFFIX, compressing, expanded

File: TypeAlias = PathLike | IO[Any] | io.IOBase

_WRITE_BUFFER = 1 << 17


def is_path(file: object) -> TypeGuard[PathLike]:
    return isinstance(file, str | os.PathLike)


def name_of(file: object) -> str:
    """Return what error messages call `file`."""
    name = file if is_path(file) else getattr(file, "name", None)
    return os.fsdecode(name) if is_path(name) and name else f"<{type(file).__name__}>"


def suffix_of(file: object) -> str:
    """Return the lower-case extension of a path or a named file, with its dot. `.tsv.gz` gives `.tsv`."""
    return PurePath(SUFFIX.sub("", name_of(file))).suffix.lower()


def as_stream(file: object, method: str) -> Any:
    if not hasattr(file, method):
        raise TypeError(f"expected a path or a file with a {method} method, got {type(file).__name__}: {file!r:.80}")
    return file


def _is_text(stream: object) -> bool:
    # Wrappers such as NamedTemporaryFile are no TextIOBase, but pass the attribute on.
    return isinstance(stream, io.TextIOBase) or isinstance(getattr(stream, "encoding", None), str)


def _as_binary_stream(file: object, method: str) -> Any:
    if _is_text(as_stream(file, method)):
        raise TypeError(f"{name_of(file)} is open as text, but this format is binary: use mode '{method[0]}b'")
    return file


def can_seek(stream: Any) -> bool:
    return hasattr(stream, "seekable") and stream.seekable()


@contextmanager
def open_binary(file: File) -> Iterator[IO[bytes]]:
    """Yield `file` as a binary stream that can seek. A stream of the caller's stays open."""
    if is_path(file):
        with open(as_path(file), "rb") as stream:
            yield stream if stream.seekable() else io.BytesIO(stream.read())
    else:
        given = _as_binary_stream(file, "read")
        yield given if can_seek(given) else io.BytesIO(given.read())


@contextmanager
def open_expanded(file: File) -> Iterator[IO[bytes]]:
    """Open a path or a stream for reading bytes. A file compressed with gzip, bzip2 or xz is expanded in memory."""
    with open_binary(file) as stream:
        yield io.BytesIO(expanded(stream.read(), name_of(file))) if MAGIC.match(peek(stream, 10)) else stream


def peek(stream: IO[bytes], size: int) -> bytes:
    start = stream.tell()
    head = stream.read(size)
    stream.seek(start)
    return head


def _compressed_name(file: File) -> str:
    """Return the name of `file` if we are to compress it. A stream such as `gzip.open` gives does that itself."""
    is_plain = is_path(file) or isinstance(getattr(file, "raw", file), io.FileIO)
    return name_of(file) if is_plain and SUFFIX.search(name_of(file)) else ""


@contextmanager
def _open_target(file: File, overwrite: bool, make_parents: bool) -> Iterator[IO[bytes]]:
    if is_path(file):
        with atomic_write(file, overwrite=overwrite, make_parents=make_parents, buffering=_WRITE_BUFFER) as stream:
            yield stream
    elif isinstance(file, io.RawIOBase):  # Its write method may take only a part of what it is given.
        buffered = io.BufferedWriter(file)
        try:
            yield buffered
        finally:
            buffered.detach()
    else:
        yield _as_binary_stream(file, "write")


def _need_a_destination(file: File | None, return_content: bool) -> None:
    if file is None and not return_content:
        raise ValueError("return_content=False needs a path or a file to write to, got None")


def write_binary(
    encode: Callable[[IO[bytes]], object],
    file: File | None,
    *,
    overwrite: bool,
    make_parents: bool,
    return_content: bool,
) -> Any:
    """Send what `encode` writes to `file`, if there is one, and return it if asked to."""
    _need_a_destination(file, return_content)
    buffer = io.BytesIO()
    if file is None:
        encode(buffer)
        return buffer.getvalue()
    with _open_target(file, overwrite, make_parents) as sink, compressing(sink, _compressed_name(file)) as stream:
        if stream is sink and not return_content:  # Some encoders seek, which a compressor cannot.
            encode(stream)
            return None
        encode(buffer)
        content = buffer.getvalue()
        stream.write(content)
        return content if return_content else None


def write_text(
    pieces: Iterable[str],
    file: File | None,
    *,
    overwrite: bool,
    make_parents: bool,
    return_content: bool,
    encoding: str = "utf-8",
    errors: str = "strict",
) -> Any:
    """Send `pieces` to `file`, if there is one, and return them joined if asked to."""
    _need_a_destination(file, return_content)
    content = None
    if return_content:
        content = "".join(pieces)
        pieces = [content]
    if file is None:
        return content
    if not is_path(file) and _is_text(file):
        for piece in pieces:
            as_stream(file, "write").write(piece)
        return content
    encoder = codecs.getincrementalencoder(encoding)(errors)
    with _open_target(file, overwrite, make_parents) as sink, compressing(sink, _compressed_name(file)) as stream:
        for piece in pieces:
            stream.write(encoder.encode(piece))
        stream.write(encoder.encode("", final=True))
    return content
