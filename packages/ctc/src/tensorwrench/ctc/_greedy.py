"""Turn scores into label sequences."""

import torch
from torch import Tensor

from ..decoding.scores import check_time_first
from ..native._memory import readable
from ._arguments import Lengths, as_lengths, as_scores, count_lengths, time_first
from ._checks import check_input_lengths


def greedy_decode(
    log_probs: Tensor, input_lengths: Lengths | None = None, blank: int = 0, *, batch_first: bool | None = None
) -> list[list[int]]:
    """Return each row's labels: the best class of each frame, with repeats merged and then blanks dropped.

    Args:
        log_probs: log-probabilities or logits of shape (T, N, C). (T, C) counts as a batch of one.
        input_lengths: each row's number of frames, T by default.
        blank: the class of the blank.
        batch_first: whether `log_probs` is (N, T, C), as Hugging Face models give it. Left out, the layout is
            (T, N, C).

    Raises:
        ValueError: if `batch_first` is left out and `log_probs` looks like (N, T, C): the number of lengths is that of
            its first axis only, or there are no lengths and its first axis is the shorter.
        RuntimeError: if a frame within its row's length holds a NaN, and so has no best class.

    >>> frames = torch.tensor([1, 1, 0, 1, 2, 2])
    >>> greedy_decode(torch.eye(3)[frames].unsqueeze(1), [6])
    [[1, 1, 2]]
    """
    given = log_probs
    log_probs, blank = as_scores(time_first(log_probs, batch_first), blank)
    if batch_first is None and given.dim() == 3:
        check_time_first("log_probs", given.shape, None if input_lengths is None else count_lengths(input_lengths))
    frames, rows, classes = log_probs.shape
    if classes == 0:
        raise RuntimeError(f"log_probs must have at least one class, but its shape is {tuple(log_probs.shape)}")
    lengths = as_lengths([frames] * rows if input_lengths is None else input_lengths, "input_lengths", rows)
    log_probs, lengths = readable(("log_probs", "input_lengths"), (log_probs, lengths))
    lengths = lengths.cpu()
    check_input_lengths(lengths, frames)
    top, best = log_probs.detach().max(2)
    best = (
        best.masked_fill_(top.isnan(), -1)
        .T.cpu()
        .masked_fill_(torch.arange(frames, device="cpu") >= lengths[:, None], blank)
    )
    if (best < 0).any():
        row, frame = (best < 0).nonzero()[0].tolist()
        raise RuntimeError(f"log_probs must not hold NaN, but does in frame {frame} of row {row}")
    keep = best != blank
    keep[:, 1:] &= best[:, 1:] != best[:, :-1]
    return [labels.tolist() for labels in best[keep].split(keep.sum(1).tolist())]
