"""Download to a hidden file, with retries and resumption; check it; then rename it."""

import dataclasses
import gzip
import logging
import os
import random
import re
import shutil
import sys
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from time import sleep
from typing import Any, get_type_hints

import requests
import urllib3

from ..core.atomic import sync_file, sync_folder
from ._checks import Expected, IntegrityError, has_its_end, hash_file
from ._files import (
    beside,
    checked_target,
    name_from_header,
    name_from_url,
    read_note,
    receipt_of,
    write_note,
    write_receipt,
)
from ._http import DownloadError, Options, TransientError, get, local_path, shown, status_error

_MAX_WAIT = 120.0
_CHUNK = 1 << 20
_GZIP_MAGIC = b"\x1f\x8b"
# Any other Content-Encoding, such as `aws-chunked` or `UTF-8`, leaves the bytes as they are.
_COMPRESSIONS = {"gzip", "deflate", "br", "zstd", "compress"}

_log = logging.getLogger(__name__)
_jitter = random.SystemRandom()  # Leaves the user's seeded generator alone.


@dataclasses.dataclass(frozen=True)
class _Resource:
    """Which file, and which version of it, the bytes belong to. This is the note `.NAME.part.json`."""

    source: str  # The key of the URL.
    length: int | None = None
    etag: str | None = None
    validator: str | None = None  # For If-Range.
    encoding: str = "identity"
    name: str | None = None  # From Content-Disposition.


def discard_partial(path: Path) -> None:
    for suffix in ("part.json", "part", "part.decoded"):
        beside(path, suffix).unlink(missing_ok=True)


def _is_unchanged_download(path: Path) -> bool:
    receipt = receipt_of(path)
    return receipt is not None and not path.is_symlink() and receipt.sha256 == hash_file(path, "sha256")


