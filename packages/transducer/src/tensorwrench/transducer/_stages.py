"""The three stages of every loss, each on a kernel or on the fallback. csrc/problem.h describes them.

They take real tensors on one device, with int64 transcripts and a blank that is not negative.
"""

from collections.abc import Sequence

from torch import Tensor

from . import _fallback
from ._kernels import kernels
from ._transcripts import Transcripts


def summarise(logits: Tensor, transcripts: Transcripts, blank: int, normalise: bool = True) -> Tensor:
    """Return the summaries (N, T, U + 1, 5) of logits (N, T, U + 1, V)."""
    target = kernels.target(logits.device)
    if target.module is None:
        return _fallback.summarise(logits, transcripts, blank, normalise)
    return target.run("summarise", logits=logits, **transcripts._asdict(), blank=blank, normalise=normalise)


def solve(
    summaries: Tensor,
    duration_logits: Tensor | None,
    transcripts: Transcripts,
    durations: Sequence[int],
    sigma: float,
    normalise: bool = True,
) -> tuple[Tensor, Tensor]:
    """Return each row's loss, and the factors of each cell's gradient. RNN-T has no durations."""
    target = kernels.target(summaries.device)
    if target.module is None:
        return _fallback.solve(summaries, duration_logits, transcripts, durations, sigma, normalise)
    options = {"durations": durations, "sigma": sigma, "normalise": normalise}
    return target.run("solve", summaries=summaries, duration_logits=duration_logits, **transcripts._asdict(), **options)


def expand(
    logits: Tensor, factors: Tensor, upstream: Tensor, blank: int, clamp: float = -1.0, in_place: bool = False
) -> Tensor:
    """Return the logits' gradient, for an upstream gradient of each row."""
    target = kernels.target(logits.device)
    if target.module is None:
        gradient = _fallback.expand(logits, factors, upstream, blank, clamp)
        return logits.copy_(gradient) if in_place else gradient
    options = {"blank": blank, "clamp": clamp, "in_place": in_place}
    return target.run("expand", logits=logits, factors=factors, upstream=upstream, **options)
