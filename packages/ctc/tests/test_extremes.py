"""Zero probabilities, masks, confident frames, NaN and rows that cannot be aligned."""

import math

import pytest
import torch
from torch.testing import assert_close

from tensorwrench.ctc import backend, ctc_loss

from .helpers import (
    assert_as_accurate_as_promised,
    assert_near,
    enumerated,
    one_row,
    ours,
    peer,
    random_case,
    relative_error,
    valid_paths,
)

both_inputs = pytest.mark.parametrize("from_logits", [False, True])
both_precisions = pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)


def confident(frames, classes, labels, margin, dtype=torch.float32):
    """Noisy logits whose best path spells the target."""
    target = [1 + j % (classes - 1) for j in range(labels)]
    path = torch.zeros(frames, dtype=torch.int64)
    path[torch.randperm(frames)[:labels].sort().values] = torch.tensor(target)
    return one_row(torch.randn(frames, classes) + margin * torch.eye(classes)[path], target, dtype)


@pytest.mark.parametrize("peak", [0, 300, 529])
def test_a_huge_score_anywhere_in_a_long_frame(hardware, peak):
    logits = torch.randn(40, 530)
    logits[::3, peak] = 200
    case = one_row(logits, [7, 8, 9])
    exact = logits.double()[:, None].requires_grad_()
    expected = torch.nn.functional.ctc_loss(exact.log_softmax(2), case.targets, [40], [3], reduction="none")
    loss, gradient = ours(case, hardware, from_logits=True)
    assert_close(loss, expected.detach().float())
    assert relative_error(gradient, torch.autograd.grad(expected, exact)[0]) < 1e-5


@both_precisions
def test_a_class_at_minus_infinity(anywhere, dtype):
    loss, gradient = ours(one_row([[0, 0, -math.inf]] * 2, [1], dtype), anywhere, from_logits=True)
    assert_close(loss, torch.tensor([math.log(4 / 3)], dtype=dtype))
    assert_close(gradient, torch.tensor([1 / 6, -1 / 6, 0], dtype=dtype).expand(2, 1, 3))


@both_inputs
@both_precisions
@pytest.mark.parametrize("mask", [-math.inf, -1e4, -1e9, -1e30, "min"])
def test_masks_that_a_path_can_avoid(anywhere, mask, dtype, from_logits):
    case = one_row(torch.randn(7, 4), [1, 2, 2], dtype)
    masked = torch.zeros(7, 1, 4, dtype=torch.bool)
    masked[[0, 2, 3, 6], 0, [0, 1, 0, 2]] = True
    scores = case.scores.double().masked_fill(masked, -300).requires_grad_()
    expected = enumerated((scores.log_softmax(2) if from_logits else scores)[:, 0], [1, 2, 2])
    case.scores[masked] = torch.finfo(dtype).min if mask == "min" else mask
    loss, gradient = ours(case, anywhere, from_logits=from_logits)
    assert_near((loss[0], gradient), (expected, *torch.autograd.grad(expected, scores)), 1e-6)
    assert not gradient[masked].any()


@both_inputs
@both_precisions
@pytest.mark.parametrize("mask", [-1e4, -1e6, -3e6, -1e9, -1e13, -1e20, -1e30, -1e37])
def test_masks_that_every_path_must_cross(native, mask, dtype, from_logits):
    """Each path pays the mask at least three times, so its size cannot change the posteriors."""
    case = one_row(torch.randn(40, 5), [1, 2, 1, 3, 1, 4], dtype)
    case.scores[..., 1] = -200
    _, expected = ours(case._replace(scores=case.scores.double()), native, from_logits=from_logits)
    case.scores[..., 1] = mask
    loss, gradient = ours(case, native, from_logits=from_logits)
    assert loss.item() == pytest.approx(-3 * mask, rel=1e-6, abs=100)
    assert relative_error(gradient, expected) < 1e-6


@both_precisions
def test_the_least_finite_score_can_be_crossed_once(native, dtype):
    least = torch.finfo(dtype).min
    loss, gradient = ours(one_row([[0, least], [0, least]], [1], dtype), native)
    assert loss.item() == pytest.approx(-least, rel=1e-11)
    assert_close(gradient, torch.full((2, 1, 2), -0.5, dtype=dtype))


@both_precisions
def test_a_loss_that_overflows_is_infinite(anywhere, dtype):
    case = one_row(torch.full((3, 2), torch.finfo(dtype).min, dtype=dtype), [1], dtype)
    loss, gradient = ours(case, anywhere)
    assert loss == math.inf and not gradient.any()
    assert ours(case, anywhere, zero_infinity=True)[0] == 0


@pytest.mark.parametrize("shift", [-1e6, 50, 1e4, 1e6])
def test_shifting_log_probs_only_shifts_the_loss(anywhere, shift):
    case = random_case(30, 2, 6, 5)
    case = case._replace(scores=(case.scores * 8).round() / 8)
    loss, gradient = ours(case, anywhere)
    shifted = ours(case._replace(scores=case.scores + shift), anywhere)
    assert_near(shifted, (loss - shift * case.input_lengths, gradient), 1e-6)


