"""Take scores in any form, and hand them to a search as float32 frames on the CPU."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ....native._memory import readable
from ..._arguments import Lengths, as_lengths, warn_if_batch_first
from ..._checks import check_input_lengths

Scores = Tensor | np.ndarray

_SCORES_AT_ONCE = 1 << 20  # A long row is converted a part at a time.


def as_rows(
    scores: Scores | Sequence[Scores], lengths: Lengths | None, batch_first: bool | None, classes: int
) -> list[Scores]:
    """Return a (T, C) view of each row."""
    if isinstance(scores, list | tuple):
        if lengths is not None:
            raise ValueError("lengths must be None when scores is a list, whose rows have their own lengths")
        return [checked(f"scores[{n}]", row, classes, (2,)) for n, row in enumerate(scores)]
    scores = checked("scores", scores, classes, (2, 3))
    rows = scores[None] if scores.ndim == 2 else scores if batch_first else scores.swapaxes(0, 1)
    if lengths is None:
        if scores.ndim == 3 and batch_first is None:
            warn_if_batch_first("scores", scores.shape)
        return list(rows)
    lengths = as_lengths(lengths, "lengths", len(rows)).cpu()
    check_input_lengths(lengths, rows.shape[1], "lengths", "scores")
    return [row[:length] for row, length in zip(rows, lengths.tolist(), strict=True)]


def checked(name: str, scores: Any, classes: int, ranks: tuple[int, ...]) -> Scores:
    if not isinstance(scores, Tensor | np.ndarray):
        raise TypeError(
            f"{name} must be a tensor or an array, such as a model's `.logits`, not {type(scores).__name__}"
        )
    if not (scores.is_floating_point() if isinstance(scores, Tensor) else scores.dtype.kind == "f"):
        raise TypeError(f"{name} must be logits or log-probabilities in floating point, not {scores.dtype}")
    if scores.ndim not in ranks:
        shapes = "(T, C)" + ", (T, N, C) or, with batch_first, (N, T, C)" * (3 in ranks)
        raise ValueError(f"{name} must have shape {shapes}, but has {tuple(scores.shape)}")
    if scores.shape[-1] != classes:
        raise ValueError(
            f"{name} must end in the vocabulary's {classes} classes, but has {scores.shape[-1]}: its shape is "
            f"{tuple(scores.shape)}"
        )
    return readable([name], [scores.detach()])[0] if isinstance(scores, Tensor) else scores


def feed(search: Any, row: Scores, name: str, is_stopped: Callable[[], bool] = bool) -> None:
    """Each call of `advance` is short, so Ctrl-C and `is_stopped` soon end this."""
    for frames in in_parts(row):
        while len(frames):
            if is_stopped():
                return
            taken = search.advance(frames)
            if not taken:
                check_frames(name, row)
            frames = frames[taken:]


def check_frames(name: str, row: Scores) -> None:
    """Raise ValueError at the first frame that has no softmax."""
    start = 0
    for frames in in_parts(row):
        tops = frames.max(1)
        for at in np.flatnonzero(~np.isfinite(tops))[:1]:
            fault = "NaN" if math.isnan(tops[at]) else "+inf" if tops[at] > 0 else "nothing but -inf"
            raise ValueError(f"{name} must be logits or log-probabilities, but frame {start + at} holds {fault}")
        start += len(frames)


def warn_if_probabilities(name: str, row: Scores) -> None:
    first = as_frames(row[:8])
    if len(first) and first.min() >= 0 and first.max() <= 1 and np.allclose(first.sum(1), 1, atol=1e-2):
        warnings.warn(f"{name} looks like probabilities: pass their logarithms, or logits", UserWarning, stacklevel=3)


def in_parts(row: Scores) -> Iterator[np.ndarray]:
    step = _SCORES_AT_ONCE // row.shape[1] + 1
    return (as_frames(row[start : start + step]) for start in range(0, len(row), step))


def as_frames(scores: Scores) -> np.ndarray:
    if isinstance(scores, Tensor):
        scores = scores.to("cpu", torch.float32).numpy(force=True)
    with np.errstate(over="ignore"):
        is_ready = scores.dtype == np.float32 and scores.strides[1] == 4 and scores.flags.aligned
        return scores if is_ready else np.array(scores, np.float32, order="C")
