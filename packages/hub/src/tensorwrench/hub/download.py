"""Download one file."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from ..core.paths import PathLike, as_path
from ._errors import IntegrityError
from ._fetch import fetch
from ._folders import safe_rmdir
from ._hashing import Digest, hash_file
from ._lock import take_turn
from ._names import hidden_stem, name_from_url
from ._options import BACKOFF, RETRIES, TIMEOUT, Options, is_offline
from ._urls import check_url, shown, url_key

__all__ = ["download_file", "hash_file", "safe_rmdir"]

_IDENTIFYING_DIGITS = 8  # A shorter prefix matches another file too often to stand in for a download.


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
    headers: Mapping[str, str] | None = None,
) -> Path:
    """Download `url` and return the file's path. An existing file is replaced only by a complete, checked one.

    Args:
        url: an `http://`, `https://` or `file://` URL.
        dst: the file to write, or a folder: one that exists, a string that ends in `/`, or None for the current one.
            In a folder, the file takes the name that the server suggests, else the last segment of the URL.
        hash_prefix: the file's SHA-256 in hex, or its first digits. With 8 digits or more, an existing file that
            matches is not downloaded again.
        make_parents: create missing folders.
        make_intermediate: the old name of `make_parents`, which it overrides.
        verbose: from 1, show a progress bar on standard error.
        offline: fetch nothing, and return the file if it is there. `TENSORWRENCH_OFFLINE=1` does the same.
        timeout: seconds to wait for a connection, or for the next bytes.
        retries: further attempts after a cut, a time-out or a busy server.
        backoff: seconds before the first retry; each later wait is twice as long.
        headers: extra request headers, such as a token. They never follow a redirect to another host.

    Raises:
        DownloadError: if the file could not be fetched.
        IntegrityError: if it does not match `hash_prefix`.
        FileNotFoundError: if the folder is missing, or if the file is missing when offline.

    >>> _ = Path("a.txt").write_text("abc")
    >>> download_file(Path("a.txt").resolve().as_uri(), "copies/", hash_prefix="ba7816bf", make_parents=True)
    PosixPath('copies/a.txt')
    """
    check_url(url)
    options = Options(timeout, retries, backoff, headers)
    digest = _digest(hash_prefix)
    path = as_path("." if dst is None else dst)
    in_folder = path.is_dir() or (isinstance(dst, str) and dst.endswith(("/", os.sep)))
    folder = path if in_folder else path.parent
    likely_name = name_from_url(url) if in_folder else path.name

    def target_for(suggested: str | None) -> Path:
        name = (suggested if in_folder else None) or likely_name
        if name is None:
            raise ValueError(f"neither {shown(url)} nor its server names the file; pass a file path as dst")
        if (folder / name).exists() and not (folder / name).is_file():
            raise FileExistsError(f"cannot download to {folder / name}, which exists and is not a regular file")
        return folder / name

    def holds(name: str | None) -> bool:
        return name is not None and (folder / name).is_file() and not (digest and digest.mismatch(folder / name))

    if is_offline(offline):
        return _already_there(folder, likely_name, digest, url)
    identified = digest is not None and len(digest.value) >= _IDENTIFYING_DIGITS
    if identified and holds(likely_name):
        return target_for(None)
    if make_parents if make_intermediate is None else make_intermediate:
        folder.mkdir(parents=True, exist_ok=True)
    if not folder.is_dir():
        raise FileNotFoundError(f"the folder {folder} of dst does not exist; make_parents=True creates it")

    key = url_key(url)
    stem = hidden_stem(folder / key[:32] if in_folder else target_for(None))
    with take_turn(stem) as turn:
        source, _, name = turn.heard.partition("/")
        if source == key and os.path.basename(name) == name and holds(name):
            target = target_for(name)
        elif identified and holds(likely_name):
            target = target_for(None)
        else:
            target = fetch(url, stem, target_for, digest, options, progress=verbose >= 1)
        turn.said = f"{key}/{target.name}"
    return target


def _digest(hash_prefix: str | None) -> Digest | None:
    if hash_prefix is None:
        return None
    if not isinstance(hash_prefix, str) or not re.fullmatch("[0-9a-fA-F]{1,64}", hash_prefix):
        raise ValueError(f"hash_prefix must be 1 to 64 hex digits of a SHA-256, or None, got {hash_prefix!r}")
    return Digest("sha256", hash_prefix, prefix=True)


def _already_there(folder: Path, name: str | None, digest: Digest | None, url: str) -> Path:
    path = folder / (name or "")
    if not path.is_file():
        raise FileNotFoundError(f"there is no file at {path}, and offline mode forbids fetching {shown(url)}")
    if defect := digest and digest.mismatch(path):
        raise IntegrityError(f"{path} is damaged, and offline mode forbids fetching it again: {defect}")
    return path
