"""Demux one track with FFmpeg, and say when a player plays each of its packets."""

import io
import math
from collections.abc import Iterator
from typing import IO, Any

from .decoder import cut_short, no_such_track

_STATE_THEIR_END = {
    *("asf", "avi", "flv", "matroska", "mov", "mxf", "rm"),  # For video too.
    *("ape", "caf", "nistsphere", "tak", "tta", "wav", "wv"),
}
JITTER_SECONDS = 0.04  # Containers round their times. Sound that is no further than this from its time stays joined.
_SLACK_SECONDS = 0.1  # Containers round their times, and count an encoder's padding.
_RESTART_SECONDS = 0.25  # A clock that goes back by more than this has started again, as in joined files.
_LONGEST_OUTAGE = 60.0  # A broadcast's clock may be set to anything, so a longer jump in it is no pause.


class _Bytes:
    """A range of a file's bytes. It has no name, from which FFmpeg would guess the format."""

    def __init__(self, stream: IO[bytes], span: range) -> None:
        self._stream, self._span, self._position = stream, span, 0

    def read(self, size: int) -> bytes:
        if self._position >= len(self._span):
            return b""
        self._stream.seek(self._span.start + self._position)
        data = self._stream.read(min(size, len(self._span) - self._position))
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, len(self._span))[whence]
        if position < 0:
            return -1
        self._position = position
        return position

    def tell(self) -> int:
        return self._position


class Track:
    """An audio stream of the container that fills `span` of `stream`. `number` is None for the default one."""

    def __init__(self, av: Any, name: str, stream: IO[bytes], span: range, number: int | None) -> None:
        # With no protocol allowed, a playlist or a reference can reach no other file and no address.
        options = {"protocol_whitelist": "none"}
        # Python 3.11 has only PyAV 18, which would refuse tags that are not UTF-8. Later releases lack the option.
        tags = {"metadata_errors": "ignore"} if av.__version__.startswith("18.") else {}
        self._bytes = _Bytes(stream, span)
        self.container = av.open(self._bytes, container_options=options, **tags)
        self.format = self.container.format.name.partition(",")[0]
        self._av, self._name, self._size = av, name, len(span)
        tracks = self.container.streams.audio
        if number is not None and number >= len(tracks) > 0:
            self.close()
            raise no_such_track(name, number, len(tracks))
        self.stream = tracks[number] if tracks and number is not None else self.container.streams.best("audio")
        flags = av.format.Flags(self.container.format.flags)
        self.is_broadcast = av.format.Flags.ts_discont in flags and self.format != "ogg"
        # A bare stream of frames stores no times. Those that FFmpeg makes up go wrong when the rate changes.
        self.has_times = av.format.Flags.generic_index not in flags or self.format in ("flac", "mp3", "ogg")

    def close(self) -> None:
        self.container.close()

    def has_sound(self) -> bool:
        codec = self.stream and self.stream.codec_context
        return bool(codec and codec.sample_rate and codec.layout.nb_channels)

    def has_gaps(self) -> bool:
        """Demux the whole track, and tell whether any packet starts well after the end of the one before it."""
        jitter, due = JITTER_SECONDS / self.stream.time_base, math.inf
        for packet in self.container.demux(self.stream):
            if (start := packet.pts) is not None:
                if start > due + jitter:
                    return True
                due = start + (packet.duration or 0)
        return False

    def packets(self) -> Iterator[tuple[Any, float]]:
        """Yield each packet, with the seconds to add to its times to get the player's. The last one flushes."""
        clock = _Clock(self._origin(), _LONGEST_OUTAGE if self.is_broadcast else math.inf)
        units = {stream.index: float(stream.time_base or 0) for stream in self.container.streams}
        continuous = {stream.index for stream in (*self.container.streams.audio, *self.container.streams.video)}
        own, latest = self.stream.index, 0.0
        for packet in self.container.demux():
            index = packet.stream.index
            if (dts := packet.dts) is not None:
                start, seconds = dts * units[index], (packet.duration or 0) * units[index]
                latest = max(latest, start + seconds)
                if index in continuous:
                    clock.advance(index, start, seconds)
            if packet.is_corrupt and self.format == "caf":  # FFmpeg takes this format's length from the file's size.
                raise cut_short(self._name, "its last packet is incomplete")
            if index == own:
                yield packet, clock.shift_of(own)
        self._check_end(latest)

    def _origin(self) -> float:
        """Return the time that a player shows as 0: where the earliest stream starts."""
        if len(self.container.streams) == 1 or self.format == "mp3":  # The stream's own time is not rounded.
            return float((self.stream.start_time or 0) * self.stream.time_base)
        return (self.container.start_time or 0) / self._av.time_base

    def _check_end(self, latest: float) -> None:
        """A container's length covers all its streams, so `latest` is the end of the last packet of any."""
        streams = self.container.streams
        if self.format == "avi":  # FFmpeg shortens the length of a cut file, but its first chunk states a size.
            self._bytes.seek(4)
            if self._size < int.from_bytes(self._bytes.read(4), "little", signed=True):
                raise cut_short(self._name, "it holds less than its header says")
        if self.format == "mov":  # Its length may or may not count a late start, but its index lists every packet.
            last_entries = [stream.index_entries[-1] for stream in streams if len(stream.index_entries)]
            if any(entry.pos + entry.size > self._size for entry in last_entries):
                raise cut_short(self._name, "it ends before the last packet that its index lists")
            stated = float((self.stream.duration or 0) * self.stream.time_base)
        else:
            stated = (self.container.duration or 0) / self._av.time_base
        slack = _SLACK_SECONDS if len(streams) == 1 else 1.0  # A picture may stand for that long.
        if self.format in _STATE_THEIR_END and latest < stated - slack:
            raise cut_short(self._name, f"{latest:.2f} of {stated:.2f} s are there")


class _Clock:
    """The player's clock. Where a file's own starts again, it goes on from the end of what has played."""

    def __init__(self, origin: float, longest_pause: float) -> None:
        self._longest_pause = longest_pause
        self._newest_shift = -origin
        self._shifts: dict[int, float] = {}  # By stream, since the streams do not meet a restart at the same packet.
        self._previous: dict[int, float] = {}
        self._played = 0.0

    def shift_of(self, stream: int) -> float:
        return self._shifts.get(stream, self._newest_shift)

    def advance(self, stream: int, start: float, seconds: float) -> None:
        shift = self.shift_of(stream)
        went_back = start < self._previous.get(stream, start) - _RESTART_SECONDS
        if went_back or start + shift > self._played + self._longest_pause:
            if shift == self._newest_shift or abs(start + self._newest_shift - self._played) > _LONGEST_OUTAGE:
                self._newest_shift = self._played - start
            shift = self._newest_shift
        self._shifts[stream], self._previous[stream] = shift, start
        self._played = max(self._played, start + shift + seconds)
