"""The file that an estimated model is written to."""

import bz2
import gzip
import lzma
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

from ...core.atomic import atomic_path, atomic_write

_SAVED_FORMS = (".ngrams", ".bin")
# Higher levels take several times as long as the estimate, for a file that is a tenth smaller.
_FORMS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".arpa": nullcontext,
    ".gz": lambda file: gzip.GzipFile("", "wb", 3, file, mtime=0),
    ".bz2": lambda file: bz2.BZ2File(file, "wb"),
    ".xz": lambda file: lzma.LZMAFile(file, "wb", preset=1),  # noqa: SIM115
    **dict.fromkeys(_SAVED_FORMS, nullcontext),
}


def is_saved_form(path: Path) -> bool:
    return path.suffix.lower() in _SAVED_FORMS


@contextmanager
def open_output(path: Path) -> Iterator[IO[bytes]]:
    """Yield a stream that compresses as the extension says. A path that cannot be written fails now."""
    suffix = path.suffix.lower()
    is_compressed_saved_form = _FORMS.get(suffix) is not nullcontext and is_saved_form(Path(path.stem))
    if suffix not in _FORMS or is_compressed_saved_form:
        raise ValueError(
            f"{path}: a model's name must end in .arpa, .arpa.gz, .arpa.bz2 or .arpa.xz, or in .ngrams or .bin for the "
            "saved form"
        )
    with _nameless_until_whole(path) as file, _FORMS[suffix](file) as stream:
        yield stream


@contextmanager
def _nameless_until_whole(path: Path) -> Iterator[IO[bytes]]:
    """A kill would leave `atomic_write`'s temporary file, of gigabytes. Linux frees a file that has no name yet."""
    descriptor = _open_nameless(path)
    if descriptor is None:
        with atomic_write(path) as file:
            yield file
        return
    with open(descriptor, "w+b") as file:
        yield file
        file.flush()
        os.fsync(descriptor)
        with atomic_path(path) as temporary:
            temporary.unlink()
            try:  # With a descriptor given, Python follows the link.
                os.link(f"/proc/self/fd/{descriptor}", temporary, src_dir_fd=descriptor)
            except OSError:
                file.seek(0)
                with temporary.open("xb") as copy:
                    shutil.copyfileobj(file, copy)


def _open_nameless(path: Path) -> int | None:
    """Return None where the system has no such files, and for a path that `atomic_write` must refuse or spool."""
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        return None
    try:
        folder = path.resolve().parent
        folder.mkdir(parents=True, exist_ok=True)
        return os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o600)
    except (AttributeError, OSError):
        return None
