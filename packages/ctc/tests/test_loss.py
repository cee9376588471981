"""Values and gradients of ordinary inputs."""

import math

import pytest
import torch
from hypothesis import given, settings, strategies as st
from torch.testing import assert_close

from tensorwrench.ctc import CTCLoss, ctc_loss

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

TOLERANCES = {torch.float32: 2e-6, torch.float64: 1e-11}


def through_log_softmax(scores, *rest, **options):
    return ctc_loss(scores.log_softmax(-1), *rest, **options)


ROUTES = {"logits": {"from_logits": True}, "log_probs": {"function": through_log_softmax}}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
@pytest.mark.parametrize(
    "shape",
    [
        (1, 2, 2, 1),
        (2, 3, 3, 1),
        (19, 3, 7, 7),
        (24, 2, 9, 8),
        (50, 2, 45, 33),
        (131, 2, 6, 36),
        (9, 2, 301, 3),
        (7, 2, 644, 2),
    ],
    ids=str,
)
def test_matches_torch(anywhere, shape, dtype, route):
    case, upstream = random_case(*shape, dtype=dtype), torch.randn(shape[1])
    result = ours(case, anywhere, upstream, **ROUTES[route])
    assert_as_accurate_as_promised(result, peer(case, upstream), anywhere, TOLERANCES[dtype])


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
@pytest.mark.parametrize("blank", [0, 14])
@pytest.mark.parametrize("concatenated", [False, True])
def test_options_match_torch(anywhere, reduction, blank, concatenated):
    case = random_case(20, 3, 15, 8)
    case = case._replace(targets=case.targets - min(blank, 1), target_lengths=torch.tensor([8, 0, 5]))
    case, options = case.concatenated() if concatenated else case, {"reduction": reduction, "blank": blank}
    assert_near(ours(case, anywhere, from_logits=True, **options), peer(case, **options), 2e-6)


@settings(max_examples=30)
@given(data=st.data(), classes=st.integers(1, 4), frames=st.integers(1, 6), from_logits=st.booleans())
def test_matches_the_sum_over_paths(anywhere, data, classes, frames, from_logits):
    """Scores are unnormalised and of either sign, and labels may be the blank."""
    blank = data.draw(st.integers(0, classes - 1))
    target = data.draw(st.lists(st.integers(0, classes - 1), max_size=4))
    scores = torch.randn(frames, classes, generator=torch.Generator().manual_seed(data.draw(st.integers(0, 99)))) * 3
    loss, gradient = ours(one_row(scores, target), anywhere, blank=blank, from_logits=from_logits)
    scores = scores.double().requires_grad_()
    if not valid_paths(frames, target, blank):
        assert loss == math.inf and not gradient.any()
        return
    expected = enumerated(scores.log_softmax(1) if from_logits else scores, target, blank)
    expected.backward()
    expected = expected.clamp(min=0) if from_logits and blank not in target else expected
    assert_close(loss[0].double(), expected, rtol=1e-6, atol=1e-6)
    assert_close(gradient[:, 0].double(), scores.grad, rtol=0, atol=1e-6)


def test_labels_equal_to_the_blank_give_torchs_loss(anywhere):
    case = random_case(20, 4, 3, 6)
    case = case._replace(targets=case.targets - 1)
    assert_close(ours(case, anywhere, from_logits=True)[0], peer(case)[0].float())


def test_a_label_equal_to_the_blank_can_make_the_loss_negative(anywhere):
    """Three walks through the states spell the one path."""
    assert_close(ours(one_row([[0], [0]], [0]), anywhere, from_logits=True)[0], torch.tensor([-math.log(3)]))


def test_the_gradient_is_the_true_derivative(anywhere):
    loss, gradient = ours(one_row(torch.full((2, 3), -math.log(3)), [1]), anywhere)
    assert_close(loss, torch.tensor([math.log(3)]))
    assert_close(gradient, torch.tensor([-1 / 3, -2 / 3, 0]).expand(2, 1, 3))


@pytest.mark.parametrize("from_logits", [False, True])
def test_gradcheck(anywhere, from_logits):
    scores, *rest = random_case(6, 2, 3, 2, dtype=torch.float64).to(anywhere)
    assert torch.autograd.gradcheck(
        lambda x: ctc_loss(x, *rest, reduction="none", from_logits=from_logits), scores.requires_grad_(), fast_mode=True
    )


@pytest.mark.parametrize("classes", [11, 264])
@pytest.mark.parametrize("from_logits", [False, True])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_half_precision_only_rounds_the_gradient(anywhere, dtype, from_logits, classes):
    case = random_case(12, 2, classes, 4, dtype=dtype)
    loss, gradient = ours(case, anywhere, from_logits=from_logits)
    expected = ours(case._replace(scores=case.scores.float()), anywhere, from_logits=from_logits)
    assert_close(loss, expected[0])
    assert_close(gradient, expected[1].to(dtype))


