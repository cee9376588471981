"""An open HDF5 file that is read by position: safe across threads and forks, and never memory-mapped.

h5py reads through the same descriptor as the direct reads do, so both see one file whatever happens to its path.
"""

import contextlib
import os
import weakref
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from .._cursor import Cursor, read_at

_DRIVER_OPTIONS = ("mode", "driver", "backing_store", "block_size", "locking", "swmr")


class HDFFileError(OSError, ValueError):
    """An HDF5 file is cut short, damaged, in a newer format, or was changed while in use."""


def without_driver(file_kwds: Mapping[str, Any] | None) -> dict[str, Any]:
    """Drop the options that say how h5py should reach the disk, which it does through us."""
    return {key: value for key, value in (file_kwds or {}).items() if key not in _DRIVER_OPTIONS}


class File:
    def __init__(self, path: Path, file_kwds: Mapping[str, Any]) -> None:
        self.path = path
        if path.is_dir():
            raise IsADirectoryError(f"{str(path)!r} is a folder; pass an HDF5 file or a list of them")
        self._descriptor = os.open(path, os.O_RDONLY)
        self._resources = contextlib.ExitStack()
        self._resources.callback(os.close, self._descriptor)
        self._finalizer = weakref.finalize(self, self._resources.close)
        self.stamp = self._stamp()
        try:
            with self.blame():
                self.h5 = h5py.File(Cursor(self._descriptor, self.stamp[0]), "r", **without_driver(file_kwds))
        except BaseException:
            self.close()
            raise
        self._resources.callback(self.h5.close)

    def close(self) -> None:
        self._descriptor = -1  # The number may soon belong to another file.
        self._finalizer()

    def _stamp(self) -> tuple[int, int]:
        status = os.fstat(self._descriptor)
        return status.st_size, status.st_mtime_ns

    def error(self, problem: object) -> HDFFileError:
        cause = "is damaged or cut short" if self._stamp() == self.stamp else "was changed while open"
        return HDFFileError(f"{str(self.path)!r} {cause}: {problem}")

    def check_unchanged(self) -> None:
        if self._stamp() != self.stamp:
            raise self.error("open it again")

    def read_slice(self, dataset: h5py.Dataset, where: Any) -> np.ndarray:
        with self.blame():
            block = dataset[where]
        self.check_unchanged()
        return block

    @contextlib.contextmanager
    def blame(self) -> Iterator[None]:
        """Turn whatever h5py or a parser makes of bad bytes into an error that names the file."""
        try:
            yield
        except HDFFileError:
            raise
        except (OSError, LookupError, ValueError, TypeError, RuntimeError, OverflowError, AttributeError) as error:
            raise self.error(error) from error

    def read(self, offset: int, size: int) -> np.ndarray:
        buffer = np.empty(size, np.uint8)
        if read_at(self._descriptor, buffer, offset) < size:
            raise self.error(f"it ends before byte {offset + size}")
        self.check_unchanged()
        return buffer


def direct_offset(dataset: h5py.Dataset) -> int | None:
    """Return where the values start, if the file holds them just as numpy would."""
    dtype = dataset.dtype
    if dtype.kind not in "biufcS" or not dataset.size or dataset.id.get_storage_size() != dataset.nbytes:
        return None
    return dataset.id.get_offset() if dataset.id.get_type() == h5py.h5t.py_create(dtype, logical=True) else None
