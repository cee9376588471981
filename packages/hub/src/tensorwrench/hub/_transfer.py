"""Bring the bytes at a URL into a partial file, with retries and resumption."""

import dataclasses
import logging
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from time import sleep
from typing import BinaryIO

from urllib3 import BaseHTTPResponse

from . import _http
from ._errors import DownloadError, TransientError
from ._names import name_from_header, name_from_url
from ._options import Options
from ._partial import Partial, Resource, content_range, encoding_of, validator_of
from ._urls import local_path, shown, url_key

MAX_WAIT = 120.0
REAL_PROGRESS = 1 << 20
_CHUNK = 1 << 20

_log = logging.getLogger(__name__)
_jitter = random.SystemRandom()  # Leaves the user's seeded generator alone.


class Transfer:
    """Fill `partial` from `url`. `hashed` says that the result will be checked, which allows bolder resumption."""

    def __init__(self, url: str, partial: Partial, options: Options, *, hashed: bool, progress: bool) -> None:
        self.url, self.partial, self.options = url, partial, options
        self.hashed, self.progress = hashed, progress
        self.resumed = False  # The bytes come from more than one answer.
        self.delimited = True  # The protocol would have shown a cut.
        partial.resumable &= hashed or partial.resource.validator is not None

    def run(self) -> None:
        if source := local_path(self.url):
            self._copy(source)
            return
        failures, furthest = 0, self.partial.offset()
        while True:
            try:
                while not self._request():
                    pass
                return
            except TransientError as error:
                # A large file over a bad line may need any number of connections, as long as each gets somewhere.
                if self.partial.offset() >= furthest + REAL_PROGRESS and self.options.retries:
                    failures = 0
                failures, furthest = failures + 1, max(furthest, self.partial.offset())
                self._back_off(error, failures)

    def _back_off(self, error: TransientError, failures: int) -> None:
        if failures > self.options.retries:
            attempts = f", after {failures} attempts" if failures > 1 else ""
            raise DownloadError(f"{error}{attempts}", error.status) from error
        if error.retry_after > MAX_WAIT:
            message = f"{error}, and the server asks to wait {error.retry_after:.0f} s; try again then"
            raise DownloadError(message, error.status) from error
        backoff = self.options.backoff * 2 ** min(failures - 1, 32) * _jitter.uniform(1, 1.25)
        wait = max(error.retry_after, min(backoff, MAX_WAIT))
        _log.warning("%s: %s; trying again in %.1f s", shown(self.url), error, wait)
        sleep(wait)

    def _request(self) -> bool:
        """Ask for what is missing. Return whether the file is now complete; if not, ask again at once."""
        partial, offset = self.partial, self.partial.offset()
        headers = {"Range": f"bytes={offset}-"} if offset else {}
        if offset and partial.resource.validator:
            headers["If-Range"] = partial.resource.validator
        with _http.get(self.url, headers, self.options, hashed=self.hashed) as response:
            if offset and response.status == 206 and partial.continues(response.headers, offset):
                partial.resource = dataclasses.replace(partial.resource, length=_length(response))
                file, self.resumed = partial.resume(offset), True
            elif offset and response.status in (206, 412, 416):
                partial.discard()
                return False
            elif response.status in (200, 203):
                file, offset, self.resumed = self._start(response), 0, False
            else:
                raise _http.status_error(response)
            self._pour(lambda size: response.read1(size, decode_content=False), file, offset)
            self.delimited = partial.resource.length is not None or response.chunked
        length, size = partial.resource.length, partial.size
        if length is None or size == length:
            return True
        if response.status == 206 and offset < size < length:
            return False  # The server caps the size of a range.
        raise TransientError(f"received {size} bytes of {length}")

    def _start(self, response: BaseHTTPResponse) -> BinaryIO:
        headers = response.headers
        resource = Resource(
            source=url_key(self.url),
            length=_length(response),
            etag=headers.get("ETag"),
            validator=validator_of(headers),
            encoding=encoding_of(headers),
            name=name_from_header(headers.get("Content-Disposition", "")),
        )
        # With no validator, only the hash can tell that two parts belong to one version of the file.
        resumable = resource.validator is not None or (self.hashed and headers.get("Accept-Ranges") == "bytes")
        return self.partial.start(resource, resumable=resumable)

    def _copy(self, source: Path) -> None:
        if not source.is_file():
            raise DownloadError(f"there is no file at {source}")
        with source.open("rb") as file:
            length = source.stat().st_size
            self._pour(file.read, self.partial.start(Resource(url_key(self.url), length), resumable=False), 0)
        if self.partial.size != length:
            raise DownloadError("the file changed while it was copied")

    def _pour(self, read: Callable[[int], bytes], file: BinaryIO, offset: int) -> None:
        resource = self.partial.resource
        with file, _bar(resource.name or name_from_url(self.url), offset, resource.length, self.progress) as advance:
            while chunk := read(_CHUNK):
                file.write(chunk)
                file.flush()  # A killed process should lose nothing that it received.
                advance(len(chunk))


@contextmanager
def _bar(name: str | None, done: int, total: int | None, wanted: bool) -> Iterator[Callable[[int], object]]:
    if not wanted:
        yield lambda size: None
        return
    from tqdm import tqdm  # Even a disabled bar would cost this import and start a thread.

    with tqdm(desc=name, initial=done, total=total, unit="B", unit_scale=True, file=sys.stderr) as bar:
        yield bar.update


def _length(response: BaseHTTPResponse) -> int | None:
    """Return the length of the whole file, before any of the body is read."""
    span = content_range(response.headers) if response.status == 206 else None
    return span[1] if span else response.length_remaining
