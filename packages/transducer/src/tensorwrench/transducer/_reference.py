"""The plain definition of the losses, in float64, which the selftest compares with. Autograd gives its gradients."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

_IMPOSSIBLE = -1e200  # Autograd would make NaNs of -inf.


def row_loss(
    tokens: Tensor, steps: Tensor | None, target: Tensor, blank: int, durations: Sequence[int], sigma: float
) -> Tensor:
    """Return one row's loss from the log-probabilities of its tokens (T, U + 1, V) and durations, with no padding."""
    frames, columns, _ = tokens.shape
    labels = torch.cat([target.long(), torch.tensor([blank])]).expand(frames, columns)
    by_blank, by_label = tokens[..., blank] - sigma, tokens.gather(2, labels[..., None])[..., 0] - sigma
    moves = [(1, 0, by_blank), (0, 1, by_label)]  # Frames, labels and log-probabilities.
    if steps is not None:
        moves = [(step, 0, by_blank + steps[..., k]) for k, step in enumerate(durations) if step > 0]
        moves += [(step, 1, by_label + steps[..., k]) for k, step in enumerate(durations)]
    if frames == 0:
        return tokens.sum() + math.inf

    # Element u of anti-diagonal i is the cell (i - u, u).
    u = torch.arange(columns)
    t = torch.arange(frames + columns)[:, None] - u
    edges = []
    for step, emitted, weights in moves:
        is_legal = (t >= 0) & (t + step + emitted <= frames) & (u + emitted < columns)
        edges.append(weights[t.clamp(0, frames - 1), u].where(is_legal, _IMPOSSIBLE).clamp(min=_IMPOSSIBLE).unbind())
    nowhere = tokens.new_full((columns,), _IMPOSSIBLE)
    alpha = [nowhere.where(u > 0, 0)]
    for diagonal in range(1, frames + columns):
        terms = [nowhere]
        for (step, emitted, _), weights_by_diagonal in zip(moves, edges, strict=True):
            source = diagonal - step - emitted
            if source >= 0:
                terms.append((alpha[source] + weights_by_diagonal[source]).roll(emitted))
        alpha.append(torch.stack(terms).logsumexp(0))
    loss = -alpha[-1][-1]
    return loss if loss < -_IMPOSSIBLE / 2 else tokens[:0].sum() + math.inf


def losses(
    logits: Tensor,
    targets: Tensor,
    logit_lengths: Tensor,
    target_lengths: Tensor,
    blank: int,
    durations: Sequence[int] = (),
    sigma: float = 0.0,
    normalise: bool = True,
) -> Tensor:
    """Return each row's loss. The last `len(durations)` logits of a cell are the durations'."""
    classes = logits.shape[3] - len(durations)
    results = []
    for row, target, frames, labels in zip(logits, targets, logit_lengths, target_lengths, strict=True):
        tokens, steps = row[:frames, : labels + 1].double().split([classes, len(durations)], 2)
        tokens = tokens.log_softmax(2) if normalise else tokens
        log_steps = steps.log_softmax(2) if durations else None
        results.append(row_loss(tokens, log_steps, target[:labels], blank % classes, durations, sigma))
    return torch.stack(results)
