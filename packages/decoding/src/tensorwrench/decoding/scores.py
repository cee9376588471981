"""Check a CTC model's scores, given as arrays or tensors, and read them as float32 frames on the CPU.

The beam search and the aligner share these. Write a decoder of your own on them to take the same inputs.
"""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ..core._checks import as_int, check_storage_size
from ..core._optional import is_instance

if TYPE_CHECKING:
    from torch import Tensor

Scores: TypeAlias = "Tensor | np.ndarray"
Lengths: TypeAlias = "Tensor | np.ndarray | Sequence[int] | Sequence[Tensor] | int"

_SCORES_AT_ONCE = 1 << 20  # A long row is converted one block of this many scores at a time.


def split_rows(
    scores: "Scores | Sequence[Scores]", lengths: "Lengths | None", batch_first: bool | None, classes: int
) -> list[Scores]:
    """Return a (T, C) view of each row of a batch. The arguments are those of a call to `BeamDecoder`."""
    if isinstance(scores, list | tuple):
        if lengths is not None:
            raise ValueError("lengths must be None when scores is a list, whose rows have their own lengths")
        return [check_scores(f"scores[{n}]", row, classes) for n, row in enumerate(scores)]
    batch = check_scores("scores", scores, classes, batched=True)
    counts = None if lengths is None else _as_frame_counts(lengths)
    if batch.ndim == 3 and batch_first is None:
        check_time_first("scores", batch.shape, None if counts is None else len(counts))
    rows = batch[None] if batch.ndim == 2 else batch if batch_first else batch.swapaxes(0, 1)
    if counts is None:
        return list(rows)
    if len(counts) != len(rows):
        raise ValueError(f"lengths must be of size batch_size, which is {len(rows)}, but has {len(counts)} elements")
    for n, count in enumerate(counts):
        if not 0 <= count <= rows.shape[1]:
            bound = "at least 0" if count < 0 else f"at most {rows.shape[1]}, the number of frames in scores"
            raise ValueError(f"lengths must be {bound}, but row {n} has {count}")
    return [row[:count] for row, count in zip(rows, counts, strict=True)]


def check_time_first(name: str, shape: Sequence[int], rows: int | None) -> None:
    """Raise ValueError if scores whose layout was not given look like (N, T, C). `rows` counts their lengths."""
    first, second, _ = shape
    looks_batch_first = first < second if rows is None else rows == first != second
    if looks_batch_first:
        raise ValueError(
            f"{name} of shape {tuple(shape)} needs batch_first: pass batch_first=True if it is (N, T, C), with "
            f"{first} rows of {second} frames, or batch_first=False if it is (T, N, C)"
        )


def check_scores(name: str, scores: Any, classes: int, batched: bool = False) -> Scores:
    """Check the type and shape of one row, (T, C), or with `batched` of a batch too. A tensor is returned detached."""
    is_tensor = is_instance(scores, "torch", "Tensor")
    if not (is_tensor or isinstance(scores, np.ndarray)):
        raise TypeError(
            f"{name} must be a tensor or an array, such as a model's `.logits`, not {type(scores).__name__}"
        )
    if not (scores.is_floating_point() if is_tensor else scores.dtype.kind == "f"):
        raise TypeError(f"{name} must be logits or log-probabilities in floating point, not {scores.dtype}")
    if scores.ndim not in ((2, 3) if batched else (2,)):
        shapes = "(T, C), (T, N, C) or, with batch_first, (N, T, C)" if batched else "(T, C)"
        raise ValueError(f"{name} must have shape {shapes}, but has {tuple(scores.shape)}")
    if scores.shape[-1] != classes:
        raise ValueError(
            f"{name} must end in the vocabulary's {classes} classes, but has {scores.shape[-1]}: its shape is "
            f"{tuple(scores.shape)}"
        )
    if not is_tensor:
        return scores
    check_storage_size(name, scores)
    return scores.detach()


def check_frames(name: str, row: Scores) -> None:
    """Raise ValueError at the first frame of a row that has no softmax."""
    start = 0
    for frames in frame_blocks(row):
        tops = frames.max(1)
        is_finite = np.isfinite(tops)
        if not is_finite.all():
            at = is_finite.argmin()
            fault = "NaN" if math.isnan(tops[at]) else "+inf" if tops[at] > 0 else "nothing but -inf"
            raise ValueError(f"{name} must be logits or log-probabilities, but frame {start + at} holds {fault}")
        start += len(frames)


def refuse_probabilities(name: str, row: Scores) -> None:
    """Raise ValueError if a row holds probabilities: no score is negative, and each frame sums to 1 or is zero padding.

    A softmax of them would be nearly flat, and would decode to the wrong text.
    """
    if len(row) == 0 or not _sums_to_one(as_frames(row[:1])).all():
        return
    if all((_sums_to_one(frames) | ~frames.any(1)).all() for frames in frame_blocks(row)):
        raise ValueError(f"{name} must be logits or log-probabilities, but holds probabilities: pass their logarithms")


def frame_blocks(row: Scores) -> Iterator[np.ndarray]:
    """Yield a row as `as_frames` gives it, in blocks of a few megabytes."""
    step = _SCORES_AT_ONCE // row.shape[1] + 1
    return (as_frames(row[start : start + step]) for start in range(0, len(row), step))


def as_frames(row: Scores) -> np.ndarray:
    """Return (T, C) scores as a float32 array whose frames are contiguous. It may share their memory."""
    array = row if isinstance(row, np.ndarray) else row.cpu().float().numpy(force=True)
    with np.errstate(over="ignore"):
        is_ready = array.dtype == np.float32 and array.strides[1] == 4 and array.flags.aligned
        return array if is_ready else np.array(array, np.float32, order="C")


def _sums_to_one(frames: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        return (frames.min(1) >= 0) & (abs(frames.sum(1) - 1) < 1e-2)  # bfloat16 rounds a sum by up to 4e-3.


def _as_frame_counts(lengths: Any) -> list[int]:
    if is_instance(lengths, "torch", "Tensor"):
        check_storage_size("lengths", lengths)
    if hasattr(lengths, "tolist"):
        lengths = lengths.reshape(-1).tolist()
    return [as_int("each of lengths", count) for count in (lengths if isinstance(lengths, Sequence) else [lengths])]
