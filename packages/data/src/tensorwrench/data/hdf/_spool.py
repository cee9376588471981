"""Bytes of unknown total size, kept in memory while few and then in a file that has no name."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

_IN_MEMORY = 1 << 18
_BLOCK = 1 << 20
_SEGMENT = 1 << 28


class Spool:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.size = 0
        self._pending = bytearray()
        self._file: IO[bytes] | None = None

    def append(self, data: Any) -> None:
        self.size += len(data)
        if len(self._pending) + len(data) < _IN_MEMORY and len(data) < _IN_MEMORY // 8:
            self._pending += memoryview(data)
        else:
            self._spill(data)

    def _spill(self, data: Any = b"") -> int:
        if self._file is None:
            self._file = tempfile.TemporaryFile(dir=self.folder, buffering=0)  # noqa: SIM115 - see close()
        descriptor = self._file.fileno()
        write_at(descriptor, self._pending, self.size - len(data) - len(self._pending))
        write_at(descriptor, data, self.size - len(data))
        self._pending = bytearray()
        return descriptor

    def read(self, start: int, stop: int) -> bytes:
        if self._file is None:
            return bytes(self._pending[start:stop])
        descriptor = self._spill()
        return b"".join(os.pread(descriptor, min(_SEGMENT, stop - at), at) for at in range(start, stop, _SEGMENT))

    def blocks(self, size: int = _BLOCK) -> Iterator[bytes]:
        return (self.read(start, min(start + size, self.size)) for start in range(0, self.size, size))

    def move_to(self, descriptor: int, offset: int) -> None:
        """Copy everything to `offset`, last segment first, freeing each so that the disk never holds it all twice."""
        for segment in reversed(range(0, self.size, _SEGMENT)):
            for start in range(segment, self.size, _BLOCK):
                write_at(descriptor, self.read(start, min(start + _BLOCK, self.size)), offset + start)
            self.size = segment
            if self._file is not None:
                self._file.truncate(segment)

    def close(self) -> None:
        if self._file is not None:
            self._file.close()


def write_at(descriptor: int, data: Any, offset: int) -> None:
    view = memoryview(data)
    while view:
        written = os.pwrite(descriptor, view, offset)
        view, offset = view[written:], offset + written
