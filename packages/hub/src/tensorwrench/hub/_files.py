"""Name a download, and keep the hidden files beside it: its lock, its notes and its receipt."""

import hashlib
import json
import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from email.message import Message
from email.utils import collapse_rfc2231_value
from pathlib import Path, PureWindowsPath
from types import UnionType
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import filelock

from ..core.atomic import atomic_write

_NOTE_VERSION = 1
_MAX_NAME_BYTES = 255

_log = logging.getLogger(__name__)


def is_relative_name(fname: str) -> bool:
    """Tell whether `fname` names a file below a folder, by the rules of both POSIX and Windows."""
    path = PureWindowsPath(fname)
    return bool(path.name) and not path.anchor and ".." not in path.parts and "\0" not in fname


def last_segment(path: str) -> str | None:
    """Return the end of `path`, if it can name a file in a folder."""
    name = "".join(filter(str.isprintable, re.split(r"[/\\]", path)[-1])).strip()
    name = name[len(PureWindowsPath(name).drive) :]
    return name if is_relative_name(name) and len(os.fsencode(name)) <= _MAX_NAME_BYTES else None


def name_from_url(url: str) -> str | None:
    return last_segment(urlsplit(url).path)  # Still percent-encoded, as in torch.


def name_from_header(disposition: str) -> str | None:
    """Return the file name in a Content-Disposition header, without any folder or leading dot."""
    with suppress(UnicodeError):  # Headers are read as Latin-1, but many servers write UTF-8.
        disposition = disposition.encode("latin-1").decode()
    message = Message()
    message["Content-Disposition"] = disposition
    try:
        values = [value for key, value in message.get_params([], "Content-Disposition") if key.lower() == "filename"]
        # A tuple comes from `filename*=`, which wins.
        name = collapse_rfc2231_value(max(values, key=lambda value: isinstance(value, tuple), default=""))
    except (TypeError, ValueError):  # The header is malformed.
        return None
    return (last_segment(name) or "").lstrip(". ") or None  # A server may not create hidden files, such as `.bashrc`.


def checked_target(path: Path) -> Path:
    if path.exists() and not path.is_file():
        raise FileExistsError(f"cannot download to {path}, which exists and is not a regular file")
    return path


def beside(path: Path, suffix: str) -> Path:
    """Return the hidden file `.NAME.suffix` that belongs to `path`."""
    name = os.fsencode(path.name)
    stem = hashlib.sha256(name).hexdigest() if len(name) > _MAX_NAME_BYTES - 55 else path.name
    return path.with_name(f".{stem}.{suffix}")


def stamp(path: Path) -> tuple[int, int] | None:
    """Return a value that changes when the file at `path` is replaced, or None if there is none."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the lock of `path`. Its file is filelock's alone: deleting it would let two processes hold the lock."""
    if not os.access(path.parent, os.W_OK):
        raise PermissionError(f"cannot download to or delete from {path.parent}, which is read-only")
    lock = filelock.FileLock(beside(path, "lock"), mode=0o666)  # It outlasts us, and the folder may be shared.
    try:
        held = lock.acquire(timeout=1.0)
    except filelock.Timeout:
        _log.warning("Waiting for another process, which holds %s", lock.lock_file)
        held = lock.acquire()
    with held:
        yield


def write_note(path: Path, fields: Mapping[str, Any]) -> None:
    path.unlink(missing_ok=True)  # Never write through a link.
    with atomic_write(path, "w") as file:
        json.dump({"version": _NOTE_VERSION, **fields}, file)


def read_note(path: Path, types: Mapping[str, type | UnionType]) -> dict[str, Any] | None:
    """Return the fields that `types` lists, or None if the note is missing, damaged or from a newer release."""
    try:
        note = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    if not isinstance(note, dict):
        return None
    if note.get("version") != _NOTE_VERSION:
        message = "Ignoring %s: it has version %r, and this release reads %d"
        _log.warning(message, path, note.get("version"), _NOTE_VERSION)
        return None
    if not all(key in note and isinstance(note[key], kind) for key, kind in types.items()):
        return None
    return {key: note[key] for key in types}


class Receipt(NamedTuple):
    """What was last downloaded to a path: the key of its URL, and its hash."""

    source: str
    sha256: str


def receipt_of(path: Path) -> Receipt | None:
    fields = read_note(beside(path, "receipt.json"), {"source": str, "sha256": str})
    return Receipt(**fields) if fields else None


def write_receipt(path: Path, source: str, sha256: str) -> None:
    write_note(beside(path, "receipt.json"), {"source": source, "sha256": sha256})
