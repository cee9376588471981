"""The three stages on torch's own kernels, by the method of csrc/lattice.h.

The logits are taken a row at a time, so that no temporary is as large as they are. The lattices are solved on the CPU,
since not every device has float64, with one step for each anti-diagonal.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ._arguments import loss_dtype
from ._fields import BLANK_GRADIENT, LABEL, LABEL_GRADIENT, NO_LABEL, PEAK, SCALE, SUMMARY_FIELDS
from ._transcripts import Transcripts

_LEAST_PART = 2**20  # Elements. Smaller rows are taken several at a time.


def _parts(logits: Tensor) -> list[slice]:
    rows = max(_LEAST_PART // logits[0].numel(), 1)
    return [slice(start, start + rows) for start in range(0, len(logits), rows)]


def summarise(logits: Tensor, transcripts: Transcripts, blank: int, normalise: bool) -> Tensor:
    _, frames, columns, _ = logits.shape
    labels = transcripts.next_labels(columns, NO_LABEL)[:, None, :, None].expand(-1, frames, -1, -1)
    summaries = logits.new_empty((*logits.shape[:3], SUMMARY_FIELDS), dtype=loss_dtype(logits))
    for rows in _parts(logits):
        part, label = logits[rows].to(summaries.dtype), labels[rows]
        index = label.where(label != NO_LABEL, blank)
        label_logit = part.gather(3, index).where(label != NO_LABEL, -math.inf)
        peak = others = torch.zeros_like(label_logit)
        if normalise:
            peak = part.amax(3, keepdim=True)
            exponentials = (part - peak).exp_().scatter_(3, index, 0)
            exponentials[..., blank] = 0
            others = exponentials.sum(3, keepdim=True)
        summaries[rows] = torch.cat([part[..., blank, None], label_logit, peak, others, label.to(part.dtype)], 3)
    return summaries


def solve(
    summaries: Tensor,
    duration_logits: Tensor | None,
    transcripts: Transcripts,
    durations: Sequence[int],
    sigma: float,
    normalise: bool,
) -> tuple[Tensor, Tensor]:
    transcripts = transcripts.to(torch.device("cpu"))
    blank_logit, label_logit, peak, others, label = summaries.cpu().double().unbind(3)
    tokens = torch.stack([blank_logit, label_logit]) - peak
    blank_weight, label_weight = tokens.exp()
    total = blank_weight + label_weight + others
    edges = (tokens - total.log() if normalise else tokens)[:, None] - sigma  # (blank or label, duration, N, T, U + 1)
    moves = [(1, 0), (0, 1)]
    if duration_logits is not None:
        log_durations = duration_logits.cpu().double().log_softmax(3).movedim(3, 0)
        edges = edges + log_durations
        moves = [(duration, emitted) for emitted in (0, 1) for duration in durations]

    losses, posteriors = _walk(edges.flatten(0, 1), moves, transcripts)
    losses, posteriors = losses.to(summaries.dtype), posteriors.view(edges.shape)
    by_blank, by_label = posteriors.sum(1)
    occupancy = by_blank + by_label
    fields = [-by_blank, -by_label, peak, torch.zeros_like(peak), label, occupancy]
    if normalise:
        fields[BLANK_GRADIENT] = (by_label * blank_weight - by_blank * (label_weight + others)) / total
        fields[LABEL_GRADIENT] = (by_blank * label_weight - by_label * (blank_weight + others)) / total
        fields[SCALE] = occupancy / total
    if duration_logits is not None:
        fields.extend(occupancy * log_durations.exp() - posteriors.sum(0))

    row_losses = losses[:, None, None]
    filling = torch.zeros_like(peak).masked_fill(
        transcripts.valid_cells(*peak.shape[1:]) & row_losses.isnan(), math.nan
    )
    is_visited = (occupancy > 0) & row_losses.isfinite()
    factors = torch.stack(fields, 3).where(is_visited[..., None], filling[..., None])
    factors[..., LABEL].masked_fill_(~is_visited, NO_LABEL)
    return losses.to(summaries.device), factors.to(summaries.dtype).to(summaries.device)


def _walk(edges: Tensor, moves: list[tuple[int, int]], transcripts: Transcripts) -> tuple[Tensor, Tensor]:
    """Return the losses, and the posterior of each of `edges`: the log-probabilities (move, N, T, U + 1).

    A move is a number of frames and of labels. The nodes are the cells, one more frame for the paths' ends, and one
    node that stands for everything outside.
    """
    _, rows, frames, columns = edges.shape
    outside = (frames + 1) * columns
    nodes, each_row = torch.arange(outside, device="cpu"), torch.arange(rows, device="cpu")
    t, u = nodes // columns, nodes % columns
    steps, emitted = torch.tensor(moves, device="cpu").T[:, :, None]
    each_move = torch.arange(len(moves), device="cpu")[:, None]
    shift = steps * columns + emitted
    sources = (nodes - shift).where((t >= steps) & (u >= emitted) & (shift > 0), outside)
    successors = (nodes + shift).where((t + steps <= frames) & (u + emitted < columns) & (shift > 0), outside)
    ends = transcripts.logit_lengths * columns + transcripts.target_lengths

    departures = edges.new_full((len(moves), outside + 1, rows), -math.inf)
    departures[:, : frames * columns] = edges.flatten(2).mT
    is_cell = transcripts.valid_cells(frames + 1, columns).flatten(1).T
    is_allowed = is_cell | ((nodes[:, None] == ends) & (emitted == 0)[:, :, None])  # A path ends with a blank.
    arrivals = departures[each_move, sources].where(is_allowed, -math.inf)

    diagonals = (t + u).argsort(stable=True).split((t + u).bincount().tolist())
    alpha = edges.new_full((outside + 1, rows), -math.inf)
    alpha[0] = 0
    for diagonal in diagonals[1:]:
        terms = arrivals[:, diagonal] + alpha[sources[:, diagonal]]
        arrivals[:, diagonal] = terms
        alpha[diagonal] = terms.logsumexp(0)
    losses = (0 - alpha[ends, each_row]).where(transcripts.logit_lengths > 0, math.inf)

    shares = arrivals.softmax(0).nan_to_num_(0)
    is_end = nodes[:, None] == ends
    arrived = torch.zeros_like(departures)  # The posterior of each edge, at the node that it leads to.
    for diagonal in reversed(diagonals):
        occupancy = arrived[each_move, successors[:, diagonal]].sum(0) + is_end[diagonal]
        arrived[:, diagonal] = shares[:, diagonal] * occupancy
    return losses, arrived[each_move, successors[:, : frames * columns]].mT.reshape(edges.shape)


def expand(logits: Tensor, factors: Tensor, upstream: Tensor, blank: int, clamp: float) -> Tensor:
    gradient = torch.empty_like(logits)
    for rows in _parts(logits):
        fields, weight = factors[rows].split(1, 3), upstream[rows, None, None, None]
        part = (logits[rows] - fields[PEAK]).clamp_(max=0).exp_().mul_(fields[SCALE])
        part.masked_fill_(fields[SCALE] == 0, 0)
        part.scatter_(3, fields[LABEL].where(fields[LABEL] != NO_LABEL, blank).long(), fields[LABEL_GRADIENT])
        part[..., blank, None] = fields[BLANK_GRADIENT]
        if clamp > 0:
            part.clamp_(-clamp, clamp)
        gradient[rows] = part.mul_(weight).masked_fill_(weight == 0, 0)
    return gradient
