"""A download in progress: its bytes, and what is needed to resume them."""

import dataclasses
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, get_type_hints

from ..core.atomic import _sync
from ._notes import read_note, write_note


@dataclasses.dataclass(frozen=True)
class Resource:
    """Which file, and which version of it, the bytes belong to."""

    source: str  # The key of the URL.
    length: int | None = None
    etag: str | None = None
    validator: str | None = None  # For If-Range.
    encoding: str = "identity"
    name: str | None = None  # From Content-Disposition.


def validator_of(headers: Mapping[str, str]) -> str | None:
    """Return a value that changes whenever the file does, if the server gives one."""
    etag, modified = headers.get("ETag"), headers.get("Last-Modified")
    if etag and not etag.startswith("W/"):
        return etag
    # A file that changed in this very second may change again under the same date.
    return modified if modified != headers.get("Date") else None


def encoding_of(headers: Mapping[str, str]) -> str:
    return headers.get("Content-Encoding", "").strip().lower() or "identity"


def content_range(headers: Mapping[str, str]) -> tuple[int, int] | None:
    """Return the first byte of a 206 answer and the length of the whole file."""
    match = re.fullmatch(r"bytes[ =]+(\d{1,20})-\d+/(\d{1,20})", headers.get("Content-Range", "").strip().lower())
    return (int(match[1]), int(match[2])) if match else None


class Partial:
    """The files `<stem>.part` and `<stem>.part.json`. Use it only while holding the lock of `stem`."""

    def __init__(self, stem: Path, source: str) -> None:
        self.path = Path(f"{stem}.part")
        self.decoded = Path(f"{stem}.part.decoded")
        self._note = Path(f"{stem}.part.json")
        self.resource = Resource(source)
        self.resumable = False
        fields = read_note(self._note, get_type_hints(Resource))
        if fields and fields["source"] == source and not self.path.is_symlink():
            self.resource, self.resumable = Resource(**fields), True

    @property
    def size(self) -> int:
        return self.path.stat().st_size if self.path.is_file() else 0

    def offset(self) -> int:
        """Return the first byte to ask for."""
        length = self.resource.length
        if not self.resumable or (length is not None and self.size > length):
            return 0
        # Of a complete file, ask for the last byte again: the answer tells whether the file has changed since.
        return self.size if length is None else max(0, min(self.size, length - 1))

    def continues(self, headers: Mapping[str, str], offset: int) -> bool:
        """Tell whether a 206 answer carries on from our bytes. Some servers honour Range but ignore If-Range."""
        known, span = self.resource, content_range(headers)
        return (
            span is not None
            and span[0] == offset
            and known.length in (None, span[1])
            and known.encoding == encoding_of(headers)
            and headers.get("ETag") == known.etag
            and (known.validator in (None, known.etag) or headers.get("Last-Modified") in (None, known.validator))
        )

    def start(self, resource: Resource, *, resumable: bool) -> BinaryIO:
        """Drop what is there, and open an empty file for `resource`."""
        self.discard()
        self.resource, self.resumable = resource, resumable
        if resumable:
            write_note(self._note, dataclasses.asdict(resource))
        return self.path.open("xb")

    def resume(self, offset: int) -> BinaryIO:
        os.truncate(self.path, offset)
        return self.path.open("ab")

    def discard(self) -> None:
        self.resumable = False
        for path in (self._note, self.path, self.decoded):
            path.unlink(missing_ok=True)

    def publish(self, finished: Path, target: Path) -> None:
        """Give `finished` the name `target`, so that even a power cut leaves the old file or the whole new one."""
        _sync(finished)
        os.replace(finished, target)
        self.discard()
        with suppress(PermissionError):  # A folder may be writable but not readable.
            _sync(target.parent)
