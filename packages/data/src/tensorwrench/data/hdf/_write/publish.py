"""Write a file that has no name until it is whole, so that even a kill leaves nothing behind."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from ....core.atomic import atomic_path

_DESCRIPTORS = "/proc/self/fd"


def open_unnamed(folder: Path) -> IO[bytes] | None:
    """Return a new file in `folder` that can be given a name later, or None if the system has no such files."""
    if hasattr(os, "O_TMPFILE") and os.path.isdir(_DESCRIPTORS):
        with contextlib.suppress(OSError):  # NFS, among others, cannot.
            return open(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666), "r+b", buffering=0)
    return None


@contextlib.contextmanager
def publish(path: Path, unnamed: IO[bytes] | None, *, overwrite: bool) -> Iterator[int]:
    """Yield the descriptor of `unnamed`, or else of a new file, which becomes `path` if the block succeeds."""
    unnamed = unnamed or open_unnamed(path.resolve().parent)
    if unnamed is None:
        with atomic_path(path, overwrite=overwrite) as temporary, open(temporary, "r+b") as stream:
            yield stream.fileno()
        return
    with unnamed:
        descriptor = unnamed.fileno()
        yield descriptor
        os.fsync(descriptor)
        with atomic_path(path, overwrite=overwrite) as temporary:
            os.fchmod(descriptor, temporary.stat().st_mode & 0o777)
            temporary.unlink()
            try:
                # The path is absolute, so src_dir_fd only makes Python call linkat, which can follow the link.
                os.link(f"{_DESCRIPTORS}/{descriptor}", temporary, src_dir_fd=descriptor, follow_symlinks=True)
            except OSError:  # Some sandboxes forbid it.
                with open(temporary, "xb") as copy:
                    shutil.copyfileobj(unnamed, copy)