class Transfer:
    """One download, staged beside `path`. The caller holds the lock of `path`.

    The file goes to `path` or, if `server_names_it`, to the name that the server or else the URL gives in that folder.
    """

    def __init__(
        self,
        url: str,
        path: Path,
        expected: Expected,
        options: Options,
        *,
        progress: bool,
        server_names_it: bool = False,
    ) -> None:
        self.server_names_it = server_names_it
        self.callers_name = name_from_url(url) if server_names_it else path.name
        self.url, self.path, self.expected, self.options, self.progress = url, path, expected, options, progress
        self.digest = expected.digest  # It also allows resuming without a validator.
        self.part = beside(path, "part")
        self.resource = _Resource(expected.source)
        self.unconfirmed: str | None = None  # The SHA-256 of the last answer whose end nothing proved.
        self.resumable = False
        self.resumed = False  # The bytes come from more than one answer.
        self.delimited = True  # The protocol would have shown a cut.
        fields = read_note(beside(path, "part.json"), get_type_hints(_Resource))
        if fields and fields["source"] == self.resource.source and not self.part.is_symlink():
            self.resource = _Resource(**fields)
            self.resumable = self.digest is not None or self.resource.validator is not None

    def run(self) -> Path:
        """Fetch the file, and return its path. A failure leaves that path untouched."""
        try:
            return self._fetch_with_retries()
        except DownloadError as error:
            raise DownloadError(f"cannot download {shown(self.url)}: {error}", error.status) from error.__cause__
        except IntegrityError as error:
            raise IntegrityError(f"the download of {shown(self.url)} was discarded: {error}") from None
        finally:
            if not (self.resumable and self._size()):
                discard_partial(self.path)

    def _fetch_with_retries(self) -> Path:
        failures, furthest, started_over = 0, self._offset(), False
        source = local_path(self.url)
        while True:
            before = self._offset()
            try:
                is_complete = self._copy(source) if source else self._request(before)
                if is_complete and (target := self._publish()):
                    return target
            except TransientError as error:
                # A bad line may need any number of connections. Only those that gain nothing count as failures.
                now = self._offset()
                if now > furthest:
                    failures = 0
                if not self.options.retries or now <= (before if self.resumed else furthest):
                    failures += 1
                    self._back_off(error, failures)
                furthest = max(furthest, now)
            except IntegrityError:
                # One whole answer of a known length would only be as bad again.
                if started_over or not (self.resumed or (self.options.retries and not self.delimited)):
                    raise
                _log.warning("%s: the download is damaged, perhaps by a cut; starting over", shown(self.url))
                failures, furthest, started_over = 0, 0, True

    def _publish(self) -> Path | None:
        """Check the download and rename it. Return None if another download must confirm it first."""
        self.resumable = False  # From here on, a failure is not one that more bytes would mend.
        target = self._target()
        content = self._decoded(target.name)
        sha256 = hash_file(content, "sha256")
        length_known = self.delimited or content != self.part  # gzip marks its own end.
        if defect := self.expected.defect(content, target.name, length_known=length_known, sha256=sha256):
            raise IntegrityError(defect)
        if not (self.digest or length_known or has_its_end(content) or sha256 == self.unconfirmed):
            previous, self.unconfirmed = self.unconfirmed, sha256
            if previous:
                raise TransientError("it comes with no length and differs each time, so only a hash could show a cut")
            return None
        if target.name != self.callers_name and os.path.lexists(target) and not _is_unchanged_download(target):
            if target.is_file() and hash_file(target, "sha256") == sha256:
                return target  # It gets no receipt, so it stays the user's.
            raise FileExistsError(
                f"the server of {shown(self.url)} names the file {target}, which exists and is not as a download left "
                "it; move it, or pass a file path as dst"
            )
        sync_file(content)
        # The receipt goes first: after a crash, a file without one could pass for any URL's.
        write_receipt(target, self.resource.source, sha256)
        os.replace(content, target)
        sync_folder(target.parent)
        return target

    def _target(self) -> Path:
        name = (self.resource.name if self.server_names_it else None) or self.callers_name
        if name is None:
            raise ValueError(f"neither {shown(self.url)} nor its server names the file; pass a file path as dst")
        return checked_target(self.path.parent / name)

    def _decoded(self, name: str) -> Path:
        """Return the file that holds the content, undoing a compression that the server applied unasked."""
        labels = [label.strip().removeprefix("x-") for label in self.resource.encoding.split(",")]
        encoding = ", ".join(label for label in labels if label in _COMPRESSIONS)
        if not encoding or (self.digest and not self.digest.mismatch(self.part)):
            return self.part
        if encoding not in ("gzip", "deflate"):
            if name.lower().endswith((".br", ".zst")):
                return self.part
            raise DownloadError(f"the server sent Content-Encoding {encoding!r}; only gzip and deflate can be decoded")
        if encoding == "deflate" and not (self.delimited or self.digest):
            raise IntegrityError("it came deflated with no length, so only a hash could show if it is cut or damaged")
        decoded = beside(self.path, "part.decoded")
        decoded.unlink(missing_ok=True)
        with self.part.open("rb") as source, decoded.open("x+b") as sink:
            head = source.peek(2)[:2]
            if not head or (encoding == "gzip" and not _GZIP_MAGIC.startswith(head)):
                return self.part  # The label is false.
            try:
                # gzip notices a missing end, which urllib3 does not.
                deflated = urllib3.HTTPResponse(source, {"Content-Encoding": encoding}, preload_content=False)
                shutil.copyfileobj(gzip.GzipFile(fileobj=source) if encoding == "gzip" else deflated, sink, _CHUNK)
            except (EOFError, zlib.error, gzip.BadGzipFile, urllib3.exceptions.DecodeError) as error:
                raise IntegrityError(f"its {encoding} encoding is cut or damaged ({error})") from error
            sink.seek(0)
            # Apache labels a .tar.gz as gzip. If that was all, the file stays compressed.
            is_label = encoding == "gzip" and name.lower().endswith((".gz", ".tgz")) and sink.read(2) != _GZIP_MAGIC
        if is_label and not self.digest:
            self.delimited = True
            return self.part
        return decoded

    def _copy(self, source: Path) -> bool:
        if not (os.path.isfile(source) and os.access(source, os.R_OK)):
            raise DownloadError(f"there is no file at {source} that can be read")
        with source.open("rb") as file:
            self._start(_Resource(self.resource.source, source.stat().st_size), resumable=False)
            self._append(file.read, 0)
        if self._size() != self.resource.length:
            raise DownloadError("the file changed while it was copied")
        return True

    def _back_off(self, error: TransientError, failures: int) -> None:
        if failures > self.options.retries:
            attempts = f", after {failures} attempts" if failures > 1 else ""
            raise DownloadError(f"{error}{attempts}", error.status) from error
        if error.retry_after > _MAX_WAIT:
            message = f"{error}, and the server asks to wait {error.retry_after:.0f} s; try again then"
            raise DownloadError(message, error.status) from error
        backoff = self.options.backoff * 2 ** min(failures - 1, 32) * _jitter.uniform(1, 1.25)
        wait = max(error.retry_after, min(backoff, _MAX_WAIT))
        _log.warning("%s: %s; trying again in %.1f s", shown(self.url), error, wait)
        sleep(wait)

    def _request(self, offset: int) -> bool:
        """Ask for the bytes from `offset` on. Return whether the file is now complete; if not, ask again at once."""
        headers = {"Range": f"bytes={offset}-"} if offset else {}
        if offset and self.resource.validator:
            headers["If-Range"] = self.resource.validator
        with get(self.url, headers, self.options, hashed=self.digest is not None) as response:
            status, known = response.status_code, self.resource
            if status not in ((200, 203, 206, 412, 416) if offset else (200, 203, 206)):
                raise status_error(response)
            start, sent = self._describe(response)
            if offset and start == offset and self._is_same_version(sent, response):
                self.resource, self.resumed = dataclasses.replace(known, length=sent.length), True
                os.truncate(self.part, offset)
            # Some servers send only the range that was asked for, yet call it 200. Its length gives it away.
            elif start == 0 and (not offset or response.raw.length_remaining == (known.length or -1)):
                # With no validator, only the hash can tell that two parts belong to one version of the file.
                by_hash = self.digest and (status == 206 or response.headers.get("Accept-Ranges") == "bytes")
                self._start(sent, resumable=bool(sent.validator or by_hash))
            elif offset:
                self.resumable = False
                return False
            else:
                raise DownloadError(f"HTTP {status}, with only a part of the file", status)
            self._append(lambda size: response.raw.read1(size, decode_content=False), start)
            self.delimited = sent.length is not None or response.raw.chunked
        size = self._size()
        if sent.length in (None, size):
            return True
        if 0 < start < size < (sent.length or 0):
            return False  # The server caps the size of a range.
        raise TransientError(f"received {size} bytes of {sent.length}")

    def _describe(self, response: requests.Response) -> tuple[int | None, _Resource]:
        """Return where in the file the body starts, or None if that is in doubt, and which file it is."""
        headers, body_size = response.headers, response.raw.length_remaining
        start, length = (0 if response.status_code in (200, 203) else None), body_size
        span = re.fullmatch(r"bytes[ =]+(\d{1,20})-(\d{1,20})/(\d{1,20})", headers.get("Content-Range", "").lower())
        if span and response.ok:
            first, last, total = map(int, span.groups())
            if body_size in (None, last + 1 - first):
                start, length = first, total
            elif body_size != total:
                start = None
        etag, modified = headers.get("ETag"), headers.get("Last-Modified")
        if modified == headers.get("Date"):  # A file that changed in this very second may change again.
            modified = None
        validator = etag if etag and not etag.startswith("W/") else modified
        encoding = headers.get("Content-Encoding", "").strip().lower() or "identity"
        name = name_from_header(headers.get("Content-Disposition", ""))
        return start, _Resource(self.resource.source, length, etag, validator, encoding, name)

    def _is_same_version(self, sent: _Resource, response: requests.Response) -> bool:
        """Compare for ourselves, since some servers honour Range but ignore If-Range."""
        known, modified = self.resource, response.headers.get("Last-Modified")
        return (
            known.length in (None, sent.length)
            and (known.encoding, known.etag) == (sent.encoding, sent.etag)
            and (known.validator in (None, known.etag) or modified in (None, known.validator))
        )

    def _size(self) -> int:
        return self.part.stat().st_size if self.part.is_file() else 0

    def _offset(self) -> int:
        """Return the first byte to ask for."""
        size, length = self._size(), self.resource.length
        if not self.resumable or (length is not None and size > length):
            return 0
        # Of a complete file, ask for the last byte again: the answer tells whether the file has changed since.
        return size if length is None else max(0, min(size, length - 1))

    def _start(self, resource: _Resource, *, resumable: bool) -> None:
        discard_partial(self.path)
        self.resource, self.resumable, self.resumed = resource, resumable, False
        if resumable:
            write_note(beside(self.path, "part.json"), dataclasses.asdict(resource))
        self.part.touch(exist_ok=False)

    def _append(self, read: Callable[[int], bytes], done: int) -> None:
        with self.part.open("r+b") as file, ExitStack() as stack:
            file.seek(done)
            bar: Any = None
            if self.progress:
                from tqdm import tqdm  # Even a disabled bar would cost this import and start a thread.

                name = self.resource.name or shown(self.url).removesuffix("?...").rpartition("/")[2]
                size = {"initial": done, "total": self.resource.length, "unit": "B", "unit_scale": True}
                bar = stack.enter_context(tqdm(desc=name, file=sys.stderr, **size))  # type: ignore[call-overload]
            while chunk := read(_CHUNK):
                file.write(chunk)
                file.flush()  # A killed process should lose nothing that it received.
                if bar is not None:
                    bar.update(len(chunk))
