"""Inputs, and definitions of the loss that share nothing with ours."""

import itertools
from typing import NamedTuple

import torch
from torch import Tensor

from tensorwrench.ctc import backend, ctc_loss


class Case(NamedTuple):
    scores: Tensor
    targets: Tensor
    input_lengths: Tensor
    target_lengths: Tensor

    def to(self, device):
        return Case(*(tensor.to(device) for tensor in self))

    def concatenated(self):
        rows = [row[:length] for row, length in zip(self.targets, self.target_lengths, strict=True)]
        return self._replace(targets=torch.cat(rows))


def random_case(frames, rows, classes, labels, *, ragged=True, dtype=torch.float32, scale=1.0):
    """Logits and targets. The first row has the full lengths."""
    input_lengths = torch.randint(frames - frames // 4 if ragged else frames, frames + 1, (rows,))
    target_lengths = torch.randint(labels // 2 if ragged else labels, labels + 1, (rows,))
    input_lengths[0], target_lengths[0] = frames, labels
    scores = (scale * torch.randn(frames, rows, classes)).to(dtype)
    return Case(scores, torch.randint(1, classes, (rows, labels)), input_lengths, target_lengths)


def one_row(scores, target, dtype=torch.float32):
    scores = torch.as_tensor(scores, dtype=dtype)
    targets = torch.tensor([target], dtype=torch.int64)
    return Case(scores[:, None], targets, torch.tensor([len(scores)]), torch.tensor([len(target)]))


def ours(case, device, upstream=None, *, function=ctc_loss, **options):
    """The loss and the gradient of its weighted sum, on the CPU."""
    scores, *rest = case.to(device)
    scores = scores.detach().requires_grad_()
    loss = function(scores, *rest, **{"reduction": "none", **options})
    (gradient,) = torch.autograd.grad(loss, scores, torch.ones_like(loss) if upstream is None else upstream.to(loss))
    return loss.detach().cpu(), gradient.cpu()


def peer(case, upstream=None, **options):
    """The same from torch, in float64 and through a log-softmax."""

    def function(scores, *rest, **options):
        return torch.nn.functional.ctc_loss(scores.log_softmax(-1), *rest, **options)

    return ours(case._replace(scores=case.scores.double()), "cpu", upstream, function=function, **options)


def valid_paths(frames, target, blank=0):
    """Every class sequence that spells `target`, found by listing the state sequences."""
    states = [blank, *itertools.chain.from_iterable((label, blank) for label in target)]
    walks = [[0]]
    for _ in range(frames):
        walks = [
            [*walk, state]
            for walk in walks
            for state in range(walk[-1], min(walk[-1] + 3, len(states)))
            if state < walk[-1] + 2 or states[state] != states[walk[-1]]
        ]
    return [[states[state] for state in walk[1:]] for walk in walks if walk[-1] >= len(states) - 2]


def enumerated(scores, target, blank=0):
    """The loss of one row of (T, C) scores as a sum over paths, which autograd can differentiate."""
    paths = torch.tensor(valid_paths(len(scores), target, blank))
    return -scores.gather(1, paths.T).sum(0).logsumexp(0)


def relative_error(value, expected):
    return ((value.double() - expected).norm() / expected.norm()).item()


def assert_near(actual, expected, tolerance):
    """Compare (loss, gradient) pairs: each loss on its own, and the gradient by its norm."""
    torch.testing.assert_close(actual[0].double(), expected[0].double(), rtol=tolerance, atol=0)
    assert relative_error(actual[1], expected[1]) < tolerance


def assert_as_accurate_as_promised(actual, expected, device, tolerance):
    """Kernels must meet `tolerance`. The fallback sums logarithms in float32, and must meet the manual's bounds."""
    if backend(device) != "pytorch" or actual[0].dtype != torch.float32:
        return assert_near(actual, expected, tolerance)
    torch.testing.assert_close(actual[0].double(), expected[0].double(), rtol=2e-6, atol=2e-6)
    is_well_learnt = expected[0].max() < 1
    if is_well_learnt:
        assert (actual[1] - expected[1]).abs().max() < 2e-6
    else:
        assert relative_error(actual[1], expected[1]) < max(tolerance, 2e-4)
