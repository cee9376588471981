"""Decode through libsndfile: WAV, FLAC, Vorbis, Opus and the other formats that hold only sound."""

import functools
import re
from collections.abc import Callable, Iterator
from typing import IO, Any

import numpy as np

from .._magic import HEAD_SIZE
from .decoder import Decoder, cut_short
from .formats import describe_subtype, import_soundfile

_INTEGER_SUBTYPES = {"PCM_U8": "int16", "PCM_16": "int16", "PCM_24": "int32", "PCM_32": "int32"}
_SKIPPED_PER_READ = 1 << 16
_VORBIS_PAGE = 255 * 4096  # The most frames in one. A seek into the last page lands in the wrong place.

# libsndfile reads as much as there is, and says only in its log that the header promised more.
_WRONG_SIZE = re.compile(
    r"^\s*(?:data|SSND|BODY|riff|Data Size|Data length)[ :]+(\d+) \(?should be (\d+)", re.MULTILINE
)
_FLAC_START = re.compile(rb"fLaC[\0\x80]\0\0\x22")
_TRUNCATED = re.compile(r"to be (a )?truncated|does not match value from 'ds64' chunk of [1-9]")
_UNREAD_TAIL = re.compile(r"Length : (\d+).*^data : .* marker .*?at position (\d+)", re.DOTALL | re.MULTILINE)


@functools.cache
def sequential_class() -> type:
    """Return a `SoundFile` that seeks only when told to. The plain one seeks after each read, which upsets Opus."""
    plain = import_soundfile().SoundFile
    remembered = {name: functools.cached_property(getattr(plain, name).fget) for name in ("format", "subtype")}
    return type("SequentialSoundFile", (plain,), {"seekable": lambda self: False, **remembered})


class SndfileDecoder(Decoder):
    def __init__(
        self, name: str, sound: Any, reopen: Callable[[], IO[bytes]], layout: Callable[[], str | None]
    ) -> None:
        self.name, self._sound, self.sample_rate, self.channels = name, sound, sound.samplerate, sound.channels
        self.encoding, self.bits_per_sample = describe_subtype(sound.format, sound.subtype)
        self.stated_seconds, self.can_seek = sound.frames / sound.samplerate, bool(self.bits_per_sample)
        self._reopen, self._layout = reopen, functools.cache(layout)
        log = sound.extra_info
        size = "should be" in log and _WRONG_SIZE.search(log)
        if size and int(size[2]) + 1 < int(size[1]) and not _stands_for_unknown(int(size[1])):
            raise cut_short(name, f"{size[2]} of {size[1]} bytes are there")
        if ("truncated" in log or "ds64" in log) and _TRUNCATED.search(log):
            raise cut_short(name, "it holds less than its header says")
        if (
            " marker " in log
            and sound.format != "W64"
            and (tail := _UNREAD_TAIL.search(log))
            and int(tail[1]) > 2 * int(tail[2])
        ):
            raise ValueError(
                f"{name}: its header covers only {sound.frames} frames of a file of {tail[1]} bytes, as when a "
                "recorder was stopped before it finished the file: rewrite it with `sox --ignore-length`"
            )
        stated = None
        if sound.format == "NIST":
            with reopen() as stream:
                stated = re.search(rb"^sample_count -i (\d+)", stream.read(HEAD_SIZE), re.MULTILINE)
        if stated and sound.frames < int(stated[1]) != sound.frames * sound.channels:  # Some count every channel.
            raise cut_short(name, f"{sound.frames} of {int(stated[1])} frames are there")

    def layout(self) -> str | None:
        return self._layout()

    def count(self) -> int:
        total = self._sound.frames
        if self._sound.format == "FLAC":  # Only its last frame shows that it is all there.
            next(self.blocks(max(0, total - 1), total, 1))
        return total

    def blocks(self, start: int, stop: int, size: int, as_stored: bool = False) -> Iterator[np.ndarray]:
        sound = self._sound
        if sound.format == "FLAC" and start == 0 and stop >= sound.frames:
            self._refuse_joined_flac()
        stop = min(stop, sound.frames)
        as_stored = as_stored and sound.format in ("WAV", "WAVEX", "RF64")
        dtype = _INTEGER_SUBTYPES.get(sound.subtype, "float32") if as_stored else "float32"
        if start < stop:
            if exact := self._last_exact_seek(start):
                sound.seek(exact)
            for at in range(exact, start, _SKIPPED_PER_READ):
                self._read(at, min(_SKIPPED_PER_READ, start - at), dtype)
        for at in range(start, stop, size) or [stop]:
            block = self._read(at, min(size, stop - at), dtype)
            yield ((block >> 8) + 128).astype(np.uint8) if as_stored and sound.subtype == "PCM_U8" else block

    def _refuse_joined_flac(self) -> None:
        """libsndfile would stop after the first part. Only a scan finds the others, so a window goes without."""
        parts, tail = 0, b""
        with self._reopen() as stream:
            while block := stream.read(1 << 16):
                parts += len(_FLAC_START.findall(tail + block))
                tail = block[-7:]  # Too short to hold a whole match.
        if parts > 1:
            raise ValueError(
                f"{self.name}: it is {parts} FLAC files joined end to end, and its header covers only the first: "
                "join them with an audio editor or FFmpeg's concat filter instead"
            )

    def _last_exact_seek(self, start: int) -> int:
        """Other codecs carry state from frame to frame, so they are decoded from the beginning."""
        if self.can_seek:
            return start
        return max(0, min(start, self._sound.frames - _VORBIS_PAGE)) if self.encoding == "VORBIS" else 0

    def _read(self, at: int, count: int, dtype: str) -> np.ndarray:
        if dtype == "float32" and self._sound.subtype == "PCM_16":  # numpy scales them faster, to the same values.
            block = self._sound.read(count, "int16", always_2d=True).astype(np.float32)
            block *= 2**-15
        else:
            block = self._sound.read(count, dtype, always_2d=True)
        if len(block) < count:
            raise cut_short(self.name, f"{at + len(block)} of {self._sound.frames} frames are there")
        return block


def _stands_for_unknown(size: int) -> bool:
    """A program that writes to a pipe puts about 2**31, 2**32 or 2**63 in the header."""
    return 0x7F000000 <= size <= 0x80010000 or 0xFFFF0000 <= size <= 2**32 or size >= 2**62