@pytest.mark.parametrize("scale", [30, 1e3, 3e4, 1e6])
def test_confident_and_wrong(anywhere, scale):
    case = random_case(40, 2, 8, 10, scale=scale)
    assert_near(ours(case, anywhere, from_logits=True), peer(case), 1e-6)


@pytest.mark.parametrize("margin", [6, 8, 10, 14, 20])
def test_confident_and_right(anywhere, margin):
    case = confident(60, 8, 12, margin)
    assert_as_accurate_as_promised(ours(case, anywhere, from_logits=True), peer(case), anywhere, 1e-5)


def test_a_confident_row_with_an_uncertain_boundary(anywhere):
    """The loss is a small difference between terms near log 2."""
    case = one_row([[0, 15, 0], [0, 15, 15.3], [0, 0, 15], [15.2, 0, 15], [15, 0, 0]], [1, 2])
    assert_as_accurate_as_promised(ours(case, anywhere, from_logits=True), peer(case), anywhere, 1e-6)


@pytest.mark.parametrize("margin", [10, 11, 12, 13, 14])
def test_a_long_confident_row_with_many_uncertain_boundaries(hardware, margin):
    """After each label, a frame could as well repeat it. Its gradient is a small difference between terms near 1/2."""
    target, starts = 1 + torch.arange(250) % 31, torch.arange(250) * 16
    path = torch.zeros(4000, dtype=torch.int64).index_put_((starts,), target)
    scores = torch.randn(4000, 32) + margin * torch.eye(32)[path]
    scores[starts + 1, target] += margin
    case = one_row(scores, target.tolist())
    assert_near(ours(case, hardware, from_logits=True), peer(case), 1e-5)


@both_inputs
@pytest.mark.parametrize("margin", [12, 16, 22])
@pytest.mark.parametrize("spacing", [1, 2, 9])
def test_a_well_learnt_row_that_hurries_waits_and_hesitates(hardware, spacing, margin, from_logits):
    """The labels come in two bursts, with rival classes outside the target. Many states are too unlikely to keep."""
    target = 1 + torch.arange(100) % 7
    starts = 3 + torch.arange(100) * spacing + 150 * (torch.arange(100) >= 60)
    path = torch.zeros(int(starts[-1]) + 40, dtype=torch.int64).index_put_((starts,), target)
    scores = torch.randn(len(path), 19) + margin * torch.eye(19)[path]
    scores[starts[59] + 1 : starts[59] + 3, target[59]] += margin + torch.tensor([9.0, 0])
    case = one_row(scores if from_logits else scores.log_softmax(1), target.tolist())
    exact = case.scores.double().requires_grad_()
    log_probs = exact.log_softmax(2) if from_logits else exact
    loss = torch.nn.functional.ctc_loss(log_probs, *case[1:], reduction="none")
    gradient = torch.autograd.grad(loss, exact)[0] - (0 if from_logits else exact.exp())  # torch adds that.
    assert loss < 0.5
    assert_near(ours(case, hardware, from_logits=from_logits), (loss, gradient), 1e-5)


def test_scores_that_are_not_normalised_may_give_a_loss_near_zero(native):
    """Here the small loss does not mean that one path has most of the probability."""
    case = random_case(120, 1, 9, 30, scale=12)
    shift = ours(case._replace(scores=case.scores.double()), native)[0] / 120
    case = case._replace(scores=(case.scores + shift - 1e-4).float())
    expected = ours(case._replace(scores=case.scores.double()), native)
    assert expected[0].abs() < 0.1
    assert_near(ours(case, native), expected, 1e-5)


@pytest.mark.parametrize("margin", [17, 30, 100, 1e4])
def test_a_loss_from_logits_is_never_negative(anywhere, margin):
    loss, gradient = ours(one_row([[0, margin]] * 2, [1]), anywhere, from_logits=True)
    assert 0 <= loss < 3e-15 and gradient.abs().max() < 3e-15


def test_tiny_posteriors_keep_their_digits(native):
    scores = (20 * torch.randn(8, 4)).double().requires_grad_()
    (expected,) = torch.autograd.grad(enumerated(scores, [1, 2, 1]), scores)
    assert ((expected < -1e-30) & (expected > -1e-15)).any()
    _, gradient = ours(one_row(scores.detach(), [1, 2, 1]), native)
    assert_close(gradient[:, 0].double(), expected, rtol=2e-6, atol=1e-36)


def test_a_confident_frame_keeps_its_gradients_digits(native):
    """Frame 0 is nearly certain, while frame 1 makes the loss large."""
    _, gradient = ours(one_row([[0, 40, 0], [9, 0, 0]], [1, 2]), native, from_logits=True)
    assert_close(gradient[0, 0], math.exp(-40) * torch.tensor([1.0, -2, 1]), rtol=1e-5, atol=0)


