"""Read many windows of a recording in one pass."""

import contextlib
import functools
import itertools
from collections.abc import Generator, Iterator
from typing import Self

import numpy as np
import torch

from ...core._checks import as_int
from .._files import File
from .converting import Converter
from .decoder import END, Decoder
from .opening import Source, open_decoder

FRAMES_PER_READ = 1 << 24  # A header may claim any length, so that alone must not decide an allocation.
_FRAMES_PER_STEP = 1 << 14


class AudioReader:
    """An open recording, of which windows are read without decoding any part twice. Use it in a `with` block.

    The arguments of this class and of its methods are those of `load_audio`, and so are the samples.

    Attributes:
        sample_rate: of the samples that it returns.
        num_channels: that the track has.
        stated_seconds: the length that the header gives or suggests, for showing progress, or None.

    >>> from tensorwrench.serialization import dump_audio
    >>> _ = dump_audio(torch.zeros(2, 48000), "quiet.mp3", 16000)
    >>> with AudioReader("quiet.mp3", sample_rate=8000) as audio:
    ...     audio.read(0, 8000, mono=True, next_offset=4000).shape, audio.read(4000).shape
    (torch.Size([1, 8000]), torch.Size([2, 20000]))
    """

    def __init__(self, uri: File, *, sample_rate: int | None = None, track: int | None = None) -> None:
        rate = optional_int("sample_rate", sample_rate, 1)
        self._track = optional_int("track", track, 0)
        self._source = Source(uri)
        with contextlib.ExitStack() as stack:
            decoder = stack.enter_context(open_decoder(self._source, self._track))
            self.sample_rate: int = rate or decoder.sample_rate
            self.num_channels: int = decoder.channels
            self.stated_seconds: float | None = decoder.stated_seconds
            self._converter = Converter(decoder, self.sample_rate)
            self._can_seek = decoder.can_seek
            self._unused: tuple[contextlib.ExitStack, Decoder] | None = stack.pop_all(), decoder
        self._pass: _Pass | None = None

    def read(
        self,
        frame_offset: int = 0,
        num_frames: int = -1,
        *,
        mono: bool = False,
        channel: int | None = None,
        next_offset: int | None = None,
    ) -> torch.Tensor:
        """Return a window, (channels, frames).

        `next_offset` says where the next read will start. Decoding then goes on from this window, and keeps what the
        two share. Without it, or if the next read starts earlier, that read decodes as `load_audio` would.
        """
        start, stop = checked_window(frame_offset, num_frames)
        channel, following = optional_int("channel", channel, 0), optional_int("next_offset", next_offset, 0)
        keep_from = END if following is None else self._converter.first_needed(following)
        if self._pass is not None and self._pass.kept_from > self._converter.first_needed(start):
            self._end_pass()
        if self._pass is None and following is not None and not self._can_seek:
            first = min(keep_from, self._converter.first_needed(start))
            self._pass = _Pass(self._decode(first, END, _FRAMES_PER_STEP), first, self.num_channels)
        blocks = self._decode if self._pass is None else functools.partial(self._pass.blocks, keep_from=keep_from)
        pieces = list(self._converter.window(blocks, start, stop, FRAMES_PER_READ, mono, channel))
        return torch.from_numpy(np.ascontiguousarray(pieces[0] if len(pieces) == 1 else np.concatenate(pieces)).T)

    def blocks(
        self,
        block_frames: int,
        *,
        frame_offset: int = 0,
        num_frames: int = -1,
        mono: bool = False,
        channel: int | None = None,
    ) -> Iterator[torch.Tensor]:
        """Yield a window in pieces of `block_frames` frames and a shorter last one."""
        size = as_int("block_frames", block_frames, 1)
        start, stop = checked_window(frame_offset, num_frames)
        step = min(max(size, _FRAMES_PER_STEP), FRAMES_PER_READ)
        blocks = self._converter.window(self._decode, start, stop, step, mono, optional_int("channel", channel, 0))
        return (torch.from_numpy(piece.T) for piece in _recut(blocks, size))

    def close(self) -> None:
        self._end_pass()
        if self._unused is not None:
            self._unused[0].close()
            self._unused = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _end_pass(self) -> None:
        if self._pass is not None:
            self._pass.close()
            self._pass = None

    def _decode(self, start: int, stop: int, size: int) -> Generator[np.ndarray, None, None]:
        """A decoder serves once. The first call takes the one that read the header."""
        stack, decoder = self._unused or (contextlib.ExitStack(), None)
        self._unused = None
        with stack:
            decoder = decoder or stack.enter_context(open_decoder(self._source, self._track))
            yield from decoder.blocks(start, stop, size)


class _Pass:
    """A decoding from `start` to the end, which pauses between windows and keeps what later ones need."""

    def __init__(self, source: Generator[np.ndarray, None, None], start: int, channels: int) -> None:
        self.kept_from, self.close = start, source.close
        self._source, self._decoded_to = source, start
        self._kept: list[tuple[int, np.ndarray]] = []
        self._nothing = np.empty((0, channels), np.float32)
        self._failure: ValueError | None = None

    def blocks(self, start: int, stop: int, size: int, keep_from: int) -> Iterator[np.ndarray]:
        earlier, self.kept_from = self._kept, max(self.kept_from, keep_from)
        self._kept = [(position, block) for position, block in earlier if position + len(block) > keep_from]
        yield self._nothing
        for position, block in itertools.chain(earlier, self._decode_until(stop)):
            if position + len(block) > start and position < stop:
                yield block[max(0, start - position) : stop - position]

    def _decode_until(self, stop: int) -> Iterator[tuple[int, np.ndarray]]:
        while self._decoded_to < stop:
            if self._failure is not None:  # Every window past the damage meets it, without decoding again.
                raise ValueError(*self._failure.args)
            try:
                block = next(self._source)
            except StopIteration:
                return
            except ValueError as error:
                self._failure = error
                raise
            position = self._decoded_to
            self._decoded_to += len(block)
            if self._decoded_to > self.kept_from:
                self._kept.append((position, block))
            yield position, block


def optional_int(name: str, value: int | None, least: int) -> int | None:
    return None if value is None else as_int(name, value, least)


def checked_window(frame_offset: int, num_frames: int) -> tuple[int, int]:
    """Return the first frame, and the one after the last."""
    start, count = as_int("frame_offset", frame_offset, 0), as_int("num_frames", num_frames, -1)
    return start, END if count == -1 else start + count


def _recut(blocks: Iterator[np.ndarray], size: int) -> Iterator[np.ndarray]:
    held, count = [], 0
    for block in blocks:
        held.append(block)
        count += len(block)
        if count >= size:
            joined, count = np.concatenate(held), count % size
            yield from np.split(joined[: len(joined) - count], len(joined) // size)
            held = [joined[len(joined) - count :]]
    if count:
        yield np.concatenate(held)
