"""One file of a registry: is the copy on disk good, and if not, where does a good one come from?"""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..core.paths import as_path
from ._errors import DownloadError, IntegrityError
from ._fetch import fetch
from ._hashing import Digest, hash_file
from ._lock import take_turn
from ._names import check_inside, hidden_stem
from ._notes import read_note, write_note
from ._options import Options
from ._partial import Partial
from ._structure import why_cut, why_stand_in
from ._urls import check_url, local_path, shown, url_key

_log = logging.getLogger(__name__)


def former_roots(register_root: str | os.PathLike[str] | None) -> list[Path]:
    """Return where torchwrench, which does not expand `~`, put the files of a registry with this root."""
    if register_root is not None:
        return [Path(register_root).absolute()] if os.fspath(register_root).startswith("~") else []
    literal = Path(os.environ.get("TORCHWRENCH_CACHEDIR") or "~/.cache/torchwrench", "checkpoints")
    return [as_path(literal).absolute(), literal.absolute()]


@dataclass(frozen=True)
class CachedFile:
    """The file `root / fname`. With no digest, a receipt beside it records the hash of what was downloaded."""

    url: str
    root: Path
    fname: str
    digest: Digest | None
    former_roots: Sequence[Path] = ()

    @property
    def path(self) -> Path:
        return self.root / self.fname

    @property
    def is_own_source(self) -> bool:
        source = local_path(self.url)
        return source is not None and source.resolve() == self.path.resolve()

    def copies(self) -> list[Path]:
        """Return the existing copies, ours first."""
        return [path for root in (self.root, *self.former_roots) if (path := root / self.fname).is_file()]

    def defect(self, path: Path) -> str | None:
        """Say what is wrong with the copy at `path`, or return None."""
        if self.digest:
            return self.digest.mismatch(path)
        if receipt := _receipt(path):
            return Digest("sha256", receipt["sha256"]).mismatch(path)
        return why_cut(path) or why_stand_in(path, path.name)

    def is_hash_of(self, path: Path) -> bool:
        return self.digest is not None and self.digest.mismatch(path) is None

    def obtain(
        self, options: Options, *, force: bool = False, check: bool = True, offline: bool = False, verbose: int = 0
    ) -> tuple[Path, bool]:
        """Return the path of a good copy, and whether this call downloaded it."""
        path = self.path
        if self.is_own_source:
            if not path.is_file():
                raise FileNotFoundError(f"{path} is missing, and the registry knows no other source for it")
            if check and (defect := self.defect(path)):
                raise IntegrityError(f"{path} is damaged, and the registry knows no other source for it: {defect}")
            return path, False

        # A good copy is used without a lock, so a read-only folder is enough.
        before, defect = _identity(path), None
        if not force:
            for copy in self.copies():
                found = self.defect(copy) if check else None
                if found is None and self._is_from_url(copy, offline):
                    return (path if copy == path else self._adopt(copy)), False
                defect = defect or (found and f"{copy} is damaged: {found}")
        if offline:
            reason = f"offline mode forbids fetching {shown(self.url)}"
            if defect:
                raise IntegrityError(f"{defect}; {reason}")
            raise FileNotFoundError(reason if force else f"there is no file at {path}, and {reason}")

        check_url(self.url)
        if defect:
            _log.warning("%s; fetching it again", defect)
        try:
            return path, self._download(options, before, check=check, force=force, progress=verbose >= 1)
        except (DownloadError, IntegrityError) as error:
            if not defect:
                raise
            message = f"{defect}. It was left as it is, since fetching it again failed: {error}"
            if isinstance(error, DownloadError) and local_path(self.url) is None:
                raise DownloadError(message, error.status) from error.__cause__
            raise IntegrityError(message) from None

    def remove(self) -> None:
        if self.is_own_source:
            raise ValueError(f"{self.path} is its own only source, so the registry does not delete it")
        if self.path.parent.is_dir():
            check_inside(self.path, self.root)
            with take_turn(hidden_stem(self.path)):
                self.path.unlink(missing_ok=True)
                _receipt_path(self.path).unlink(missing_ok=True)
                Partial(hidden_stem(self.path), url_key(self.url)).discard()

    def _download(self, options: Options, before: object, *, check: bool, force: bool, progress: bool) -> bool:
        path, stem = self.path, self._prepare()
        with take_turn(stem):
            # Another process may have brought the file, or just its receipt, since we looked.
            arrived = _identity(path) != before or not (force or self.digest)
            if arrived and path.is_file() and not (check and self.defect(path)) and self._is_from_url(path, False):
                return False
            digest = self.digest if check else None
            fetch(self.url, stem, lambda _: path, digest, options, progress=progress, refuse_pages=check)
            if self.digest is None:
                write_note(_receipt_path(path), {"source": url_key(self.url), "sha256": hash_file(path, "sha256")})
        return True

    def _adopt(self, copy: Path) -> Path:
        """Link or copy a good file from a former root into ours. The old one stays, for torchwrench."""
        try:
            stem = self._prepare()
            with take_turn(stem):
                with suppress(OSError):
                    os.link(copy.resolve(), self.path)
                if not self.path.is_file() or self.defect(self.path):
                    fetch(copy.as_uri(), stem, lambda _: self.path, self.digest, Options())
                    _receipt_path(self.path).unlink(missing_ok=True)
        except (OSError, IntegrityError):  # Our root may be read-only or full.
            return copy
        return self.path if self._is_from_url(self.path, False) else copy

    def _prepare(self) -> Path:
        check_inside(self.path, self.root)
        if self.path.is_dir():
            raise IsADirectoryError(f"fname must name a file, but {self.path} is a folder")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        return hidden_stem(self.path)

    def _is_from_url(self, path: Path, offline: bool) -> bool:
        """Without a hash, tell apart two files that share a name, such as `model.pt`, by where they came from."""
        receipt = None if self.digest else _receipt(path)
        if receipt is None or receipt["source"] == url_key(self.url):
            return True
        if offline:
            _log.warning("Using %s offline, although it came from another URL than %s", path, shown(self.url))
        return offline


def _receipt_path(path: Path) -> Path:
    return Path(f"{hidden_stem(path)}.receipt.json")


def _receipt(path: Path) -> dict[str, str] | None:
    return read_note(_receipt_path(path), {"source": str, "sha256": str})


def _identity(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
