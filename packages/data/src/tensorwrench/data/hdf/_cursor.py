"""File objects for h5py that keep their own position, where an ordinary one shares it with every forked process."""

import contextlib
import io
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import h5py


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
        self.failure: OSError | None = None

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        count = read_at(self._descriptor, memoryview(buffer).cast("B"), self._position)
        self._position += count
        return count

    def write(self, buffer: Any) -> int:
        data = memoryview(buffer).cast("B")
        self._attempt(write_at, data, self._position)
        self._position += len(data)
        self._size = max(self._size, self._position)
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        self._size = self._position if size is None else size
        if self._size > os.fstat(self._descriptor).st_size:  # Never cut what the file held before.
            self._attempt(os.ftruncate, self._size)
        return self._size

    def _attempt(self, change: Callable[..., None], *arguments: Any) -> None:
        """Keep the first error for later: HDF5 goes on calling back after one, and then reports something else."""
        if self.failure is None:
            try:
                change(self._descriptor, *arguments)
            except OSError as error:
                self.failure = error


@contextlib.contextmanager
def create_hdf(descriptor: int, file_kwds: Mapping[str, Any]) -> Iterator[h5py.File]:
    """Yield a new HDF5 file on `descriptor`. A failed write, as on a full disk, is raised once it is closed."""
    cursor = Cursor(descriptor)
    try:
        with h5py.File(cursor, "w", **file_kwds) as file:
            yield file
    finally:
        if cursor.failure is not None:
            raise cursor.failure
