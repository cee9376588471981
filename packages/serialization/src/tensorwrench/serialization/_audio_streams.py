"""Open audio through soundfile so that no failure passes unnoticed."""

import functools
import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from ..core._optional import require
from ..core.paths import as_path
from ._files import File, is_path, name_of, open_binary, peek
from ._magic import HEAD_SIZE, unreadable

_SHORT_DATA = re.compile(r"^\s*(?:data|SSND) : (\d+) \(should be (\d+)\)", re.MULTILINE)
_MAX_OGG_PAGE = 1 << 16
_UNKNOWN_LENGTH = 0x7FFF0000  # A program that writes to a pipe puts about 2**31 or 2**32 in the header.


def import_soundfile() -> Any:
    return require("soundfile", "Reading or writing audio")


@contextmanager
def open_audio(file: File) -> Iterator[tuple[Any, bool]]:
    """Yield a `SoundFile` and whether its length is exact. A decoding failure becomes a one-line ValueError."""
    soundfile = import_soundfile()
    reopen: Callable[[], IO[bytes]]
    source: Any
    if is_path(file) and os.path.isfile(path := as_path(file)):
        source, reopen = os.fsencode(path), lambda: path.open("rb")
    else:
        with open_binary(file) as stream:  # libsndfile seeks from 0, wherever the caller's stream stands.
            reopen = functools.partial(io.BytesIO, stream.read())
        source = reopen()

    def checked_head() -> bytes:
        with reopen() as stream:
            head = peek(stream, HEAD_SIZE)
            if head.startswith(b"OggS") and not _ends_with_last_page(stream):
                raise ValueError(f"{name_of(file)}: the audio is cut short: its last Ogg page is missing")
            return head

    try:
        with soundfile.SoundFile(source) as sound:
            log, container = sound.extra_info, sound.format
            short = "should be" in log and _SHORT_DATA.search(log)
            if short and int(short[2]) + 1 < int(short[1]) < _UNKNOWN_LENGTH:
                raise ValueError(f"{name_of(file)}: the audio is cut short: {short[2]} of {short[1]} bytes are there")
            head = checked_head() if container in ("OGG", "MP3") else b""
            yield sound, container != "MP3" or _states_its_length(head)
    except soundfile.LibsndfileError as error:
        head, reason = checked_head(), error.error_string.rstrip(".")
        if head[4:8] == b"ftyp" or head[:2] in (b"\xff\xf1", b"\xff\xf9"):
            reason = "it is AAC or MP4, which libsndfile cannot decode: convert it to WAV or FLAC"
        raise unreadable(name_of(file), "audio", head, reason) from None


def _states_its_length(mp3_head: bytes) -> bool:
    """Without a Xing or Info header, the length of an MP3 is an estimate."""
    tag = 10 + sum(byte << 7 * (3 - i) for i, byte in enumerate(mp3_head[6:10])) if mp3_head[:3] == b"ID3" else 0
    return bool(re.search(b"Xing|Info", mp3_head[tag : tag + 40]))


def _ends_with_last_page(stream: IO[bytes]) -> bool:
    """Tell whether an Ogg stream has a whole page marked as its last. libsndfile reads a cut one without a word."""
    start = stream.tell()
    stream.seek(max(start, stream.seek(0, io.SEEK_END) - _MAX_OGG_PAGE))
    tail = stream.read()
    stream.seek(start)
    for page in re.finditer(rb"OggS\0[\x04-\x07].{20}(.)", tail, re.DOTALL):
        body = page.end() + page[1][0]
        if body + sum(tail[page.end() : body]) <= len(tail):
            return True
    return False


class GuardedWriter:
    """A stream for libsndfile's callbacks, which would swallow its exceptions. `check` raises the first one."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._start = stream.tell()
        self._position = 0
        self._error: BaseException | None = None

    def write(self, data: bytes) -> int:
        self._call(self._stream.write, data)
        self._position += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._call(self._stream.seek, offset + (self._start if whence == io.SEEK_SET else 0), whence)
        self._position = self._stream.tell() - self._start
        return self._position

    def tell(self) -> int:
        return self._position

    def check(self) -> None:
        if self._error is not None:
            raise self._error

    def _call(self, method: Any, *args: Any) -> None:
        try:
            method(*args)
        except BaseException as error:
            self._error = self._error or error
