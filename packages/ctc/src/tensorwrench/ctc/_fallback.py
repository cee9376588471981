"""The loss on torch's own CTC kernels, for where ours cannot run.

torch's kernels never see the scores. They get a table with a column for each class that a row uses, shifted so that
each frame's best is 0. In it the blank differs from every label, and nothing that the row ignores can be read. Their
gradient is then turned into the states' posteriors, from which the true derivative follows.

They wait for a GPU whatever they are given, so the labels are checked and indexed on the host, which saves launches.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..native._torch_private import ctc_backward, ctc_forward
from ._arguments import REDUCTIONS, Batch, loss_dtype
from ._checks import checked_on_host

# Sums of logarithms lose digits as they grow. Above this loss, float32 would leave the posteriors too few.
_LARGEST_FLOAT32_LOSS = 2.0**14


class Lattice(NamedTuple):
    """What the gradient needs from the loss. W counts the columns, the blank's first."""

    classes: Tensor  # (N, W): each column's class.
    labels: Tensor  # The concatenated targets, as columns.
    divisors: Tensor  # (N,): what "mean" divides each loss by.
    outside: Tensor  # (T, N, W): whether the row lacks this frame or column.
    emissions: Tensor  # (T, N, W)
    alphas: Tensor
    shifted_losses: Tensor
    losses: Tensor
    log_softmax: Tensor | None  # Of logits.
    lengths: tuple[list[int], list[int]]


def loss(batch: Batch, reduction: int, zero_infinity: bool, from_logits: bool) -> tuple[Tensor, Lattice]:
    host = checked_on_host(batch)
    rows = batch.log_probs.shape[1]
    device, dtype = batch.log_probs.device, loss_dtype(batch.log_probs)
    log_softmax = batch.log_probs.log_softmax(2, dtype) if from_logits else None  # A GPU does it meanwhile.
    tables, has_blank_label = _index_tables(host)
    packed = torch.from_numpy(np.concatenate([table.ravel() for table in tables])).to(device)
    classes, column_frames, labels, divisors, times = packed.split([table.size for table in tables])
    classes, outside = classes.view(rows, -1), times.view(-1, 1, 1) >= column_frames.view(rows, -1)

    emissions, shifts = _emissions(batch.log_probs if log_softmax is None else log_softmax, classes, outside, dtype)
    labels = labels.to(emissions.device)
    lengths = host.input_lengths.tolist(), host.target_lengths.tolist()
    shifted_losses, alphas = ctc_forward(emissions, labels, *lengths, 0, False)

    losses = (shifted_losses - shifts.sum((0, 2))).to(device, dtype)
    result = losses.clamp(min=0) if from_logits else losses.clone()
    if from_logits and has_blank_label.any():  # Some of its paths count twice. Otherwise only rounding goes below 0.
        result = losses.where(torch.from_numpy(has_blank_label).to(device), result)
    if zero_infinity:
        result.nan_to_num_(math.nan, 0, -math.inf)
    if reduction == REDUCTIONS["mean"]:
        result /= divisors
    lattice = Lattice(
        classes, labels, divisors, outside, emissions, alphas, shifted_losses, losses, log_softmax, lengths
    )
    return result if reduction == REDUCTIONS["none"] else result.sum(), lattice


def gradient(upstream: Tensor, log_probs: Tensor, lattice: Lattice, reduction: int) -> Tensor:
    """Return the gradient, laid out like `log_probs`."""
    dtype = lattice.emissions.dtype
    scale = upstream / lattice.divisors if reduction == REDUCTIONS["mean"] else upstream
    is_zero = lattice.outside[..., :1] | ((lattice.losses == math.inf) | (scale == 0))[:, None]
    scale = (scale + 0 * lattice.losses).to(dtype)[:, None].masked_fill(is_zero, 0)  # Keeps NaN.
    posteriors = _posteriors(log_probs, lattice).to(dtype).to(log_probs.device)
    # A frame's posteriors add up to 1. Most of their error is common to the frame, and this removes it.
    posteriors.mul_(scale / posteriors.sum(2, keepdim=True)).masked_fill_(is_zero, 0)

    result = torch.empty_like(log_probs, dtype=dtype)
    if lattice.log_softmax is None:
        torch.sub(scale.expand_as(result), scale, out=result)  # Zeros, but NaN in a row that is NaN.
    else:
        torch.exp(lattice.log_softmax, out=result).mul_(scale).masked_fill_(is_zero, 0)
    return result.scatter_add_(2, lattice.classes.expand_as(posteriors), posteriors.neg_()).to(log_probs.dtype)


