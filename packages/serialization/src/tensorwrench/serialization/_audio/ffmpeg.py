"""Decode through FFmpeg, and lay the sound out on the player's clock."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .container import JITTER_SECONDS, Track
from .decoder import Decoder, cut_short

_MOST_SILENT_HOURS = 3  # A damaged time could otherwise turn a small file into any amount of memory.
_MP3_WARM_UP = 256 * 1152  # A frame may keep its bits in as many as 255 frames before it.
_MP3_DELAY = 529  # The decoders differ on whether this much of the end counts.

_Opener = Callable[[], contextlib.AbstractContextManager[Track]]
_Placed = tuple[int, np.ndarray]  # The position of the first frame, and samples of shape (channels, frames).


class FFmpegDecoder(Decoder):
    """Plays `first`, and then the `later` links of a chain. `mp3_frames` is the length in an MP3's header."""

    def __init__(self, av: Any, name: str, first: Track, later: Sequence[_Opener], mp3_frames: int | None) -> None:
        self.name, self._av, self._first, self._later = name, av, first, later
        codec = first.stream.codec_context
        self.sample_rate, self.channels, self._layout = codec.sample_rate, codec.layout.nb_channels, codec.layout.name
        self.encoding, self.bits_per_sample = codec.name.removesuffix("float").removeprefix("lib").upper(), 0
        if self.encoding == "FLAC":
            self.bits_per_sample = 1 + (int.from_bytes((codec.extradata or b"")[12:14]) >> 4 & 31)
        elif codec.codec.lossless and not codec.codec.lossy:
            self.bits_per_sample = codec.format.bits
        duration = first.container.duration
        self.stated_seconds = duration / av.time_base if duration and not later else None
        has_header = first.format == "mp3" and first.stream.start_time  # The header also gives the start.
        self._least_mp3_frames = mp3_frames - _MP3_DELAY if has_header and mp3_frames else 0

    def layout(self) -> str:
        return self._layout

    def blocks(self, start: int, stop: int, size: int, as_stored: bool = False) -> Iterator[np.ndarray]:
        pieces, held = [np.empty((self.channels, 0), np.float32)], 0
        for piece in self._window(start, stop, size) if start < stop else ():
            pieces.append(piece)
            held += piece.shape[1]
            if held >= size:
                yield np.concatenate(pieces, 1).T
                pieces, held = pieces[:1], 0
        yield np.concatenate(pieces, 1).T

    def _window(self, start: int, stop: int, size: int) -> Iterator[np.ndarray]:
        """Yield the frames from `start` to `stop`. A gap is silent, and of two sounds that overlap the first plays."""
        reached = start
        for position, samples in self._placed(start):
            for at in range(reached, min(position, stop), size):
                yield np.zeros((self.channels, min(size, position - at, stop - at)), np.float32)
            if position + samples.shape[1] > reached and position < stop:
                yield samples[:, max(0, reached - position) : stop - position]
            reached = max(reached, position + samples.shape[1])
            if reached >= stop:
                return

    def _placed(self, start: int) -> Iterator[_Placed]:
        """Yield the sound from `start` or earlier. A gap or a change of format ends one run and begins the next."""
        run = _Run(self._av, self.sample_rate, self._layout, 0.0, None)
        silent, link_start = 0.0, 0.0
        links: list[_Opener] = [lambda: contextlib.nullcontext(self._first), *self._later]
        for open_link in links:
            with open_link() as track:
                # The times of MP3 and FLAC are counted in samples.
                jitter = 0.5 / self.sample_rate if track.format in ("flac", "mp3") else JITTER_SECONDS
                for time, frame in self._frames(track, start):
                    gap = 0.0 if time is None else link_start + time - run.end
                    if abs(gap) <= jitter:
                        gap = 0.0
                    elif track.format == "flac" and gap > 0:
                        raise cut_short(self.name, f"{gap:.3g} s are missing after {run.end:.2f} s")
                    elif track.format != "mp3":  # Its only long gap is the part that was skipped.
                        silent += max(gap, 0.0)
                        if silent > _MOST_SILENT_HOURS * 3600:
                            raise cut_short(self.name, f"its gaps add up to over {_MOST_SILENT_HOURS} hours")
                    source = frame.sample_rate, frame.layout.name
                    if gap or source != run.source:
                        yield from run.feed(None)
                        run = _Run(self._av, self.sample_rate, self._layout, run.end + gap, source)
                    yield from run.feed(frame)
            link_start = run.end
        yield from run.feed(None)

    def _frames(self, track: Track, start: int) -> Iterator[tuple[float | None, Any]]:
        """Yield a track's decoded frames, each with its time in seconds if the file gives one."""
        codec, unit = track.stream.codec_context, float(track.stream.time_base)
        if codec.name == "flac":
            codec.options = {"err_detect": "crccheck+explode"}
        # An MP3's frames are cheap to count, so those well before `start` are not decoded.
        skip_to = (start - _MP3_WARM_UP) / self.sample_rate if track.format == "mp3" and start > 2 * _MP3_WARM_UP else 0
        usual_duration, seconds, failure = None, 0.0, None
        for packet, shift in track.packets():
            if skip_to and packet.size:
                usual_duration = usual_duration or packet.duration
                if packet.duration == usual_duration and packet.pts * unit + shift < skip_to:
                    seconds += packet.duration * unit
                    continue
                skip_to = 0
            try:
                frames = packet.decode()
            except self._av.FFmpegError as error:
                # A broadcast loses packets on its way, and tags lie between the frames of joined MP3 files.
                if not track.is_broadcast and track.format != "mp3":
                    raise
                failure = error
                continue
            for frame in frames:
                failure = None
                seconds += frame.samples / frame.sample_rate
                has_time = track.has_times and frame.pts is not None
                # In a broadcast, only a packet that has a position has a time of its own.
                is_guessed = track.is_broadcast and packet.pos is None
                yield frame.pts * unit + shift if has_time and not is_guessed else None, frame
            if packet.is_corrupt and track.is_broadcast:
                failure = cut_short(self.name, "its last packet is incomplete")
        if failure is not None and (track.is_broadcast or not seconds):
            raise failure
        if round(seconds * self.sample_rate) < self._least_mp3_frames:
            raise cut_short(self.name, "it ends before the length that its header gives")


