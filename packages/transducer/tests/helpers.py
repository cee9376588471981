"""Batches, and the losses as sums over listed paths."""

import math

import torch

from tensorwrench.transducer import rnnt_loss, tdt_loss

DURATIONS = [0, 1, 2, 3]
both_losses = ("durations", [None, DURATIONS])


def batch(rows=3, frames=6, labels=3, classes=7, durations=None, dtype=torch.float32, device="cpu"):
    """Ragged rows, whose blank is the last token."""
    logits = torch.randn(rows, frames, labels + 1, classes + len(durations or ()), dtype=dtype)
    share = torch.linspace(1, 0.6, rows)
    targets = torch.randint(classes - 1, (rows, labels))
    return logits.to(device), targets.to(device), (frames * share).ceil().long(), (labels * share).long()


def loss_of(logits, *transcripts, durations=None, blank=-1, reduction="none", **options):
    """Either loss, of logits that end with the durations'."""
    if durations is None:
        return rnnt_loss(logits, *transcripts, blank, reduction=reduction, **options)
    parts = logits[..., : -len(durations)], logits[..., -len(durations) :]
    return tdt_loss(*parts, *transcripts, blank, durations, reduction=reduction, **options)


def with_gradient(function, logits, *arguments, upstream=None, **options):
    logits = logits.detach().requires_grad_()
    losses = function(logits, *arguments, **options)
    upstream = torch.ones_like(losses) if upstream is None else upstream.to(losses)
    return losses.detach().cpu(), torch.autograd.grad(losses, logits, upstream)[0].cpu()


def relative_error(got, expected):
    return ((got.double().cpu() - expected.cpu()).norm() / expected.norm().clamp(min=1e-300).cpu()).item()


def paths(frames, target, blank, classes, durations, t=0, u=0):
    """Yield each path from the cell (t, u), as the list of the (t, u, output) that it takes."""
    if t >= frames:
        return
    moves = [(blank, 1, 0, [])] + [(label, 0, 1, []) for label in target[u : u + 1]]
    if durations is not None:
        steps = [(step, [(t, u, classes + k)]) for k, step in enumerate(durations)]
        moves = [(token, step, emitted, taken) for token, _, emitted, _ in moves for step, taken in steps]
    for token, step, emitted, taken in moves:
        if not emitted and (t + step, u) == (frames, len(target)):
            yield [(t, u, token), *taken]
        elif step or emitted:
            for rest in paths(frames, target, blank, classes, durations, t + step, u + emitted):
                yield [(t, u, token), *taken, *rest]


def sum_over_paths(logits, targets, logit_lengths, target_lengths, durations=None, blank=-1, sigma=0.0):
    classes = logits.shape[3] - len(durations or ())
    logits = logits.double()
    scores = torch.cat([logits[..., :classes].log_softmax(3) - sigma, logits[..., classes:].log_softmax(3)], 3)
    losses = []
    for row, target, frames, labels in zip(scores, targets.tolist(), logit_lengths, target_lengths, strict=True):
        found = paths(int(frames), target[:labels], blank % classes, classes, durations)
        totals = [row[tuple(zip(*path, strict=True))].sum() for path in found]
        losses.append(-torch.stack(totals).logsumexp(0) if totals else row[:0].sum() + math.inf)
    return torch.stack(losses)
