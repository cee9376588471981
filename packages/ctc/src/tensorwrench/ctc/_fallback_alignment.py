"""The best path in plain PyTorch, for where our kernels cannot run. It takes the same decisions as they do.

Like them, it keeps the states' scores only at checkpoints, and traces the path back a segment at a time. A path moves
by at most two states in a frame, so only a narrow window of each segment is computed again.
"""

import math

import torch
from torch import Tensor

from ._arguments import Batch
from ._checks import padded_targets

_LEAST_SEGMENT = 256  # Frames.


def align(batch: Batch) -> tuple[Tensor, Tensor]:
    """Return each frame's class and its score, as (N, T). The batch's values must have been checked."""
    device, (frames, rows, _) = batch.log_probs.device, batch.log_probs.shape
    batch = batch.to(device)
    targets, used = padded_targets(batch.targets, batch.target_lengths)
    classes = torch.full((rows, 2 * targets.shape[1] + 1), batch.blank, device=device)
    classes[:, 1::2] = targets.where(used, batch.blank).long()
    states = classes.shape[1]
    inside = (torch.arange(frames, device=device)[:, None] < batch.input_lengths)[..., None]
    shortest = int(batch.input_lengths.min())

    dtype = torch.float32 if device.type == "mps" else torch.float64
    # Finite scores keep -inf for the states that no path reaches, so that the path is valid whatever the scores.
    bound = 1e290 if dtype == torch.float64 else 1e30
    skip_scores = torch.zeros(classes.shape, dtype=dtype, device=device)
    skip_scores[:, 2:].masked_fill_(classes[:, 2:] == classes[:, :-2], -math.inf)

    def advance(alpha: Tensor, t: int, classes: Tensor, skip_scores: Tensor) -> Tensor:
        """Each row of `alpha` starts with two more states, which no path reaches."""
        emissions = batch.log_probs[t].to(dtype).nan_to_num(-bound).clamp_(-bound, bound).gather(1, classes)
        result = torch.empty_like(alpha)
        result[:, :2] = -math.inf
        best = torch.add(alpha[:, :-2], skip_scores, out=result[:, 2:])
        torch.maximum(best, alpha[:, 1:-1], out=best)
        torch.maximum(best, alpha[:, 2:], out=best).add_(emissions)
        return result if t < shortest else result.where(inside[t], alpha)

    step = max(_LEAST_SEGMENT, round((frames * states / 4) ** (1 / 3)))  # The least memory for checkpoints and window.
    starts = range(0, frames, step)
    alpha = torch.full((rows, 2 + states), -math.inf, dtype=dtype, device=device)
    alpha[:, 2] = 0
    checkpoints = alpha.new_empty(len(starts), *alpha.shape)
    for t in range(frames):
        if t % step == 0:
            checkpoints[t // step] = alpha
        alpha = advance(alpha, t, classes, skip_scores)

    last = 2 * batch.target_lengths.long()[:, None]
    state = last - (alpha.gather(1, last + 1) > alpha.gather(1, last + 2)).long()
    labels = torch.empty((frames, rows, 1), dtype=torch.int64, device=device)
    width, sources = min(2 * step + 1, states), torch.tensor([2, 1, 0], device=device)
    for start in reversed(starts):
        first = (state + 1 - width).clamp(min=0)
        window = first + torch.arange(width + 2, device=device)
        window_classes, window_skips = classes.gather(1, window[:, :-2]), skip_scores.gather(1, window[:, :-2])
        alphas = [checkpoints[start // step].gather(1, window)]
        times = range(start, min(start + step, frames))
        for t in times[:-1]:
            alphas.append(advance(alphas[-1], t, window_classes, window_skips))
        for t in reversed(times):
            labels[t] = classes.gather(1, state)
            arrivals = alphas.pop().gather(1, state - first + sources)  # By staying, stepping and skipping.
            arrivals[:, 2:] += skip_scores.gather(1, state)
            state = state - arrivals.argmax(1, keepdim=True) * inside[t]

    labels.masked_fill_(~inside, batch.blank)
    undefined = (batch.log_probs.isnan() & inside).any(0).gather(1, classes).any(1, keepdim=True)
    scores = batch.log_probs.gather(2, labels).masked_fill(undefined, math.nan).where(inside, 0)
    return labels[..., 0].T.contiguous(), scores[..., 0].T.contiguous()