class _Run:
    """Frames of one `source` format that play without a gap from `start` seconds, brought to `rate` and `layout`."""

    def __init__(self, av: Any, rate: int, layout: str, start: float, source: tuple[int, str] | None) -> None:
        self.source, self.end = source, start
        self._av, self._rate, self._layout, self._position = av, rate, layout, round(start * rate)
        self._graph: Any = None

    def feed(self, frame: Any) -> Iterator[_Placed]:
        """Yield the samples that are ready after `frame`. None ends the run."""
        if frame is not None:
            self.end += frame.samples / frame.sample_rate
        for converted in self._converted(frame):
            yield self._position, _as_floats(converted)
            self._position += converted.samples

    def _converted(self, frame: Any) -> Iterator[Any]:
        if self._graph is None:
            if frame is None:
                return
            if self.source == (self._rate, self._layout):
                yield frame
                return
            self._graph = self._av.filter.Graph()
            self._graph.link_nodes(
                self._graph.add_abuffer(sample_rate=frame.sample_rate, format=frame.format, layout=frame.layout),
                self._graph.add("aresample", "rematrix_maxval=1"),
                self._graph.add(
                    "aformat", sample_fmts="fltp", sample_rates=str(self._rate), channel_layouts=self._layout
                ),
                self._graph.add("abuffersink"),
            ).configure()
        self._graph.push(frame)
        with contextlib.suppress(BlockingIOError, EOFError):
            while True:
                yield self._graph.pull()


def _as_floats(frame: Any) -> np.ndarray:
    samples = frame.to_ndarray()
    samples = samples if frame.format.is_planar else samples.reshape(frame.samples, -1).T
    if samples.dtype.kind == "f":
        return samples.astype(np.float32, copy=False)
    floats = samples.astype(np.float32) / np.float32(2 ** (frame.format.bits - 1))
    return floats - 1 if samples.dtype.kind == "u" else floats
