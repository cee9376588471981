"""Write a file so that readers see the old content or the new, never a part."""

import errno
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from .paths import PathLike, as_path

_NO_HARD_LINKS = {errno.EPERM, errno.EACCES, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL, errno.EXDEV}
_NO_FSYNC = {errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP}
_MAX_SYMLINKS = 40


def atomic_path(path: PathLike, *, overwrite: bool = True, make_parents: bool = True) -> AbstractContextManager[Path]:
    """Yield the path of an empty file beside `path`, which replaces `path` if the block succeeds.

    The temporary name keeps the extension, for writers that choose a format from it. On error the file is removed and
    `path` is untouched. A symbolic link is written through, and an existing file keeps its permissions. A pipe or a
    device, such as `/dev/stdout`, receives the content at the end of the block.

    Raises:
        FileExistsError: if `overwrite` is false and `path` exists, or appears while the block runs.

    >>> with atomic_path("notes/a.txt") as temporary:
    ...     _ = temporary.write_text("done")
    >>> Path("notes/a.txt").read_text()
    'done'
    """
    target = as_path(path)
    return _staged(target, target.suffix, overwrite, make_parents)


@contextmanager
def atomic_write(
    path: PathLike, mode: str = "wb", *, overwrite: bool = True, make_parents: bool = True, **open_kwargs: Any
) -> Iterator[IO[Any]]:
    """Yield an open file that replaces `path` if the block succeeds, as `atomic_path` describes.

    Text is UTF-8 unless `encoding` is given.

    >>> with atomic_write("a.txt", "w") as file:
    ...     print("done", file=file)
    >>> Path("a.txt").read_text().strip()
    'done'
    """
    if "w" not in mode:
        raise ValueError(f"mode must replace the whole file, as 'w' and 'wb' do, got {mode!r}")
    if "b" not in mode and open_kwargs.get("encoding") is None:
        open_kwargs["encoding"] = "utf-8"
    with _staged(as_path(path), "", overwrite, make_parents) as temporary, open(temporary, mode, **open_kwargs) as file:
        yield file


@contextmanager
def _staged(target: Path, suffix: str, overwrite: bool, make_parents: bool) -> Iterator[Path]:
    try:
        old = target.stat()
    except FileNotFoundError:
        old = None
    if old is not None:
        if stat.S_ISDIR(old.st_mode):
            raise _error(errno.EISDIR, target)
        if not overwrite:
            raise _exists(target)
        descriptor = _own_descriptor(target)
        if descriptor is not None or not stat.S_ISREG(old.st_mode):
            with _spooled(target, descriptor) as temporary:
                yield temporary
            return
        if not os.access(target, os.W_OK):  # A rename would ignore that the file is read-only.
            raise _error(errno.EACCES, target)

    real = Path(os.path.realpath(target))
    if make_parents:
        real.parent.mkdir(parents=True, exist_ok=True)
    temporary = real.with_name(f".{_truncate(real.name, 64)}.{os.urandom(6).hex()}.tmp{_truncate(suffix, 24)}")
    try:
        # The content of a private file is never readable by others, not even while it is written.
        temporary.touch(0o666 if old is None else 0o600, exist_ok=False)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from None
    try:
        permissions = old or temporary.stat()
        yield temporary
        sync_file(temporary)
        _copy_permissions(temporary, permissions)
        if overwrite:
            os.replace(temporary, real)
        else:
            _publish_new(temporary, real)
    finally:
        temporary.unlink(missing_ok=True)
    sync_folder(real.parent)


@contextmanager
def _spooled(target: Path, descriptor: int | None) -> Iterator[Path]:
    """Stage the content for a target that cannot be renamed over, and that may not be able to seek."""
    with tempfile.TemporaryDirectory() as folder:
        temporary = Path(folder, target.name)
        temporary.touch()
        yield temporary
        # Reopening a redirected standard output by name would truncate it.
        with temporary.open("rb") as source, open(target if descriptor is None else os.dup(descriptor), "wb") as sink:
            shutil.copyfileobj(source, sink)


def _own_descriptor(path: Path) -> int | None:
    """Return the descriptor of this process that `path` stands for, as `/dev/stdout` stands for 1."""
    for _ in range(_MAX_SYMLINKS):
        located = f"{os.path.realpath(path.parent)}/{path.name}"
        if match := re.fullmatch(rf"(?:/dev|/proc/{os.getpid()})/fd/(\d+)", located):
            return int(match[1])
        if not path.is_symlink():
            break
        path = path.parent / os.readlink(path)
    return None


def _copy_permissions(temporary: Path, source: os.stat_result) -> None:
    """Give the file the owner and mode of `source`, even if the writer deleted and recreated it."""
    current = temporary.stat()
    # Only root may give a file away, and some file systems have neither owners nor modes.
    if current.st_gid != source.st_gid:
        with suppress(OSError):
            os.chown(temporary, -1, source.st_gid)
    with suppress(OSError):
        temporary.chmod(stat.S_IMODE(source.st_mode))
    if current.st_uid != source.st_uid:
        with suppress(OSError):
            os.chown(temporary, source.st_uid, -1)


def _publish_new(temporary: Path, target: Path) -> None:
    """Give `temporary` the name `target`, unless another writer took that name first."""
    try:
        try:
            os.link(temporary, target)
            return
        except OSError as error:
            if error.errno not in _NO_HARD_LINKS:
                raise
        target.touch(exist_ok=False)  # Claims the name. Readers may briefly see an empty file.
    except FileExistsError:
        raise _exists(target) from None
    try:
        os.replace(temporary, target)
    except OSError:
        target.unlink()
        raise


def sync_file(path: Path) -> None:
    """Flush the content of a file to its disk."""
    if not os.access(path, os.W_OK):  # A umask or the writer left it read-only.
        path.chmod(path.stat().st_mode | stat.S_IWUSR)
    _sync(path, os.O_WRONLY)  # Windows syncs only what is open for writing.


def sync_folder(path: Path) -> None:
    """Flush the entries of a folder to its disk, so that a rename in it survives a crash."""
    with suppress(PermissionError):  # Windows opens no folder, and elsewhere one may be writable but not readable.
        _sync(path, os.O_RDONLY)


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in _NO_FSYNC:
            raise
    finally:
        os.close(descriptor)


def _truncate(name: str, size: int) -> str:
    """Cut `name` to `size` bytes, since file systems limit names in bytes."""
    return os.fsencode(name)[:size].decode(errors="ignore")


def _error(code: int, path: Path) -> OSError:
    return OSError(code, os.strerror(code), str(path))


def _exists(path: Path) -> FileExistsError:
    return FileExistsError(errno.EEXIST, "File exists, and overwrite is False", str(path))
