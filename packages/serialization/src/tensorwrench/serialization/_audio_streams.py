"""Open audio through soundfile so that no failure passes unnoticed."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from ..core._optional import require
from ..core.paths import as_path
from ._files import File, is_path, name_of, open_binary, peek
from ._magic import HEAD_SIZE, unreadable

_SHORT_DATA = re.compile(r"^\s*(?:data|SSND) : (\d+) \(should be (\d+)\)", re.MULTILINE)
_UNKNOWN_LENGTH = 0x7FFF0000  # A program that writes to a pipe puts about 2**31 or 2**32 in the header.


def import_soundfile() -> Any:
    return require("soundfile", "Reading or writing audio")


@contextmanager
def open_audio(file: File) -> Iterator[Any]:
    """Yield a `SoundFile`. Whatever goes wrong in decoding becomes a one-line ValueError that names the file."""
    soundfile = import_soundfile()
    with open_binary(file) as stream:
        head = peek(stream, HEAD_SIZE)
        source: Any
        if is_path(file) and not isinstance(stream, io.BytesIO):
            source = os.fsencode(as_path(file))
        else:
            source = io.BytesIO(stream.read())  # libsndfile seeks from 0, wherever the caller's stream stands.
        try:
            with soundfile.SoundFile(source) as sound:
                short = _SHORT_DATA.search(sound.extra_info)
                if short and int(short[2]) + 1 < int(short[1]) < _UNKNOWN_LENGTH:
                    raise ValueError(
                        f"{name_of(file)}: the audio is cut short: {short[2]} of {short[1]} bytes are there"
                    )
                yield sound
        except soundfile.LibsndfileError as error:
            reason = error.error_string.rstrip(".")
            if head[4:8] == b"ftyp" or head[:2] in (b"\xff\xf1", b"\xff\xf9"):
                reason = "it is AAC or MP4, which libsndfile cannot decode: convert it to WAV or FLAC"
            raise unreadable(name_of(file), "audio", head, reason) from None


class GuardedWriter:
    """A stream for libsndfile's callbacks, which would swallow its exceptions. `check` raises the first one."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._start = stream.tell()
        self._error: BaseException | None = None

    def write(self, data: bytes) -> int:
        self._call(self._stream.write, data)
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._call(self._stream.seek, offset + (self._start if whence == io.SEEK_SET else 0), whence)
        return self.tell()

    def tell(self) -> int:
        return self._stream.tell() - self._start

    def check(self) -> None:
        if self._error is not None:
            raise self._error

    def _call(self, method: Any, *args: Any) -> None:
        try:
            method(*args)
        except BaseException as error:
            self._error = self._error or error
