"""The inputs of torch's own CTC tests. Scores are on the backend's device, and all else is on the CPU, as there."""

import math

import pytest
import torch
from torch.testing import assert_close

from tensorwrench.ctc import CTCLoss, ctc_loss

from .helpers import Case, assert_as_accurate_as_promised, assert_near, ours, peer, random_case


def from_the_host(scores, *indices, **options):
    return ctc_loss(scores.log_softmax(-1), *(tensor.cpu().int() for tensor in indices), **options)


def with_lengths(case, input_lengths, target_lengths):
    return case._replace(input_lengths=torch.tensor(input_lengths), target_lengths=torch.tensor(target_lengths))


@pytest.mark.parametrize("name", ["input_lengths", "target_lengths"])
def test_float_lengths(device, name):
    case = random_case(50, 3, 15, 30).to(device)
    with pytest.raises(RuntimeError, match=f"{name} must be integral"):
        ctc_loss(*case._replace(**{name: getattr(case, name).float()}))


def test_lengths_beyond_the_targets(anywhere):
    scores, targets, *_ = random_case(50, 3, 15, 29).to(anywhere)
    with pytest.raises(RuntimeError, match="target_lengths must be at most 29"):
        ctc_loss(scores, targets, [50, 50, 50], [30, 25, 20])


def test_one_label_repeated_1200_times(hardware):
    case, upstream = random_case(4000, 1, 3, 1200, dtype=torch.float64), torch.randn(())
    case.targets.fill_(1)
    options = {"reduction": "sum", "zero_infinity": True}
    assert_near(
        ours(case, hardware, upstream, function=from_the_host, **options), peer(case, upstream, **options), 1e-9
    )


def test_256_labels_with_a_length_of_no_dimensions(anywhere):
    case = with_lengths(random_case(500, 1, 10, 256).concatenated(), [500], 256)
    assert_as_accurate_as_promised(ours(case, anywhere, function=from_the_host), peer(case), anywhere, 2e-6)


def test_no_frames_for_one_label(anywhere):
    case = with_lengths(random_case(1, 3, 200, 1), [0] * 3, [1] * 3)
    loss, gradient = ours(case, anywhere, function=from_the_host)
    assert loss.tolist() == [math.inf] * 3 and not gradient.any()


def test_zero_infinity_with_more_labels_than_frames(anywhere):
    case = with_lengths(random_case(50, 3, 15, 60), [50] * 3, [60, 25, 20]).concatenated()
    options = {"reduction": "sum", "zero_infinity": True}
    assert_near(ours(case, anywhere, function=from_the_host, **options), peer(case, **options), 2e-6)


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
@pytest.mark.parametrize("target_shape", [(1, 12), (12,)])
@pytest.mark.parametrize("shape", [(40, 1, 3), (40, 3)])
def test_one_row_with_and_without_a_batch_dimension(device, shape, target_shape, reduction):
    case = Case(torch.randn(shape), torch.randint(1, 3, target_shape), torch.tensor(40), torch.tensor(12))

    def module(scores, *rest, **options):
        return CTCLoss(**options)(scores.log_softmax(-1), *rest)

    for function in (from_the_host, module):
        loss, gradient = ours(case, device, function=function, reduction=reduction)
        assert loss.shape == ((1,) if len(shape) == 3 and reduction == "none" else ()) and gradient.shape == shape
        assert_near((loss, gradient), peer(case, reduction=reduction), 2e-6)


def test_empty_rows_beside_a_full_one(anywhere):
    case = with_lengths(random_case(50, 3, 15, 9, dtype=torch.float64), [50] * 3, [0, 9, 0]).concatenated()
    loss, _ = ours(case, anywhere, function=from_the_host)
    assert (loss >= 0).all()
    assert_close(loss[::2], -case.scores.log_softmax(2)[:, ::2, 0].sum(0))


@pytest.mark.parametrize("frames", [50, 150])
@pytest.mark.parametrize("empty_rows", [0, 32, 64])
def test_gradcheck_through_a_log_softmax(hardware, frames, empty_rows):
    scores, *rest = random_case(frames, 64, 101, 15, dtype=torch.float64)
    rest[2][:empty_rows] = 0
    scores = scores.to(hardware).requires_grad_()
    assert torch.autograd.gradcheck(lambda x: from_the_host(x, *rest), scores, fast_mode=True)


@pytest.mark.parametrize("on_host", [False, True])
def test_weighted_rows_of_which_one_has_no_slack(anywhere, on_host):
    case = with_lengths(random_case(30, 16, 101, 15), list(range(15, 31)), [15] * 16)
    case.targets[0] = torch.arange(1, 16)
    case, upstream = Case(case.scores, *(tensor.int() for tensor in case.concatenated()[1:])), torch.randn(16)
    options = {"function": from_the_host} if on_host else {"from_logits": True}
    assert_near(ours(case, anywhere, upstream, **options), peer(case, upstream), 2e-6)


def test_labels_drawn_from_zero(hardware):
    case = random_case(100, 50, 80, 30)
    case = case._replace(targets=torch.randint(0, 80, (50, 30))).concatenated()
    assert (case.targets == 0).any()
    loss, gradient = ours(case, hardware, function=from_the_host)
    assert_close(loss, peer(case)[0].float())
    assert gradient.isfinite().all()
