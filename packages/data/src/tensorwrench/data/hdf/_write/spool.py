"""Bytes of unknown total size, kept in memory while few and then in a file that has no name."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from .._cursor import write_at
from .publish import open_unnamed

_IN_MEMORY = 1 << 18
_BLOCK = 1 << 20
_SEGMENT = 1 << 25


class Spool:
    """With a `head`, that many bytes are left free at the start, so that the file can become the packed file itself."""

    def __init__(self, folder: Path, head: int = 0) -> None:
        self.folder, self.head = folder, head
        self.size = 0
        self.adoptable: IO[bytes] | None = None  # The file, if it has a head and can be given a name.
        self._pending = bytearray()
        self._file: IO[bytes] | None = None
        self._written = self._sent = 0  # How much is in the file, and how much of that is on its way to the disk.

    def append(self, data: Any) -> None:
        self.size += len(data)
        if len(self._pending) + len(data) < _IN_MEMORY and len(data) < _IN_MEMORY // 8:
            self._pending += memoryview(data)
        else:
            self.flush(data)

    def flush(self, data: Any = b"") -> int:
        """Write what is pending, then `data`, and return the file's descriptor."""
        if self._file is None:
            self.adoptable = open_unnamed(self.folder) if self.head else None
            self._file = self.adoptable or tempfile.TemporaryFile(dir=self.folder, buffering=0)  # noqa: SIM115
        descriptor = self._file.fileno()
        for piece in (self._pending, data):
            write_at(descriptor, piece, self.head + self._written)
            self._written += len(piece)
        self._pending = bytearray()
        if self.adoptable and self._written - self._sent >= _SEGMENT:
            # On fresh pages this only starts the writing, which the final fsync would otherwise wait for in full.
            os.posix_fadvise(descriptor, self.head + self._sent, self._written - self._sent, os.POSIX_FADV_DONTNEED)
            self._sent = self._written
        return descriptor

    def read(self, start: int, stop: int) -> bytes:
        if self._file is None:
            return bytes(self._pending[start:stop])
        descriptor = self.flush()
        pieces = range(start, stop, _SEGMENT)
        return b"".join(os.pread(descriptor, min(_SEGMENT, stop - at), self.head + at) for at in pieces)

    def blocks(self, size: int = _BLOCK) -> Iterator[bytes]:
        return (self.read(start, min(start + size, self.size)) for start in range(0, self.size, size))

    def move_to(self, descriptor: int, offset: int) -> None:
        """Copy everything to `offset`, last segment first, freeing each so that the disk never holds it all twice."""
        for segment in reversed(range(0, self.size, _SEGMENT)):
            for start in range(segment, self.size, _BLOCK):
                write_at(descriptor, self.read(start, min(start + _BLOCK, self.size)), offset + start)
            self.size = segment
            if self._file is not None:
                self._file.truncate(self.head + segment)

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
