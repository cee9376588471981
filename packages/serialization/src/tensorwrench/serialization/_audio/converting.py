"""Mix and resample a decoder's blocks."""

import math
from collections.abc import Iterator

import numpy as np

from ...core._optional import require
from .decoder import END, Decoder

_FILTER_REACH = 1024  # In frames of the lower rate. Beyond it, soxr's filter is below float32's precision.


def converted(decoder: Decoder, start: int, stop: int, size: int, rate: int, mono: bool) -> Iterator[np.ndarray]:
    """Yield the frames from `start` to `stop` of the whole recording at `rate`, decoding little more than those."""

    def mixed(first: int, last: int, count: int) -> Iterator[np.ndarray]:
        for block in decoder.blocks(first, last, count):
            yield _mean_of_channels(block) if mono else block

    if rate == decoder.sample_rate:
        yield from mixed(start, stop, size)
        return
    # The two rates' frames coincide once in a period. Starting there keeps the phase of the whole.
    periods_per_second = math.gcd(rate, decoder.sample_rate)
    period_in, period_out = decoder.sample_rate // periods_per_second, rate // periods_per_second
    margin = math.ceil(_FILTER_REACH / min(period_in, period_out))
    first, last = max(0, start // period_out - margin), stop // period_out + 1 + margin
    soxr = require("soxr", "Resampling audio")
    resampler = soxr.ResampleStream(decoder.sample_rate, rate, 1 if mono else decoder.channels)

    def resampled() -> Iterator[np.ndarray]:
        for block in mixed(first * period_in, min(last * period_in, END), size * period_in // period_out + 1):
            yield resampler.resample_chunk(np.ascontiguousarray(block))
        yield resampler.resample_chunk(np.empty((0, block.shape[1]), np.float32), last=True)

    at = first * period_out
    for block in resampled():
        yield block[max(0, start - at) : max(0, stop - at)]
        at += len(block)


def _mean_of_channels(block: np.ndarray) -> np.ndarray:
    """numpy's own mean over a short last axis is many times slower."""
    channels = block.shape[1]
    total = sum((block[:, n : n + 1] for n in range(1, channels)), start=block[:, :1])
    return block if channels == 1 else total / np.float32(channels)
