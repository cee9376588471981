"""File objects for h5py that keep their own position, where an ordinary one shares it with every forked process."""

import io
import os
from typing import Any


def read_at(descriptor: int, buffer: Any, offset: int) -> int:
    """Fill `buffer`, and return how many bytes the file had for it."""
    total = count = os.preadv(descriptor, [buffer], offset)
    while count and total < len(buffer):
        count = os.preadv(descriptor, [buffer[total:]], offset + total)
        total += count
    return total


def write_at(descriptor: int, data: Any, offset: int) -> None:
    view = memoryview(data)
    while view:
        written = os.pwrite(descriptor, view, offset)
        view, offset = view[written:], offset + written


class Cursor(io.RawIOBase):
    """A view of the first `size` bytes of a file. With size 0, HDF5 takes it for a new file, whatever it holds."""

    def __init__(self, descriptor: int, size: int = 0) -> None:
        self._descriptor, self._size, self._position = descriptor, size, 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        count = read_at(self._descriptor, memoryview(buffer).cast("B"), self._position)
        self._position += count
        return count

    def write(self, buffer: Any) -> int:
        data = memoryview(buffer).cast("B")
        write_at(self._descriptor, data, self._position)
        self._position += len(data)
        self._size = max(self._size, self._position)
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        self._size = self._position if size is None else size
        if self._size > os.fstat(self._descriptor).st_size:  # Never cut what the file held before.
            os.ftruncate(self._descriptor, self._size)
        return self._size
