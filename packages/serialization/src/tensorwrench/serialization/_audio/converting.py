"""Choose or mix a recording's channels, and resample them."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from ...core._optional import require
from .decoder import END, Decoder
from .mixing import downmix_weights, downmixed, polarity_frames

Blocks = Callable[[int, int, int], Iterator[np.ndarray]]  # As `Decoder.blocks`.

_FILTER_REACH = 1024  # In frames of the lower rate. Beyond it, soxr's filter is below float32's precision.


class Converter:
    """Gives windows of a recording at `rate`, each equal to that slice of the whole, and decodes little more."""

    def __init__(self, decoder: Decoder, rate: int) -> None:
        self._decoder, self._rate = decoder, rate
        self._stretch = polarity_frames(decoder.sample_rate)
        # The two rates' frames coincide once in a period. Starting there keeps the phase of the whole.
        periods_per_second = math.gcd(rate, decoder.sample_rate)
        self._period_in, self._period_out = decoder.sample_rate // periods_per_second, rate // periods_per_second
        self._margin = math.ceil(_FILTER_REACH / min(self._period_in, self._period_out))

    def first_needed(self, start: int) -> int:
        """Return a frame of the decoder's before which no window from `start` on reads."""
        first = self._first_period(start) * self._period_in
        return first - first % self._stretch

    def window(
        self, blocks: Blocks, start: int, stop: int, size: int, mono: bool, channel: int | None
    ) -> Iterator[np.ndarray]:
        """Yield the frames from `start` to `stop`, made from one call of `blocks`."""
        decoder = self._decoder
        if channel is not None and channel >= decoder.channels:
            raise ValueError(
                f"{decoder.name} has no channel {channel}: it has {decoder.channels}, and --channel or channel= counts "
                "them from 0"
            )
        if self._rate == decoder.sample_rate:
            return self._chosen(blocks, start, stop, size, mono, channel)
        first, last = self._first_period(start), stop // self._period_out + 1 + self._margin
        span = first * self._period_in, min(last * self._period_in, END)
        chosen = self._chosen(blocks, *span, size * self._period_in // self._period_out + 1, mono, channel)
        resampled = self._resampled(chosen, 1 if mono or channel is not None else decoder.channels)
        return sliced(resampled, first * self._period_out, start, stop)

    def _first_period(self, start: int) -> int:
        return max(0, start // self._period_out - self._margin)

    def _chosen(
        self, blocks: Blocks, start: int, stop: int, size: int, mono: bool, channel: int | None
    ) -> Iterator[np.ndarray]:
        channels = self._decoder.channels
        if channel is not None:
            return (block[:, channel, None] for block in blocks(start, stop, size))
        if not mono or channels == 1:
            return blocks(start, stop, size)
        weights = downmix_weights(self._decoder.layout(), channels) if channels > 2 else None
        first, last = start - start % self._stretch, min(stop + -stop % self._stretch, END)
        return sliced(downmixed(blocks(first, last, size), weights, self._stretch), first, start, stop)

    def _resampled(self, blocks: Iterator[np.ndarray], channels: int) -> Iterator[np.ndarray]:
        resampler = require("soxr", "Resampling audio").ResampleStream(self._decoder.sample_rate, self._rate, channels)
        for block in blocks:
            yield resampler.resample_chunk(np.ascontiguousarray(block))
        yield resampler.resample_chunk(np.empty((0, channels), np.float32), last=True)


def sliced(blocks: Iterator[np.ndarray], position: int, start: int, stop: int) -> Iterator[np.ndarray]:
    """Yield the part from `start` to `stop` of `blocks`, which begin at `position`."""
    for block in blocks:
        yield block[max(0, start - position) : max(0, stop - position)]
        position += len(block)
