"""Bytes of unknown total size, kept in memory while few and then in a file that has no name."""

import bisect
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from .._positioned import read_at, write_at
from .publish import open_unnamed

_IN_MEMORY = 1 << 18
_BLOCK = 1 << 20
_SEGMENT = 1 << 25
_MAX_FILES = 32


class Scratch:
    """The spools' files. The first spools that need one get their own, and the rest share the last.

    With a `head`, that many bytes are left free at the start of each, so that it can become the packed file itself.
    """

    def __init__(self, folder: Path, head: int) -> None:
        self._folder, self._head = folder, head
        self._files: list[_ScratchFile] = []

    def take(self) -> "_ScratchFile":
        if len(self._files) < _MAX_FILES:
            self._files.append(_ScratchFile(self._folder, self._head, shared=len(self._files) == _MAX_FILES - 1))
        return self._files[-1]

    def close(self) -> None:
        for file in self._files:
            file.stream.close()


class _ScratchFile:
    def __init__(self, folder: Path, head: int, shared: bool) -> None:
        self.shared = shared
        self.adoptable = open_unnamed(folder) if head and not shared else None
        self.stream = self.adoptable or tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        self.end = self._sent = head  # Up to where it is written, and up to where that is on its way to the disk.

    def append(self, data: Any) -> None:
        write_at(self.stream.fileno(), data, self.end)
        self.end += len(data)
        if self.adoptable and self.end - self._sent >= _SEGMENT:
            # On fresh pages this only starts the writing, which the final fsync would otherwise wait for in full.
            os.posix_fadvise(self.stream.fileno(), self._sent, self.end - self._sent, os.POSIX_FADV_DONTNEED)
            self._sent = self.end


class Spool:
    def __init__(self, scratch: Scratch) -> None:
        self.size = 0
        self._scratch, self._pending = scratch, bytearray()
        self._file: _ScratchFile | None = None
        # Piece i holds the bytes from _edges[i] to _edges[i + 1], and lies _shifts[i] further on in the file.
        self._edges, self._shifts = [0], list[int]()

    @property
    def adoptable(self) -> IO[bytes] | None:
        """The file, if it has a head, holds nothing else and can be given a name."""
        return self._file.adoptable if self._file else None

    def append(self, data: Any) -> None:
        self.size += len(data)
        if len(self._pending) + len(data) < _IN_MEMORY and len(data) < _IN_MEMORY // 8:
            self._pending += memoryview(data)
        else:
            self.flush(data)

    def flush(self, data: Any = b"") -> None:
        """Write what is pending, then `data`."""
        file = self._file = self._file or self._scratch.take()
        if [shift := file.end - self._edges[-1]] != self._shifts[-1:]:
            self._shifts.append(shift)
            self._edges.append(self._edges[-1])
        for piece in (self._pending, data):
            file.append(piece)
            self._edges[-1] += len(piece)
        self._pending = bytearray()

    def read(self, start: int, stop: int) -> memoryview:
        if self._file is None:
            return memoryview(self._pending[start:stop])
        if self._pending:
            self.flush()
        result, at = memoryview(bytearray(stop - start)), start
        while at < stop:
            piece = bisect.bisect_right(self._edges, at) - 1
            end = min(stop, self._edges[piece + 1])
            read_at(self._file.stream.fileno(), result[at - start : end - start], at + self._shifts[piece])
            at = end
        return result

    def blocks(self, size: int = _BLOCK) -> Iterator[memoryview]:
        return (self.read(start, min(start + size, self.size)) for start in range(0, self.size, size))

    def move_to(self, descriptor: int, offset: int) -> None:
        """Copy everything to `offset`, last segment first, freeing each so that the disk never holds it all twice."""
        for segment in reversed(range(0, self.size, _SEGMENT)):
            for start in range(segment, self.size, _BLOCK):
                write_at(descriptor, self.read(start, min(start + _BLOCK, self.size)), offset + start)
            self.truncate(segment)

    def truncate(self, size: int) -> None:
        """Give up what follows the first `size` bytes. Nothing may be appended afterwards."""
        self.size = size
        if self._file is not None and not self._file.shared:
            self._file.stream.truncate(self._shifts[0] + size)