@both_inputs
@pytest.mark.parametrize("zero_infinity", [False, True])
@pytest.mark.parametrize("cause", ["repeats", "too_long", "no_frames", "minus_infinity"])
def test_a_row_without_an_alignment(anywhere, cause, zero_infinity, from_logits):
    case = random_case(4, 2, 3, 2, ragged=False)
    case.targets[1] = 1
    case.input_lengths[1] = {"repeats": 2, "too_long": 1, "no_frames": 0}.get(cause, 4)
    if cause == "minus_infinity":
        case.scores[:, 1, 1] = -math.inf
    upstream = torch.tensor([1, math.inf])
    loss, gradient = ours(case, anywhere, upstream, zero_infinity=zero_infinity, from_logits=from_logits)
    assert loss[1] == (0 if zero_infinity else math.inf) and not gradient[:, 1].any()
    alone = ours(one_row(case.scores[:, 0], case.targets[0].tolist()), anywhere, from_logits=from_logits)
    assert_close((loss[:1], gradient[:, :1]), alone)


def test_a_frame_with_no_probability_leaves_no_alignment(anywhere):
    loss, gradient = ours(one_row([[0, 0], [-math.inf, -math.inf], [0, 0]], [1]), anywhere)
    assert loss == math.inf and not gradient.any()


def test_a_frame_of_logits_with_no_softmax_is_nan(anywhere):
    assert ours(one_row([[0, 0], [-math.inf, -math.inf], [0, 0]], [1]), anywhere, from_logits=True)[0].isnan()


@both_inputs
@both_precisions
@pytest.mark.parametrize("poison", [math.nan, math.inf])
@pytest.mark.parametrize("frame", [0, 9])
def test_nan_and_infinity_stay_in_their_row(anywhere, frame, poison, dtype, from_logits):
    case = random_case(12, 3, 11, 3, dtype=dtype)
    case.input_lengths[1] = 10
    expected = ours(case, anywhere, from_logits=from_logits)
    case.scores[frame, 1, case.targets[1, 0]] = poison
    loss, gradient = ours(case, anywhere, from_logits=from_logits, zero_infinity=True)
    assert loss[1].isnan() and gradient[:10, 1].isnan().all() and not gradient[10:, 1].any()
    assert torch.equal(loss[::2], expected[0][::2]) and torch.equal(gradient[:, ::2], expected[1][:, ::2])


def test_a_nan_row_left_out_of_the_loss_has_no_gradient(anywhere):
    case = random_case(6, 2, 4, 2)
    case.scores[:, 1] = math.nan
    assert not ours(case, anywhere, torch.tensor([1.0, 0]), from_logits=True)[1][:, 1].any()


def test_log_probs_of_unused_classes_are_not_read(anywhere):
    case = one_row(torch.randn(5, 4), [1, 2])
    expected = ours(case, anywhere)
    case.scores[..., 3] = math.nan
    assert_close(ours(case, anywhere), expected, rtol=0, atol=0)


@both_inputs
def test_padding_is_not_read(anywhere, from_logits):
    case = random_case(10, 2, 5, 4)._replace(input_lengths=torch.tensor([10, 6]), target_lengths=torch.tensor([4, 2]))
    expected = ours(case, anywhere, from_logits=from_logits)
    case.scores[6:, 1], case.targets[1, 2:] = math.nan, -100
    assert_close(ours(case, anywhere, from_logits=from_logits), expected, rtol=0, atol=0)
    assert not expected[1][6:, 1].any()


@both_inputs
def test_no_frames_and_no_labels_cost_nothing(anywhere, from_logits):
    zeros = torch.zeros(3, dtype=torch.int64)
    case = random_case(1, 3, 200, 1)._replace(input_lengths=zeros, target_lengths=zeros)
    loss, gradient = ours(case, anywhere, from_logits=from_logits)
    assert not loss.any() and not gradient.any()


@pytest.mark.parametrize("shape", [(0,), (3, 0)])
def test_an_empty_target_costs_its_blanks(anywhere, shape):
    scores = torch.randn(9, 3, 5, dtype=torch.float64, device=anywhere).log_softmax(2)
    loss = ctc_loss(scores, torch.zeros(shape, dtype=torch.int64), [9] * 3, [0] * 3, reduction="none")
    assert_close(loss, -scores[..., 0].sum(0))


def test_a_row_with_no_slack_has_one_path(anywhere):
    (path,) = valid_paths(5, [1, 1, 2, 3])
    _, gradient = ours(one_row(torch.randn(5, 4), [1, 1, 2, 3]), anywhere)
    assert_close(gradient[:, 0], -torch.eye(4)[path])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_rows_that_need_float64_mix_with_rows_that_do_not(anywhere, dtype):
    case = random_case(30, 3, 8, 6, dtype=dtype, ragged=False)
    easy = confident(30, 8, 6, 14, dtype)
    case.scores[:, 1], case.targets[1] = easy.scores[:, 0], easy.targets[0]
    (loss, gradient), expected = ours(case, anywhere, from_logits=True), peer(case)
    assert_close(loss.double(), expected[0], rtol=1e-6, atol=2e-6 if backend(anywhere) == "pytorch" else 0)
    assert_close(gradient, expected[1].to(dtype))
