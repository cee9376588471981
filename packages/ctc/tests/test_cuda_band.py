"""Well-learnt rows, which a GPU solves on a band round the greedy path, and rows that must not trust that band."""

import pytest
import torch
from torch.testing import assert_close

from tensorwrench.ctc import ctc_loss

from .helpers import Case, assert_near, one_row, ours, peer, relative_error


def learnt(frames, rows, classes, labels, margin, *, uncertain=True):
    """Ragged rows of a model that is sure and right. With `uncertain`, any label might as well last one frame more."""
    input_lengths = torch.linspace(frames, 0.8 * frames, rows).long()
    target_lengths = torch.linspace(labels, labels // 4, rows).long()
    targets, scores = torch.randint(1, classes, (rows, labels)), torch.randn(frames, rows, classes)
    for n, (length, count) in enumerate(zip(input_lengths, target_lengths, strict=True)):
        starts, path = torch.arange(count) * length // count.clamp(min=1), torch.zeros(frames, dtype=torch.int64)
        path[starts] = targets[n, :count]
        scores[torch.arange(frames), n, path] += margin
        scores[starts + 1, n, targets[n, :count]] += margin * uncertain
    return Case(scores, targets, input_lengths, target_lengths)


@pytest.mark.parametrize("uncertain", [False, True])
@pytest.mark.parametrize("margin", [11, 16, 21])
@pytest.mark.parametrize("shape", [(300, 2, 12, 70), (30, 3, 256, 5), (129, 2, 3, 17)], ids=str)
def test_logits(gpu_kernels, shape, margin, uncertain):
    case = learnt(*shape, margin, uncertain=uncertain)
    loss, gradient = ours(case, gpu_kernels, from_logits=True)
    assert_near((loss, gradient), peer(case), 1e-5)
    # A row that had been left to float64 would be its rounding almost everywhere.
    wide = ours(case._replace(scores=case.scores.double()), "cpu", from_logits=True)[1].float()
    for n, labels in enumerate(case.target_lengths):
        own = (slice(case.input_lengths[n]), n, case.targets[n, :labels])
        assert (gradient[own] != wide[own]).float().mean() > 0.1


@pytest.mark.parametrize("margin", [10, 18])
def test_log_probabilities_keep_the_digits_of_the_loss(gpu_kernels, margin):
    case = learnt(140, 2, 9, 30, margin)
    case = case._replace(scores=case.scores.log_softmax(2))
    loss, gradient = ours(case, gpu_kernels)
    exact = case.scores.double().requires_grad_()
    expected = torch.nn.functional.ctc_loss(exact, *case[1:], reduction="none")
    inside = (torch.arange(140)[:, None] < case.input_lengths)[..., None]
    assert_close(loss.double(), expected.detach(), rtol=1e-6, atol=1e-11)
    assert relative_error(gradient, torch.autograd.grad(expected.sum(), exact)[0] - exact.exp() * inside) < 1e-6


@pytest.mark.parametrize("concatenated", [False, True])
def test_the_loss_is_the_same_without_a_gradient(gpu_kernels, concatenated):
    case = learnt(90, 4, 7, 20, 15)
    case = case.concatenated() if concatenated else case
    loss = ctc_loss(*case.to(gpu_kernels), reduction="none", from_logits=True).cpu()
    assert torch.equal(loss, ours(case, gpu_kernels, from_logits=True)[0])
    assert_close(loss.double(), peer(case)[0], rtol=1e-6, atol=0)


@pytest.mark.parametrize("doubtful", [3, 6, 8, 10, 16])
def test_paths_far_from_the_greedy_one(gpu_kernels, doubtful):
    """Labels are nearly as likely as blanks at either end, so a path may spell the target early, late or between."""
    scores = torch.full((4 * doubtful + 9, 2), -30.0)
    scores[:, 0] = 0
    scores[: 2 * doubtful : 2, 1] = scores[-2 * doubtful :: 2, 1] = -0.1
    case = one_row(scores, [1] * doubtful)
    case.scores.sub_((ours(case._replace(scores=case.scores.double()), "cpu")[0] * -1 - 0.05) / len(scores))
    loss, gradient = ours(case, gpu_kernels)
    expected = ours(case._replace(scores=case.scores.double()), "cpu")
    assert expected[0].abs() < 0.1
    assert_near((loss, gradient), expected, 1e-6)
