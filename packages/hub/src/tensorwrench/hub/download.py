"""Download one file."""

import logging
import os
import re
from pathlib import Path

from ..core.paths import PathLike, as_path
from ._checks import Digest, Expected, hash_file
from ._files import (
    beside,
    checked_target,
    last_segment,
    locked,
    name_from_url,
    read_note,
    receipt_of,
    stamp,
    write_note,
)
from ._http import BACKOFF, RETRIES, TIMEOUT, Headers, Options, check_url, is_offline, offline_error, url_key
from ._transfer import Transfer

__all__ = ["download_file", "hash_file", "safe_rmdir"]

_log = logging.getLogger(__name__)


def download_file(
    url: str,
    dst: PathLike | None = ".",
    *,
    hash_prefix: str | None = None,
    make_parents: bool = False,
    make_intermediate: bool | None = None,
    verbose: int = 0,
    offline: bool = False,
    timeout: float = TIMEOUT,
    retries: int = RETRIES,
    backoff: float = BACKOFF,
    headers: Headers | None = None,
) -> Path:
    """Download `url` and return the file's path. An existing file is replaced only by a complete, checked one.

    Args:
        url: an `http://`, `https://` or `file://` URL.
        dst: the file to write, or a folder: one that exists, a string that ends in `/`, or None for the current one.
            In a folder, the file takes the name that the server suggests, else the last segment of the URL. The
            server's name replaces only an unchanged download.
        hash_prefix: the file's SHA-256 in hex, or its first digits. With 8 digits or more, an existing file that
            matches is not downloaded again.
        make_parents: create missing folders.
        make_intermediate: the old name of `make_parents`, which it overrides.
        verbose: from 1, show a progress bar on standard error.
        offline: fetch nothing, and return the file if it is there. `TENSORWRENCH_OFFLINE=1` does the same.
        timeout: seconds to wait for a connection, or for the next bytes.
        retries: further attempts after a cut, a time-out or a busy server.
        backoff: seconds before the first retry; each later wait is twice as long.
        headers: extra request headers, such as a token. They go to the origin of `url` only, unless they are keyed
            by origin.

    Raises:
        DownloadError: if the file could not be fetched.
        IntegrityError: if it does not match `hash_prefix` or, without one, is a web page, an error message or cut.
        FileExistsError: if the server's name is that of one of your files.
        FileNotFoundError: if the folder is missing, or if the file is missing when offline.

    >>> _ = Path("a.txt").write_text("abc")
    >>> download_file(Path("a.txt").resolve().as_uri(), "copies/", hash_prefix="ba7816bf", make_parents=True)
    PosixPath('copies/a.txt')
    """
    check_url(url)
    options = Options(timeout, retries, backoff, headers).for_urls([url])
    digest = _digest(hash_prefix)
    path = as_path("." if dst is None else dst)
    in_folder = path.is_dir() or (isinstance(dst, str) and dst.endswith(("/", os.sep)))
    folder = path if in_folder else path.parent
    key = url_key(url)
    staged = folder / key[:32] if in_folder else path
    expected = Expected(key, digest, may_be_empty=True)

    def expected_path() -> Path:
        """Return where the file is if it was downloaded before. With no name to go by, that is the folder."""
        if not in_folder:
            return path
        note = read_note(beside(staged, "name.json"), {"name": str})
        return folder / ((last_segment(note["name"]) if note else name_from_url(url)) or "")

    target = expected_path()
    before = stamp(target)
    if is_offline(offline):
        if problem := expected.problem(target):
            raise offline_error(url, problem)
        return target
    if digest and digest.is_identifying and expected.problem(target) is None:
        return target
    if make_parents if make_intermediate is None else make_intermediate:
        folder.mkdir(parents=True, exist_ok=True)
    if not folder.is_dir():
        raise FileNotFoundError(f"the folder {folder} of dst does not exist; make_parents=True creates it")

    with locked(checked_target(staged)):
        target = expected_path()
        if stamp(target) != before and receipt_of(target) and expected.problem(target) is None:
            return target  # Another process brought it while we waited.
        fetched = Transfer(url, staged, expected, options, progress=verbose >= 1, server_names_it=in_folder).run()
        if fetched != target:
            write_note(beside(staged, "name.json"), {"name": fetched.name})
        return fetched


def _digest(hash_prefix: str | None) -> Digest | None:
    if hash_prefix is None:
        return None
    if not isinstance(hash_prefix, str) or not re.fullmatch("[0-9a-fA-F]{1,64}", hash_prefix):
        raise ValueError(f"hash_prefix must be 1 to 64 hex digits of a SHA-256, or None, got {hash_prefix!r}")
    return Digest("sha256", hash_prefix.lower(), prefix=True)


def safe_rmdir(
    root: PathLike,
    *,
    rm_root: bool = True,
    error_on_non_empty_dir: bool = True,
    followlinks: bool = False,
    dry_run: bool = False,
    verbose: int = 0,
) -> tuple[list[str], list[str]]:
    """Remove the folders under `root` that hold nothing but folders. No file or link is ever removed.

    Args:
        rm_root: remove `root` too, if it ends up empty.
        error_on_non_empty_dir: if a folder holds a file or a link, raise `RuntimeError` and remove nothing.
        followlinks: also clean inside linked folders. The link and the folder that it points to stay.
        dry_run: only report.
        verbose: from 2, log each removal.

    Returns:
        The folders removed and the folders examined, children before their parents.

    >>> os.makedirs("runs/a")
    >>> safe_rmdir("runs", rm_root=False)
    (['runs/a'], ['runs/a', 'runs'])
    """
    top = str(as_path(root))
    if not os.path.isdir(top):
        error = NotADirectoryError if os.path.exists(top) else FileNotFoundError
        raise error(f"root must be an existing folder, got {top!r}")
    removed: list[str] = []
    examined: list[str] = []
    seen: set[str] = set()
    linked: set[str] = set()

    def visit(folder: str) -> None:
        real = os.path.realpath(folder)
        if os.path.islink(folder):
            linked.add(real)
        if real in seen:
            return
        seen.add(real)
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if entry.is_dir(follow_symlinks=followlinks):
                visit(entry.path)
            elif error_on_non_empty_dir and (rm_root or folder != top):
                raise RuntimeError(f"cannot remove {folder!r}, which holds {entry.name!r}")
        examined.append(folder)

    visit(top)
    gone: set[str] = set()
    for folder in examined:
        real = os.path.realpath(folder)
        empty = all(os.path.join(real, name) in gone for name in os.listdir(folder))
        if empty and real not in linked and (rm_root or folder != top):
            gone.add(real)
            removed.append(folder)
    for folder in [] if dry_run else removed:
        os.rmdir(os.path.realpath(folder))
        if verbose >= 2:
            _log.info("Removed the empty folder %s", folder)
    return removed, examined