def _emissions(scores: Tensor, classes: Tensor, outside: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """Return the shifted table, where torch's kernels can read it, and each frame's shift: NaN for NaN or +inf."""
    table = scores.gather(2, classes.expand(len(scores), -1, -1))
    if not table.is_cuda:  # Other accelerators may have neither those kernels nor float64.
        table, outside = table.cpu(), outside.cpu()
    table = table.to(dtype).masked_fill_(outside, -math.inf)
    shifts = table.amax(2, keepdim=True).nan_to_num_(math.nan, math.nan, 0)
    return table.sub_(shifts), shifts


def _posteriors(log_probs: Tensor, lattice: Lattice) -> Tensor:
    """Return each column's posterior at each frame, up to a factor for the frame. Rows with no path hold anything."""
    # torch's kernel takes some of these to be contiguous, and a saved-tensor hook may return views.
    kept = lattice.emissions, lattice.labels, lattice.shifted_losses, lattice.alphas
    emissions, labels, losses, alphas = (tensor.contiguous() for tensor in kept)
    if emissions.dtype == torch.float32 and losses.nan_to_num(0, 0).max().item() > _LARGEST_FLOAT32_LOSS:
        emissions, _ = _emissions(log_probs, lattice.classes, lattice.outside, torch.float64)  # Logits serve too.
        losses, alphas = ctc_forward(emissions, labels, *lattice.lengths, 0, False)
    # torch gives exp(emissions) - posteriors, and NaN for an emission of -inf.
    theirs = ctc_backward(torch.ones_like(losses), emissions, labels, *lattice.lengths, losses, alphas, 0, False)
    return emissions.exp().sub_(theirs).nan_to_num_(0, math.inf, -math.inf)


def _index_tables(host: Batch) -> tuple[list[np.ndarray], np.ndarray]:
    """Return the integers that go to the device, and which rows have the blank among their labels.

    They are each column's class, each column's number of frames, each label's column, the divisors, and range(T).
    """
    frames, rows, classes = host.log_probs.shape
    labels, input_lengths, counts = (tensor.long().numpy(force=True) for tensor in host[1:4])
    if labels.ndim == 2:
        labels = labels[np.arange(labels.shape[1]) < counts[:, None]]
    row_of_label, positions = np.repeat(np.arange(rows), counts), np.arange(len(labels))

    # Of a row's equal labels, one position stands for all. Those positions, in their order, are the row's columns.
    keys, position_of_key = row_of_label * classes + labels, np.empty(rows * classes, np.int64)
    position_of_key[keys] = positions
    stand_ins = position_of_key[keys]
    ranks = np.concatenate(([0], np.cumsum(stand_ins == positions)))
    ends = np.cumsum(counts)
    ranks_before = ranks[ends - counts]
    columns, widths = ranks[stand_ins + 1] - ranks_before[row_of_label], ranks[ends] - ranks_before + 1

    column_classes = np.full((rows, widths.max()), host.blank, np.int64)
    column_classes[row_of_label, columns] = labels
    column_frames = (np.arange(widths.max()) < widths[:, None]) * input_lengths[:, None]
    has_blank_label = np.zeros(rows, bool)
    has_blank_label[row_of_label[labels == host.blank]] = True
    return [column_classes, column_frames, columns, rows * np.maximum(counts, 1), np.arange(frames)], has_blank_label
