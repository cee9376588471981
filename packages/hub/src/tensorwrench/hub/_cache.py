"""One file of a registry: is the copy on disk good, and if not, where does a good one come from?"""

import dataclasses
import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from ._checks import Digest, IntegrityError, hash_file, why_bad
from ._files import Receipt, beside, locked, receipt_of, stamp, write_receipt
from ._http import DownloadError, Options, check_url, local_path, shown, url_key
from ._transfer import Transfer, discard_partial

_log = logging.getLogger(__name__)


class Obtained(NamedTuple):
    path: Path
    downloaded: bool
    stamp: object  # Of the file as it was checked.


@dataclasses.dataclass(frozen=True)
class CachedFile:
    """The file at `path`, below `root`. With no digest, its receipt stands in for one.

    A good copy at one of `former_paths` is taken over. If `contested`, another entry may have put that copy there.
    """

    url: str
    root: Path
    path: Path
    digest: Digest | None
    former_paths: Sequence[Path] = ()
    contested: bool = False

    @property
    def is_own_source(self) -> bool:
        source = local_path(self.url)
        return source is not None and source.resolve() == self.path.resolve()

    def is_same_file(self, other: Self) -> bool:
        if self.digest and other.digest and self.digest.algorithm == other.digest.algorithm:
            return self.digest == other.digest
        return url_key(self.url) == url_key(other.url)

    def set_apart(self) -> Self:
        """Return this file in a subfolder of its own, for when another entry has the same `fname`."""
        key = url_key(f"{self.digest.algorithm}:{self.digest.value}" if self.digest else self.url)
        path = self.path.parent / key[:16] / self.path.name
        return dataclasses.replace(self, path=path, former_paths=[self.path, *self.former_paths], contested=True)

    def copies(self) -> list[Path]:
        """Return the existing files that are meant to be this one, ours first."""
        return [path for path in (self.path, *self.former_paths) if path.is_file() and not self._is_anothers(path)]

    def defect(self, path: Path) -> str | None:
        """Say what is wrong with the copy at `path`, or return None."""
        if self.digest:
            return self.digest.mismatch(path)
        receipt = self._receipt(path)
        changed = receipt and Digest("sha256", receipt.sha256).mismatch(path)
        return changed or why_bad(path, path.name, length_known=receipt is not None and path.stat().st_size > 0)

    def obtain(
        self, options: Options, *, force: bool = False, check: bool = True, offline: bool = False, verbose: int = 0
    ) -> Obtained:
        """Return a good copy, downloading it if need be."""
        path, before, defect = self.path, stamp(self.path), None
        if self.is_own_source:
            if not path.is_file():
                raise FileNotFoundError(f"{path} is missing, and the registry knows no other source for it")
            if check and (defect := self.defect(path)):
                raise IntegrityError(f"{path} is damaged, and the registry knows no other source for it: {defect}")
            return Obtained(path, False, before)

        # A good copy is used without a lock, so a read-only folder is enough.
        for copy in [] if force else self.copies():
            if not (check and (found := self.defect(copy))):
                return Obtained(path, False, before) if copy == path else self._adopt(copy)
            defect = defect or f"{copy} is damaged: {found}"
        if offline:
            reason = f"offline mode forbids fetching {shown(self.url)}"
            if defect:
                raise IntegrityError(f"{defect}; {reason}")
            if before and not force:
                raise FileNotFoundError(f"{path} came from another URL, and {reason}; a hash_value could vouch for it")
            raise FileNotFoundError(reason if force else f"there is no file at {path}, and {reason}")

        check_url(self.url)
        if defect:
            _log.warning("%s; fetching it again", defect)
        try:
            with locked(self._writable_path()):
                # Another process may have brought the file since we looked.
                if stamp(path) != before and path in self.copies() and not (check and self.defect(path)):
                    return Obtained(path, False, stamp(path))
                digest = self.digest if check else None
                transfer = Transfer(self.url, path, digest, options, progress=verbose >= 1, check_content=check)
                return Obtained(transfer.run(lambda _: path, may_be_empty=False), True, stamp(path))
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
        # Its copy under the shared name would otherwise come back as this file.
        for path in [self.path, *(copy for copy in self.copies() if self.contested and copy == self.former_paths[0])]:
            if path.parent.is_dir():
                self._check_inside()
                with locked(path):
                    path.unlink(missing_ok=True)
                    beside(path, "receipt.json").unlink(missing_ok=True)
                    discard_partial(path)

    def _receipt(self, path: Path) -> Receipt | None:
        return None if self.is_own_source else receipt_of(path)

    def _is_anothers(self, path: Path) -> bool:
        """Tell apart two files that share a name, such as `model.pt`."""
        needs_proof = self.contested and path != self.path
        if self.digest:
            return needs_proof and self.digest.mismatch(path) is not None
        receipt = self._receipt(path)
        return receipt.source != url_key(self.url) if receipt else needs_proof

    def _adopt(self, copy: Path) -> Obtained:
        """Link or copy a good file from a former path. The old one stays, for torchwrench."""
        try:
            with locked(self._writable_path()):
                with suppress(OSError):
                    os.link(copy.resolve(), self.path)
                if self.path not in self.copies() or self.defect(self.path):
                    transfer = Transfer(copy.as_uri(), self.path, self.digest, Options(), progress=False)
                    transfer.run(lambda _: self.path)
                write_receipt(self.path, url_key(self.url), hash_file(self.path, "sha256"))
                return Obtained(self.path, False, stamp(self.path))
        except (OSError, IntegrityError):  # Our root may be read-only or full.
            return Obtained(copy, False, stamp(copy))

    def _writable_path(self) -> Path:
        self._check_inside()
        if self.path.is_dir():
            raise IsADirectoryError(f"fname must name a file, but {self.path} is a folder")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        return self.path

    def _check_inside(self) -> None:
        folder = self.path.parent.resolve()
        if not folder.is_relative_to(self.root.resolve()):
            raise ValueError(f"{self.path} leads through a link to {folder}, outside register_root {self.root}")
