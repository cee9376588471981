"""File objects for h5py that keep their own position, where an ordinary one shares it with every forked process."""

import contextlib
import functools
import io
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import h5py

_DRIVER_OPTIONS = ("mode", "driver", "backing_store", "block_size", "locking", "swmr")


def without_driver(file_kwds: Mapping[str, Any] | None) -> dict[str, Any]:
    """Drop the options that say how h5py should reach the disk, which it does through us."""
    return {key: value for key, value in (file_kwds or {}).items() if key not in _DRIVER_OPTIONS}


def read_at(descriptor: int, buffer: Any, offset: int) -> int:
    """Fill `buffer`, and return how many bytes the file had for it. On Windows this moves the descriptor."""
    if not hasattr(os, "preadv"):
        with open(descriptor, "rb", closefd=False) as stream:
            stream.seek(offset)
            return stream.readinto(buffer)
    total = count = os.preadv(descriptor, [buffer], offset)
    while count and total < len(buffer):
        count = os.preadv(descriptor, [buffer[total:]], offset + total)
        total += count
    return total


def write_at(descriptor: int, data: Any, offset: int) -> None:
    view = memoryview(data)
    while view:
        if hasattr(os, "pwrite"):
            written = os.pwrite(descriptor, view, offset)
        else:
            os.lseek(descriptor, offset, os.SEEK_SET)
            written = os.write(descriptor, view)
        view, offset = view[written:], offset + written


class Cursor(io.RawIOBase):
    """A view of the first `size` bytes that `read(buffer, offset)` gives."""

    def __init__(self, read: Callable[[Any, int], int], size: int) -> None:
        self._read, self._size, self._position = read, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        count = self._read(memoryview(buffer).cast("B"), self._position)
        self._position += count
        return count


class _WritingCursor(Cursor):
    """It starts with size 0, so HDF5 takes the file for a new one, whatever it holds."""

    def __init__(self, descriptor: int) -> None:
        super().__init__(functools.partial(read_at, descriptor), 0)
        self._descriptor = descriptor
        self.failure: OSError | None = None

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
    cursor = _WritingCursor(descriptor)
    try:
        with h5py.File(cursor, "w", **file_kwds) as file:
            yield file
    finally:
        if cursor.failure is not None:
            raise cursor.failure
