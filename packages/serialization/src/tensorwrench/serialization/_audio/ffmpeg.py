"""Decode through FFmpeg: MP3, AAC, the sound of videos, and streams that do not state their length."""

import contextlib
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from ...core._optional import require
from .._magic import unreadable
from .decoder import Decoder, cut_short

# Other formats, such as playlists, would make FFmpeg open further files or addresses.
_CONTAINERS = "aac,ac3,amr,asf,avi,flac,flv,matroska,mov,mp3,mpeg,mpegts,nistsphere,ogg,wav"
_STATE_THEIR_END = ("asf", "avi", "flv", "matroska")
_MP3_WARM_UP = 256 * 1152  # A frame may keep its bits in as many as 255 frames before it.
_MP3_DELAY = 529  # The decoders differ on whether this much of the end counts.
_SLACK_SECONDS = 0.1  # Containers round their times, and count an encoder's padding.


@contextlib.contextmanager
def open_with_ffmpeg(name: str, stream: IO[bytes], head: bytes, mp3_frames: int | None) -> Iterator[Decoder]:
    """Yield a decoder of the first audio stream. `mp3_frames` is the length in an MP3's header, if it has one."""
    if not head:
        raise unreadable(name, "audio", head, "")
    av = require("av", f"Reading {name}, which libsndfile cannot read exactly,")
    try:
        with av.open(
            stream, container_options={"format_whitelist": _CONTAINERS}, metadata_errors="ignore"
        ) as container:
            if not container.streams.audio or not getattr(container.streams.audio[0].codec_context, "sample_rate", 0):
                raise unreadable(name, "audio", head, "it has no sound that can be decoded")
            yield _FFmpegDecoder(av, name, container, mp3_frames)
    except av.FFmpegError as error:
        raise unreadable(name, "audio", head, f"it is damaged, or in an unknown format ({error.strerror})") from None


class _FFmpegDecoder(Decoder):
    def __init__(self, av: Any, name: str, container: Any, mp3_frames: int | None) -> None:
        self.name, self._av, self._container, self._stream = name, av, container, container.streams.audio[0]
        self._format, codec = container.format.name.partition(",")[0], self._stream.codec_context
        self.sample_rate, self.channels = codec.sample_rate, codec.layout.nb_channels
        self.encoding, self.bits_per_sample = codec.name.removesuffix("float").removeprefix("lib").upper(), 0
        if self.encoding == "FLAC":
            codec.options = {"err_detect": "crccheck+explode"}
            self.bits_per_sample = 1 + (int.from_bytes(codec.extradata[12:14]) >> 4 & 31)
        elif codec.codec.lossless and not codec.codec.lossy:
            self.bits_per_sample = codec.format.bits
        self._least_frames = 0.0  # What the file says that it holds.
        if self._format == "mp3" and self._stream.start_time and mp3_frames:  # The header also gives the start.
            self._least_frames = mp3_frames - _MP3_DELAY
        elif self._format in ("mov", "nistsphere", "wav") and self._stream.duration:
            self._least_frames = self._frames_in(self._stream.duration) - _SLACK_SECONDS * self.sample_rate

    def _frames_in(self, ticks: int) -> int:
        return round(ticks * self._stream.time_base * self.sample_rate)

    def blocks(self, start: int, stop: int, size: int, as_stored: bool = False) -> Iterator[np.ndarray]:
        pieces, held = [np.empty((self.channels, 0), np.float32)], 0
        for at, frame in self._frames(start) if start < stop else ():
            if at + frame.samples > start:
                pieces.append(self._as_floats(frame)[:, max(0, start - at) : stop - at])
                held += pieces[-1].shape[1]
            if at + frame.samples >= stop:
                break
            if held >= size:
                yield np.concatenate(pieces, 1).T
                pieces, held = pieces[:1], 0
        yield np.concatenate(pieces, 1).T

    def _as_floats(self, frame: Any) -> np.ndarray:
        samples = frame.to_ndarray()
        samples = samples if frame.format.is_planar else samples.reshape(-1, self.channels).T
        if samples.dtype.kind == "f":
            return samples.astype(np.float32, copy=False)
        floats = samples.astype(np.float32) / np.float32(2 ** (frame.format.bits - 1))
        return floats - 1 if samples.dtype.kind == "u" else floats

    def _frames(self, start: int) -> Iterator[tuple[int, Any]]:
        """Yield decoded frames with their positions, from `start` or earlier."""
        origin, skip_to = self._stream.start_time or 0, None
        if self._format == "mp3" and start > 2 * _MP3_WARM_UP:  # Its times are exact, being counted from the start.
            skip_to = origin + int((start - _MP3_WARM_UP) / (self._stream.time_base * self.sample_rate))
        at, due, failure = 0, None, None
        slack = 0.5 / self.sample_rate if self._format == "flac" else _SLACK_SECONDS
        for packet in self._packets():
            if skip_to is not None and packet.size:
                if packet.pts < skip_to:
                    continue
                at, skip_to = self._frames_in(packet.pts - origin), None
            try:
                frames = packet.decode()
            except self._av.InvalidDataError as error:
                if self._format != "mp3":
                    raise
                failure, frames = error, []  # Tags may follow an MP3's last frame.
            for frame in frames:
                if failure is not None:
                    raise failure
                if (frame.sample_rate, frame.layout.nb_channels) != (self.sample_rate, self.channels):
                    raise ValueError(f"{self.name}: its sample rate or its channels change at frame {at}")
                if (time := frame.time) is not None:
                    if due is not None and time > due + slack:
                        raise cut_short(self.name, f"{time - due:.3g} s are missing at frame {at}")
                    due = time + frame.samples / self.sample_rate
                yield at, frame
                at += frame.samples
        if failure is not None and not at:
            raise failure
        if at < self._least_frames and (skip_to is None or start < self._least_frames):
            raise cut_short(self.name, "it ends before the length that its header gives")

    def _packets(self) -> Iterator[Any]:
        """Yield the audio's packets. A container's length covers all its streams, so the others are looked at too."""
        stated = self._container.duration if self._format in _STATE_THEIR_END else None
        reached = 0.0
        for packet in self._container.demux() if stated else self._container.demux(self._stream):
            if stated and packet.dts is not None:
                reached = max(reached, float((packet.dts + (packet.duration or 0)) * packet.time_base))
            if packet.stream is self._stream:
                if packet.is_corrupt and self._format in ("mov", "mpegts"):
                    raise cut_short(self.name, "a packet is incomplete")
                yield packet
        slack = _SLACK_SECONDS if len(self._container.streams) == 1 else 1.0  # A picture may stand for that long.
        if stated and reached < stated / self._av.time_base - slack:
            raise cut_short(self.name, f"{reached:.2f} of {stated / self._av.time_base:.2f} s are there")
