"""Mix channels into one."""

import functools
from collections.abc import Iterator

import numpy as np

from ...core._optional import require

_CANCELLED = 0.25  # A mix with less than this share of its channels' power has lost its sound.
_STRIDE = 31  # Power is measured on one frame in so many.
_LEAST_MEASURED = 64  # Fewer frames than this may seem to cancel by chance.


def polarity_frames(sample_rate: int) -> int:
    """Return the length of the stretches in which the channels' polarity is judged: half a second."""
    return max(1, sample_rate // 2)


@functools.cache
def downmix_weights(layout: str | None, channels: int) -> np.ndarray | None:
    """Return each channel's share in FFmpeg's downmix of `layout`, or None if all count alike."""
    if layout is None:
        return None
    av = require("av", "Mixing surround sound")
    speakers = av.AudioLayout(layout).channels
    if len(speakers) != channels or any(speaker.name == "NONE" for speaker in speakers):  # As from a microphone array.
        return None
    impulses = av.AudioFrame.from_ndarray(np.eye(channels, dtype=np.float32).reshape(1, -1), "flt", layout)
    impulses.sample_rate = 48000
    try:
        (mixed,) = av.AudioResampler("flt", "mono").resample(impulses)
    except av.FFmpegError:  # It has no downmix for these loudspeakers.
        return None
    weights = mixed.to_ndarray()[0]
    return weights / weights.sum()


def downmixed(blocks: Iterator[np.ndarray], weights: np.ndarray | None, stretch: int) -> Iterator[np.ndarray]:
    """Yield the mix of `blocks`, which start on a multiple of `stretch` frames."""
    rest = None
    for block in blocks:
        joined = block if rest is None or not len(rest) else np.concatenate([rest, block])
        whole = len(joined) - len(joined) % stretch
        if whole:
            yield _mix(joined[:whole], weights, stretch)
        rest = joined[whole:]
    if rest is not None:
        yield _mix(rest, weights, max(1, len(rest)))


def _mix(block: np.ndarray, weights: np.ndarray | None, stretch: int) -> np.ndarray:
    channels = block.shape[1]
    parts = [block[:, n] if weights is None else block[:, n] * weights[n] for n in range(channels)]
    total = sum(parts[1:], start=parts[0])  # numpy's own sum over a short last axis is many times slower.
    if stretch >= _LEAST_MEASURED * _STRIDE:
        with np.errstate(all="ignore"):  # Samples need not be finite.
            cancels = _powers(total, stretch) < _CANCELLED * sum(_powers(part, stretch) for part in parts)
        for first in np.flatnonzero(cancels) * stretch:
            total[first : first + stretch] = _sum_in_phase([part[first : first + stretch] for part in parts])
    return (total / np.float32(channels) if weights is None else total)[:, None]


def _powers(samples: np.ndarray, stretch: int) -> np.ndarray:
    """Return the power of each stretch, apart from its offset."""
    measured = samples.reshape(-1, stretch)[:, ::_STRIDE].astype(np.float64)
    return measured.var(1)


def _sum_in_phase(parts: list[np.ndarray]) -> np.ndarray:
    """Add the channels, turning over each one that opposes those before it."""
    total = parts[0]
    for part in parts[1:]:
        total = total - part if np.dot(total - total.mean(), part) < 0 else total + part
    return total
