"""The loss, its gradient and the best path in plain PyTorch.

They state what the kernels compute, and the selftest compares with them. The batch's values must have been checked.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from ._arguments import REDUCTIONS, Batch, loss_dtype
from ._checks import padded_targets


class _Lattice(NamedTuple):
    """Each row's states: a blank, then a label and a blank for each label, then padding."""

    classes: Tensor  # (N, states)
    skips: Tensor  # (N, states): whether a path may come from two states before.
    last: Tensor  # (N, 1): the last blank.
    inside: Tensor  # (T, N, 1): whether the row has this frame.
    scores: Tensor  # (T, N, C), in the working precision.
    emissions: Tensor  # (T, N, states), with -inf outside the row.


def loss(batch: Batch, reduction: int, zero_infinity: bool, from_logits: bool) -> Tensor:
    batch = batch.to(batch.log_probs.device)
    lattice = _lattice(batch, from_logits)
    losses = _losses(batch, lattice, _forward(lattice, lattice.emissions, _sum)[-1], from_logits)
    if zero_infinity:
        losses = losses.masked_fill(losses == math.inf, 0)
    if reduction != REDUCTIONS["none"]:
        losses = (losses * _weights(batch, reduction, losses.dtype)).sum()
    return losses.to(loss_dtype(batch.log_probs))


def gradient(upstream: Tensor, batch: Batch, reduction: int, from_logits: bool) -> Tensor:
    batch = batch.to(batch.log_probs.device)
    lattice = _lattice(batch, from_logits)
    alphas = _forward(lattice, lattice.emissions, _sum)
    losses = _losses(batch, lattice, alphas[-1], from_logits)[:, None]
    # Walk back from the end, splitting each state's posterior between the states that lead to it.
    posterior = _ending(lattice, alphas[-1]).softmax(1)
    occupancy = torch.zeros_like(lattice.scores)
    for t in reversed(range(len(occupancy))):
        occupancy[t].scatter_add_(1, lattice.classes, posterior)
        stay, step, skip = posterior * _sources(lattice, alphas[t]).softmax(0).nan_to_num(0)
        earlier = stay + _shift(step, -1, 0) + _shift(skip, -2, 0)
        posterior = earlier.where(lattice.inside[t], posterior)
    result = lattice.scores.exp() - occupancy if from_logits else -occupancy
    scale = (upstream * _weights(batch, reduction, result.dtype))[:, None]
    result = result.masked_fill(losses.isnan(), math.nan) * scale
    result = result.where(lattice.inside & (losses != math.inf) & (scale != 0), 0)
    return torch.empty_like(batch.log_probs).copy_(result)


def align(batch: Batch) -> tuple[Tensor, Tensor]:
    batch = batch.to(batch.log_probs.device)
    lattice = _lattice(batch, from_logits=False)
    # Finite scores keep -inf for the states that no path reaches, so that the path is valid whatever the scores.
    bound = 1e290 if lattice.scores.dtype == torch.float64 else 1e30
    alphas = _forward(lattice, lattice.emissions.nan_to_num(-bound).clamp(-bound, bound), lambda x: x.amax(0))
    ends = _ending(lattice, alphas[-1])
    state = lattice.last - (ends.amax(1, keepdim=True) > ends.gather(1, lattice.last)).long()
    labels = torch.empty_like(lattice.inside, dtype=torch.int64)
    for t in reversed(range(len(labels))):
        labels[t] = lattice.classes.gather(1, state).where(lattice.inside[t], batch.blank)
        state = state - _sources(lattice, alphas[t]).argmax(0).gather(1, state) * lattice.inside[t]
    undefined = lattice.emissions.isnan().any(2, keepdim=True).any(0)
    scores = batch.log_probs.gather(2, labels).masked_fill(undefined, math.nan).where(lattice.inside, 0)
    return labels[..., 0].T.contiguous(), scores[..., 0].T.contiguous()


def _lattice(batch: Batch, from_logits: bool) -> _Lattice:
    device = batch.log_probs.device
    labels, used = padded_targets(batch.targets, batch.target_lengths)
    classes = torch.full((len(labels), 2 * labels.shape[1] + 1), batch.blank, device=device)
    classes[:, 1::2] = labels.where(used, batch.blank).long()
    last = 2 * batch.target_lengths.long()[:, None]
    inside = (torch.arange(len(batch.log_probs), device=device)[:, None] < batch.input_lengths)[..., None]
    scores = batch.log_probs.to(torch.float32 if device.type == "mps" else torch.float64)
    scores = scores.log_softmax(2) if from_logits else scores
    emissions = scores.gather(2, classes.expand(len(scores), -1, -1))
    emissions = emissions.where(inside & (torch.arange(classes.shape[1], device=device) <= last), -math.inf)
    return _Lattice(classes, classes != _shift(classes, 2, batch.blank), last, inside, scores, emissions)


def _forward(lattice: _Lattice, emissions: Tensor, combine: Callable[[Tensor], Tensor]) -> list[Tensor]:
    """Return the score of each state before each frame, and after the last."""
    alphas = [torch.full_like(emissions[0], -math.inf)]
    alphas[0][:, 0] = 0
    for emission, inside in zip(emissions, lattice.inside, strict=True):
        alphas.append((combine(_sources(lattice, alphas[-1])) + emission).where(inside, alphas[-1]))
    return alphas


def _sources(lattice: _Lattice, alpha: Tensor) -> Tensor:
    """Stack the scores of staying in each state, stepping to it and skipping to it."""
    return torch.stack(
        [alpha, _shift(alpha, 1, -math.inf), _shift(alpha, 2, -math.inf).where(lattice.skips, -math.inf)]
    )


def _sum(sources: Tensor) -> Tensor:
    return sources.logsumexp(0)


def _ending(lattice: _Lattice, alpha: Tensor) -> Tensor:
    """Keep the scores of the two states that a path may end in."""
    states = torch.arange(alpha.shape[1], device=alpha.device)
    return alpha.where((states == lattice.last) | (states == lattice.last - 1), -math.inf)


def _losses(batch: Batch, lattice: _Lattice, alpha: Tensor, from_logits: bool) -> Tensor:
    losses = 0 - _ending(lattice, alpha).logsumexp(1)
    if from_logits:  # A label that is the blank makes some paths count twice. Otherwise only rounding goes below 0.
        losses = losses.where((lattice.classes != batch.blank).sum(1) < batch.target_lengths, losses.clamp(min=0))
    losses = losses.where((lattice.emissions < math.inf).all(2).all(0), math.nan)
    labels = torch.arange(alpha.shape[1], device=alpha.device)[3::2] < lattice.last
    too_short = batch.target_lengths + (labels & ~lattice.skips[:, 3::2]).sum(1) > batch.input_lengths
    return losses.masked_fill(too_short | (losses.to(loss_dtype(batch.log_probs)) == math.inf), math.inf)


def _weights(batch: Batch, reduction: int, dtype: torch.dtype) -> Tensor:
    lengths = batch.target_lengths.to(dtype)
    return 1 / (len(lengths) * lengths.clamp(min=1)) if reduction == REDUCTIONS["mean"] else torch.ones_like(lengths)


def _shift(values: Tensor, steps: int, fill: float) -> Tensor:
    """Move each row `steps` states to the right."""
    padded = torch.nn.functional.pad(values, (max(steps, 0), max(-steps, 0)), value=fill)
    return padded[:, max(-steps, 0) :][:, : values.shape[1]]
