"""Write a file that has no name until it is whole, so that even a kill leaves nothing behind."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from ...core.atomic import atomic_path

_DESCRIPTORS = "/proc/self/fd"


@contextlib.contextmanager
def publish(path: Path, *, overwrite: bool) -> Iterator[IO[bytes]]:
    descriptor = _open_unnamed(path.resolve().parent)
    if descriptor is None:
        with atomic_path(path, overwrite=overwrite) as temporary, open(temporary, "w+b") as stream:
            yield stream
        return
    with open(descriptor, "w+b") as stream:
        yield stream
        stream.flush()
        os.fsync(descriptor)
        with atomic_path(path, overwrite=overwrite) as temporary:
            os.fchmod(descriptor, temporary.stat().st_mode & 0o777)
            temporary.unlink()
            # The path is absolute, so src_dir_fd only makes Python call linkat, which can follow the link.
            os.link(f"{_DESCRIPTORS}/{descriptor}", temporary, src_dir_fd=descriptor, follow_symlinks=True)


def _open_unnamed(folder: Path) -> int | None:
    if hasattr(os, "O_TMPFILE") and os.path.isdir(_DESCRIPTORS):
        with contextlib.suppress(OSError):  # NFS, among others, cannot.
            return os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666)
    return None
