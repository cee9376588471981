"""Find when each label of a known target is spoken."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from ._arguments import Lengths, as_batch, time_first
from ._operators import best_path


class Alignment(NamedTuple):
    """Each frame's class on the best path, and its score. Past a row's length they are the blank and 0."""

    labels: Tensor
    scores: Tensor


class TokenSpan(NamedTuple):
    """One label of a target, the frames [start, end) that it takes, and its mean score over them."""

    token: int
    start: int
    end: int
    score: float


def forced_align(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Lengths,
    target_lengths: Lengths,
    blank: int = 0,
    *,
    batch_first: bool = False,
) -> Alignment:
    """Return the highest-scoring path that spells each row's target.

    The arguments are those of `ctc_loss`, but no label may be the blank. Logits serve as well as their log-softmax.
    `labels` (int64) and `scores` (of the input's dtype, without gradient) have shape (N, T), or (T,) for (T, C) input.
    A row with a NaN among the scores of its labels or the blank gets NaN scores. With `batch_first`, `log_probs` is
    (N, T, C).

    Raises:
        RuntimeError: if a target needs more frames than its row has.
        ValueError: if `log_probs` holds probabilities.

    >>> log_probs = torch.tensor([[-1.0, 0, -9], [0, 0, -5], [-9, -9, 0]]).unsqueeze(1)
    >>> forced_align(log_probs, torch.tensor([[1, 2]]), [3], [2])
    Alignment(labels=tensor([[1, 0, 2]]), scores=tensor([[0., 0., 0.]]))
    """
    batched, *rest = as_batch(time_first(log_probs, batch_first), targets, input_lengths, target_lengths, blank)
    labels, scores = best_path(batched.detach(), *rest)
    return Alignment(labels, scores) if log_probs.dim() == 3 else Alignment(labels[0], scores[0])


def token_spans(labels: Tensor, scores: Tensor, blank: int = 0) -> list[list[TokenSpan]]:
    """Return each row's spans, one for each label of its target, from the result of `forced_align`.

    `labels` and `scores` have shape (N, T), and (T,) counts as a batch of one. Pass `scores.exp()` to have each span's
    mean probability.

    >>> token_spans(torch.tensor([[0, 7, 7, 0, 7]]), torch.tensor([[0.0, -1, -2, 0, -4]]))
    [[TokenSpan(token=7, start=1, end=3, score=-1.5), TokenSpan(token=7, start=4, end=5, score=-4.0)]]
    """
    if not isinstance(labels, Tensor) or not isinstance(scores, Tensor):
        raise TypeError(f"labels and scores must be tensors, not {type(labels).__name__} and {type(scores).__name__}")
    if labels.dim() not in (1, 2) or labels.shape != scores.shape:
        raise RuntimeError(
            f"labels and scores must both be (N, T) or (T,), not {tuple(labels.shape)} and {tuple(scores.shape)}"
        )
    if labels.is_floating_point():
        raise RuntimeError(f"labels must be integral, not {labels.dtype}")
    rows = zip(torch.atleast_2d(labels).tolist(), torch.atleast_2d(scores).tolist(), strict=True)
    return [list(_spans(row_labels, row_scores, blank)) for row_labels, row_scores in rows]


def _spans(labels: list[int], scores: list[float], blank: int) -> Iterator[TokenSpan]:
    end = 0
    for token, run in itertools.groupby(labels):
        start, end = end, end + len(list(run))
        if token != blank:
            yield TokenSpan(token, start, end, sum(scores[start:end]) / (end - start))