LAYOUTS = {
    "NTC": lambda x: x.transpose(0, 1).contiguous().transpose(0, 1),
    "NCT": lambda x: x.permute(1, 2, 0).contiguous().permute(2, 0, 1),
    "sliced": lambda x: torch.stack([x, x], -1)[..., 1],
    "unaligned": lambda x: torch.cat([x[..., :1], x], -1)[..., 1:],
    "expanded": lambda x: x[:, :1].expand(x.shape),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16], ids=str)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_strided_scores(anywhere, layout, dtype):
    case = random_case(9, 3, 132, 3, dtype=dtype).to(anywhere)
    strided = case._replace(scores=LAYOUTS[layout](case.scores))
    expected = ours(case._replace(scores=strided.scores.contiguous()), anywhere, from_logits=True)
    assert_close(ours(strided, anywhere, from_logits=True), expected)


def test_the_gradient_is_laid_out_like_the_input(anywhere):
    case = random_case(9, 3, 5, 3)
    assert ours(case._replace(scores=LAYOUTS["NTC"](case.scores)), anywhere)[1].stride() == (5, 45, 1)


def test_without_gradients_the_loss_has_the_same_bits(anywhere):
    case = random_case(30, 3, 6, 9)
    loss = ctc_loss(*case.to(anywhere), reduction="none", from_logits=True)
    assert torch.equal(loss.cpu(), ours(case, anywhere, from_logits=True)[0])


def test_backward_can_run_twice(anywhere):
    scores, *rest = random_case(12, 2, 5, 4).to(anywhere)
    loss = ctc_loss(scores.requires_grad_(), *rest, from_logits=True)
    first, second = (torch.autograd.grad(loss, scores, retain_graph=True)[0] for _ in range(2))
    assert first.any() and torch.equal(first, second)


def test_an_upstream_gradient_without_memory(native):
    """The derivative of `sgn` is such a tensor."""
    _, gradient = ours(random_case(12, 2, 5, 4), native, function=lambda *args, **_: ctc_loss(*args).sgn())
    assert not gradient.any()


def test_lazily_negated_tensors(native):
    def negated(tensor):
        return torch.complex(tensor, -tensor).conj().imag

    case, upstream = random_case(12, 2, 5, 4).to(native), torch.randn(2, device=native)
    lazy = case._replace(scores=negated(case.scores))
    assert lazy.scores.is_neg()
    assert_close(
        ours(lazy, native, negated(upstream), from_logits=True), ours(case, native, upstream, from_logits=True)
    )


def test_changing_the_loss_in_place_keeps_the_gradient_right(anywhere):
    case = random_case(12, 2, 5, 4)
    doubled = ours(case, anywhere, function=lambda *args, **options: ctc_loss(*args, **options).mul_(2))
    assert_close(doubled[1], 2 * ours(case, anywhere)[1])


@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
def test_targets_longer_than_a_block(native, dtype):
    """On the GPU that takes two strips of float32 threads, or three of float64 ones."""
    labels = 1030 if dtype == torch.float32 else 1026
    case = random_case(labels + 40, 1, 40, labels, dtype=dtype)
    case.targets[0, ::2], case.targets[0, 1::2] = case.targets[0, ::2] // 2 + 1, case.targets[0, 1::2] // 3 + 22
    case.targets[0, [6, 7, 1023, 1024]] = 39
    assert_near(ours(case, native, from_logits=True), peer(case), TOLERANCES[dtype] * 5)


@pytest.mark.parametrize("scale", [1, 10])
def test_float32_stays_accurate_over_4000_frames(hardware, scale):
    case = random_case(4000, 1, 32, 500, scale=scale)
    assert relative_error(ours(case, hardware, from_logits=True)[1], peer(case)[1]) < 1e-6


def test_more_rows_than_a_block_has_threads(native):
    case = random_case(2, 300, 3, 1).concatenated()
    assert_near(ours(case, native, from_logits=True, reduction="mean"), peer(case, reduction="mean"), 2e-6)


def test_the_module_passes_its_options_on():
    case = random_case(12, 2, 5, 4)
    options = {"blank": 4, "reduction": "none", "zero_infinity": True, "from_logits": True}
    case.input_lengths[1] = 1
    assert torch.equal(CTCLoss(**options)(*case), ctc_loss(*case, **options))


def test_the_module_is_torchs():
    assert isinstance(CTCLoss(), torch.nn.CTCLoss)
    assert repr(CTCLoss(2)) == "CTCLoss(blank=2, reduction='mean', zero_infinity=False, from_logits=False)"
