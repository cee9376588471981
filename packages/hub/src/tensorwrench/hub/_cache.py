"""One file of a registry: use the copy on disk if it is good, and otherwise fetch one."""

import dataclasses
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Self

from ._checks import Digest, Expected, IntegrityError, has_its_end
from ._files import beside, locked, receipt_of, stamp
from ._http import DownloadError, Options, check_url, local_path, offline_error, url_key
from ._transfer import Transfer, discard_partial

_log = logging.getLogger(__name__)


class Obtained(NamedTuple):
    path: Path
    downloaded: bool
    stamp: object  # Of the file as it was checked.

    def read(self, load: Callable[[Path], Any]) -> Any:
        content = load(self.path)
        if stamp(self.path) not in (self.stamp, None):
            raise IntegrityError(f"{self.path} changed while it was loaded: does another registry use this fname?")
        return content


@dataclasses.dataclass(frozen=True)
class CachedFile:
    """The file at `path`, below `root`. Nothing is written or deleted there unless the root is `writable`."""

    url: str
    root: Path
    path: Path
    digest: Digest | None
    writable: bool

    @property
    def is_own_source(self) -> bool:
        source = local_path(self.url)
        return source is not None and source.resolve() == self.path.resolve()

    def is_same_file(self, other: Self) -> bool:
        if self.digest and other.digest and self.digest.algorithm == other.digest.algorithm:
            return self.digest == other.digest
        return url_key(self.url) == url_key(other.url)

    def in_own_subfolder(self) -> Self:
        """Return this file at a path of its own, for when another entry has the same `fname`."""
        key = url_key(f"{self.digest.algorithm}:{self.digest.value}" if self.digest else self.url)
        return dataclasses.replace(self, path=self.path.parent / key[:16] / self.path.name)

    def problem(self) -> FileNotFoundError | IntegrityError | None:
        """Return why the copy on disk cannot be used, or None if it is good."""
        expected = Expected(url_key(self.url), self.digest)
        return expected.problem(self.path, use_receipt=not self.is_own_source)

    def obtain(
        self, options: Options, *, force: bool = False, check: bool = True, offline: bool = False, verbose: int = 0
    ) -> Obtained:
        """Return a good copy, downloading it if need be. A good copy needs no lock, so its folder may be read-only."""
        path, before = self.path, stamp(self.path)
        problem = None if not check and path.is_file() else self.problem()
        if problem is None and (self.is_own_source or not force):
            return Obtained(path, False, before)
        if problem and self.is_own_source:
            raise type(problem)(f"{problem}; the registry knows no other source for it")
        if offline:
            raise offline_error(self.url, problem)

        check_url(self.url)
        self._check_writable()
        path.parent.mkdir(parents=True, exist_ok=True)
        if is_damaged := isinstance(problem, IntegrityError):
            _log.warning("%s; fetching it again", problem)
        try:
            with locked(path):
                if stamp(path) != before and self.problem() is None:  # Another process brought it meanwhile.
                    return Obtained(path, False, stamp(path))
                expected = Expected(url_key(self.url), self.digest if check else None)
                Transfer(self.url, path, expected, options, progress=verbose >= 1).run()
                return Obtained(path, True, stamp(path))
        except (DownloadError, IntegrityError) as error:
            if not is_damaged:
                raise
            message = f"{problem}. It was left as it is, since fetching it again failed: {error}"
            if isinstance(error, DownloadError) and local_path(self.url) is None:
                raise DownloadError(message, error.status) from error.__cause__
            raise IntegrityError(message) from None

    def load(self, load: Callable[[Path], Any], options: Options, *, offline: bool, verbose: int) -> Any:
        """Return what `load` reads from a good copy."""
        copy = self.obtain(options, offline=offline, verbose=verbose)
        try:
            return copy.read(load)
        except Exception as error:
            if offline or self.is_own_source or not self._may_be_mended(copy):
                raise
            _log.warning("%s does not load (%s); fetching it again", self.path, error)
        return self.obtain(options, force=True, verbose=verbose).read(load)

    def remove(self) -> None:
        if self.is_own_source:
            raise ValueError(f"{self.path} is its own only source, so the registry does not delete it")
        if self.path.parent.is_dir():
            self._check_writable()
            with locked(self.path):
                self.path.unlink(missing_ok=True)
                beside(self.path, "receipt.json").unlink(missing_ok=True)
                discard_partial(self.path)

    def _may_be_mended(self, copy: Obtained) -> bool:
        """Tell whether a copy that failed to load was replaced, or is an earlier download that nothing proves whole."""
        if stamp(self.path) != copy.stamp:
            return True
        return not (copy.downloaded or self.digest or has_its_end(self.path)) and receipt_of(self.path) is not None

    def _check_writable(self) -> None:
        if not self.writable:
            raise PermissionError(
                f"{self.path} is not changed, since the registry file chose a root outside its own folder and the "
                f"caches; to allow it, pass register_root={str(self.root)!r} to from_file"
            )
        folder = self.path.parent.resolve()
        if not folder.is_relative_to(self.root.resolve()):
            raise ValueError(f"{self.path} leads through a link to {folder}, outside register_root {self.root}")
        if self.path.is_dir():
            raise IsADirectoryError(f"fname must name a file, but {self.path} is a folder")
