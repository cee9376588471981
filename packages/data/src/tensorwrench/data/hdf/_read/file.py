"""An HDF5 file that is read by position: safe across threads and forks, and never memory-mapped.

h5py reads by the same route as the direct reads do, so both see one file whatever happens to its path.
"""

import contextlib
import functools
import io
import os
import sys
import weakref
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from .._positioned import Cursor, read_at, without_driver

if sys.platform != "win32":
    import fcntl

_HOLDING: "weakref.WeakSet[Source]" = weakref.WeakSet()


class HDFFileError(OSError, ValueError):
    """An HDF5 file is cut short, damaged, in a newer format, or was changed while in use."""


class Source:
    """The bytes of one file. It holds a descriptor if the process can spare one, or else opens one for each read."""

    def __init__(self, path: Path, stream: io.FileIO) -> None:
        self.path = path
        self._held: io.FileIO | None = stream
        status = os.fstat(stream.fileno())
        self.stamp, self._inode = (status.st_size, status.st_mtime_ns), status.st_ino
        self._finalizer = weakref.finalize(self, stream.close)

    def hold_or_release(self) -> None:
        # Without reads by position, threads and forks would move each other's place in a shared descriptor.
        if hasattr(os, "preadv") and len(_HOLDING) < os.sysconf("SC_OPEN_MAX") // 4:
            _HOLDING.add(self)
        else:
            self.release()

    def release(self) -> None:
        self._held = None
        self._finalizer()
        _HOLDING.discard(self)

    def read_into(self, buffer: Any, offset: int) -> int:
        if self._held is not None:
            return read_at(self._held.fileno(), buffer, offset)
        with io.FileIO(self.path) as stream:
            if os.fstat(stream.fileno()).st_ino != self._inode:
                raise HDFFileError(f"{str(self.path)!r} was replaced since this dataset was opened")
            return read_at(stream.fileno(), buffer, offset)

    def is_unchanged(self) -> bool:
        status = os.stat(self.path if self._held is None else self._held.fileno())
        return (status.st_size, status.st_mtime_ns) == self.stamp


class File:
    def __init__(self, path: Path, file_kwds: Mapping[str, Any]) -> None:
        self.path, self._file_kwds = path, without_driver(file_kwds)
        try:
            stream = io.FileIO(path)
        except IsADirectoryError:
            raise IsADirectoryError(f"{str(path)!r} is a folder; pass an HDF5 file or a list of them") from None
        self._source = Source(path, stream)
        self.stamp = self._source.stamp  # A writer that comes after the next line changes it.
        _refuse_if_locked(path, stream, file_kwds.get("locking"))
        # h5py's objects, by name. Dropping them closes the file, where `close` would visit those of every other shard.
        self._nodes: dict[str, Any] = {}
        weakref.finalize(self, self._nodes.clear)  # HDF5 must not call back into Python after that has shut down.

    @property
    def h5(self) -> h5py.File:
        if "/" not in self._nodes:
            cursor = io.BufferedReader(Cursor(self._source.read_into, self.stamp[0]))
            self._nodes["/"] = h5py.File(cursor, "r", **self._file_kwds)
        return self._nodes["/"]

    def finish_opening(self) -> None:
        self._nodes.clear()  # HDF5's caches would add up over many shards, and most reads do without it.
        self._source.hold_or_release()

    def close(self) -> None:
        self._nodes.clear()
        self._source.release()

    def attribute(self, name: str, default: Any = None) -> Any:
        """Return a root attribute that holds one integer or one text, in a third of the time that h5py takes."""
        if not h5py.h5a.exists(self.h5.id, name.encode()):
            return default
        attribute = h5py.h5a.open(self.h5.id, name.encode())
        stored = attribute.get_type()
        is_text = isinstance(stored, h5py.h5t.TypeStringID)
        value = np.empty((), stored.dtype if is_text else np.int64)
        if attribute.get_space().get_simple_extent_npoints() != 1:
            raise self.error(f"its attribute {name!r} is not a single value")
        attribute.read(value)
        return value.item().decode() if is_text else value.item()

    def error(self, problem: object) -> HDFFileError:
        cause = "is damaged or cut short" if self._source.is_unchanged() else "was changed while open"
        return HDFFileError(f"{str(self.path)!r} {cause}: {problem}")

    def check_unchanged(self) -> None:
        if not self._source.is_unchanged():
            raise self.error("open it again")

    def read_slice(self, name: str, where: Any) -> np.ndarray:
        with self.blame():
            if name not in self._nodes:
                self._nodes[name] = self.h5[name]
            block = self._nodes[name][where]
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
        if self._source.read_into(buffer, offset) < size:
            raise self.error(f"it ends before byte {offset + size}")
        self.check_unchanged()
        return buffer


def _refuse_if_locked(path: Path, stream: io.FileIO, locking: object) -> None:
    """Try the lock that HDF5's own readers take, under the same settings. Windows enforces a writer's lock itself."""
    from_environment = {"FALSE": False, "0": False, "TRUE": True, "1": True, "BEST_EFFORT": True}
    wanted = from_environment.get(os.environ.get("HDF5_USE_FILE_LOCKING", ""), locking not in (False, "false"))
    if sys.platform != "win32" and wanted:
        try:
            fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
            fcntl.flock(stream, fcntl.LOCK_UN)
        except BlockingIOError:
            raise HDFFileError(
                f"{str(path)!r} is locked, since it is open for writing; close it there first, or pass "
                "file_kwds={'locking': False} to read it unfinished"
            ) from None
        except OSError:  # Some network file systems have no locks.
            pass


def direct_offset(dataset: h5py.h5d.DatasetID, dtype: np.dtype, count: int) -> int | None:
    """Return where the values start, if the file holds `count` of them just as numpy would."""
    if dtype.kind not in "biufcS" or not count or dataset.get_storage_size() != count * dtype.itemsize:
        return None
    return dataset.get_offset() if dataset.get_type().equal(_hdf_type(dtype, str(dtype.metadata))) else None


@functools.lru_cache(maxsize=64)
def _hdf_type(dtype: np.dtype, metadata: str) -> h5py.h5t.TypeID:
    """h5py keeps an encoding or an enum in the metadata, which comparing dtypes ignores."""
    return h5py.h5t.py_create(dtype, logical=True)
