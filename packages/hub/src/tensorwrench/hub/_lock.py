"""Let one process at a time fetch a file, and tell those that waited what it got."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import filelock

_log = logging.getLogger(__name__)


@dataclass
class Turn:
    """`heard` is what the last holder said while we waited. `said` goes to those who now wait for us."""

    heard: str = ""
    said: str = ""


@contextmanager
def take_turn(stem: Path) -> Iterator[Turn]:
    """Hold the lock of `stem`, which the system frees if the process dies, and leave no file behind.

    Deleting a lock file would let one waiter lock the deleted file and another a new one. So each waiter first opens a
    ticket, which the holder deletes after the lock file. Whoever gets the lock with a deleted ticket queues again.
    """
    lock_path, ticket_path = Path(f"{stem}.lock"), Path(f"{stem}.wait")
    if not os.access(stem.parent, os.W_OK):
        raise PermissionError(f"cannot download to or delete from {stem.parent}, which is read-only")
    lock = filelock.FileLock(lock_path)
    turn = Turn()
    while True:
        with ticket_path.open("a+b", buffering=0) as ticket:
            try:
                lock.acquire(timeout=1.0)
            except filelock.Timeout:
                _log.warning("Waiting for another process, which holds %s", lock_path)
                lock.acquire()
            try:
                with suppress(OSError):  # On NFS, a deleted file may no longer be readable.
                    turn.heard = os.fsdecode(ticket.read()).rstrip("\0").rpartition("\0")[2] or turn.heard
                if not _still_names(ticket_path, ticket.fileno()):
                    continue
                try:
                    yield turn
                    return
                finally:
                    with suppress(OSError), ticket_path.open("ab") as current:
                        current.write(os.fsencode(turn.said) + b"\0")
                    with suppress(OSError):  # Windows keeps open files.
                        lock_path.unlink(missing_ok=True)
                        ticket_path.unlink()
            finally:
                lock.release()


def _still_names(path: Path, descriptor: int) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(descriptor))
    except OSError:
        return False
