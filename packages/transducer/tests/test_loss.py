"""The values of `rnnt_loss` and `tdt_loss`, on every back end."""

import math

import pytest
import torch
from hypothesis import given, settings, strategies as st

from tensorwrench.native._selftest.checking import check
from tensorwrench.transducer import RNNTLoss, _reference, _selftest, backend, rnnt_loss
from tensorwrench.transducer._kernels import kernels

from .helpers import batch, both_losses, loss_of, relative_error, sum_over_paths, with_gradient


@settings(max_examples=25)
@given(
    lengths=st.lists(st.tuples(st.integers(0, 4), st.integers(0, 2)), min_size=1, max_size=3),
    classes=st.integers(2, 19),
    blank=st.integers(-2, 1),
    durations=st.none() | st.lists(st.integers(0, 5), min_size=1, max_size=3).filter(any),
    seed=st.integers(0, 99),
)
def test_it_is_the_sum_over_all_paths(anywhere, lengths, classes, blank, durations, seed):
    torch.manual_seed(seed)
    logits, targets, _, _ = batch(len(lengths), 4, 2, classes, durations, torch.float64)
    transcripts = ((targets + blank + 1) % classes, *torch.tensor(lengths).T)
    options = {"blank": blank} | ({"durations": durations, "sigma": 0.25} if durations else {})
    upstream = torch.randn(len(lengths))
    expected = with_gradient(sum_over_paths, logits, *transcripts, upstream=upstream, **options)
    got = with_gradient(loss_of, logits.to(anywhere), *transcripts, upstream=upstream, **options)
    torch.testing.assert_close(got, expected, rtol=1e-11, atol=1e-12)
    reference = with_gradient(
        _reference.losses, logits, *transcripts, upstream=upstream, **{"durations": (), **options}
    )
    torch.testing.assert_close(reference, expected, rtol=1e-11, atol=1e-12)


@pytest.mark.parametrize("entry", _selftest.ENTRIES, ids=lambda entry: entry.name)
def test_the_small_selftest_cases_pass(anywhere, entry):
    for case in entry.cases():
        if not case.large:
            assert not check(case, kernels, anywhere, [backend(anywhere)])[0].problems, case.name


@pytest.mark.parametrize(*both_losses)
@pytest.mark.parametrize("scale", [1, 30])
def test_float32_keeps_its_digits_on_a_long_row(hardware, durations, scale):
    logits, *transcripts = batch(1, 500, 100, 6, durations)
    expected = with_gradient(_reference.losses, (scale * logits).double(), *transcripts, -1, durations or ())
    got = with_gradient(loss_of, (scale * logits).to(hardware), *transcripts, durations=durations)
    assert relative_error(got[0], expected[0]) < 2e-7 and relative_error(got[1], expected[1]) < 1e-6


def test_a_well_learnt_row_keeps_its_digits(anywhere):
    logits = torch.tensor([[[[0.0, 20, 0], [0, 0, 20]]]], device=anywhere)
    losses, gradient = with_gradient(loss_of, logits, torch.tensor([[1]]), [1], [1])
    stray = 1 / (math.exp(20) + 2)
    assert losses.item() == pytest.approx(4 * stray, rel=1e-6, abs=0)
    assert relative_error(gradient, stray * torch.tensor([[[[1, -2, 1], [1, 1, -2]]]]).double()) < 1e-6


@pytest.mark.parametrize(*both_losses)
def test_reductions_are_over_rows(durations):
    arguments = batch(durations=durations)
    losses, gradient = with_gradient(loss_of, *arguments, durations=durations)
    for reduction, divisor in [("sum", 1), ("mean", 3)]:
        got = with_gradient(loss_of, *arguments, durations=durations, reduction=reduction)
        torch.testing.assert_close(got, (losses.sum() / divisor, gradient / divisor))


def test_clamp_acts_before_the_upstream_gradient(anywhere):
    arguments = batch(device=anywhere)
    losses, gradient = with_gradient(loss_of, *arguments)
    got = with_gradient(RNNTLoss(clamp=0.05), *arguments, upstream=torch.tensor(60))
    torch.testing.assert_close(got, (losses.mean(), 20 * gradient.clamp(-0.05, 0.05)))


def test_log_probabilities_are_taken_as_they_are(anywhere):
    logits, *transcripts = batch(device=anywhere)
    expected = with_gradient(loss_of, logits, *transcripts)
    unfused = with_gradient(lambda x: loss_of(x.log_softmax(3), *transcripts, fused_log_softmax=False), logits)
    torch.testing.assert_close(unfused, expected)
    losses, gradient = with_gradient(loss_of, logits.log_softmax(3) + 1, *transcripts, fused_log_softmax=False)
    steps = (transcripts[1] + transcripts[2]).float()
    torch.testing.assert_close((losses, gradient.sum((1, 2, 3))), (expected[0] - steps, -steps))
    assert (gradient != 0).sum(3).max() == 2


@pytest.mark.parametrize(*both_losses)
@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf])
def test_a_cell_with_no_softmax_spoils_its_own_row_alone(anywhere, durations, value):
    logits, *transcripts = batch(durations=durations, device=anywhere)
    expected = with_gradient(loss_of, logits, *transcripts, durations=durations)
    logits[1, 2, 1, slice(0, 7) if value < 0 else 3] = value
    losses, gradient = with_gradient(loss_of, logits, *transcripts, durations=durations)
    assert losses[1].isnan() and gradient[1, :5, :3].isnan().all() and not gradient[1, 5:].any()
    assert torch.equal(losses[::2], expected[0][::2]) and torch.equal(gradient[::2], expected[1][::2])
    _, gradient = with_gradient(loss_of, logits, *transcripts, durations=durations, upstream=torch.tensor([1, 0, 1]))
    assert not gradient[1].any()


@pytest.mark.parametrize(*both_losses)
def test_minus_infinity_is_a_probability_of_zero(anywhere, durations):
    logits, *transcripts = batch(durations=durations)
    is_masked = torch.rand(logits.shape) < 0.1
    expected = with_gradient(
        _reference.losses, logits.masked_fill(is_masked, -1e4).double(), *transcripts, -1, durations or ()
    )
    assert expected[0].max() < 100
    got = with_gradient(
        loss_of, logits.masked_fill(is_masked, -math.inf).to(anywhere), *transcripts, durations=durations
    )
    torch.testing.assert_close(got, expected, check_dtype=False, rtol=1e-5, atol=1e-6)


def test_a_loss_too_large_for_its_dtype_counts_as_no_path(anywhere):
    logits = torch.zeros(1, 2, 1, 2, device=anywhere)
    logits[..., 1] = torch.finfo(torch.float32).min
    losses, gradient = with_gradient(loss_of, logits, [[]], [2], [0])
    assert losses.item() == math.inf and not gradient.any()


@pytest.mark.parametrize(*both_losses)
def test_strides_padding_and_threads_change_no_bit(hardware, durations):
    logits, targets, *lengths = batch(4, 20, 9, 50, durations, device=hardware)
    expected = with_gradient(loss_of, logits, targets, *lengths, durations=durations)
    padded = (
        torch.full((4, 23, 12, logits.shape[3]), math.nan, device=hardware).transpose(1, 2).contiguous().transpose(1, 2)
    )
    padded[:, :20, :10] = logits
    threads = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        wide = torch.nn.functional.pad(targets, (0, 7), value=-100)
        losses, gradient = with_gradient(loss_of, padded, wide, *lengths, durations=durations)
    finally:
        torch.set_num_threads(threads)
    exactly = {} if backend(hardware) == "pytorch" else {"rtol": 0, "atol": 0}
    torch.testing.assert_close((losses, gradient[:, :20, :10]), expected, **exactly)
    assert not gradient[:, 20:].any() and not gradient[:, :, 10:].any()


def test_logits_may_be_broadcast(anywhere):
    logits, *transcripts = batch(device=anywhere)
    shared = logits[:1, :, :1].expand_as(logits)
    torch.testing.assert_close(
        with_gradient(loss_of, shared, *transcripts), with_gradient(loss_of, shared.contiguous(), *transcripts)
    )


def test_only_the_logits_and_a_few_numbers_for_each_cell_are_kept(hardware):
    logits, *transcripts = batch(classes=500, device=hardware)
    kept = []
    with torch.autograd.graph.saved_tensors_hooks(lambda tensor: kept.append(tensor), lambda _: logits):
        rnnt_loss(logits.requires_grad_(), *transcripts)
    assert sum(tensor.numel() for tensor in kept if tensor is not logits) == 6 * logits[..., 0].numel()


@pytest.mark.parametrize(("name", "value"), [(0, -1), (0, 6), (0, 2**40), (1, -1), (1, 7), (2, -1), (2, 4)])
def test_a_bad_value_on_a_gpu_makes_its_row_nan(gpu_kernels, monkeypatch, name, value):
    logits, *transcripts = (tensor.to(gpu_kernels) for tensor in batch())
    transcripts[name][1] = value
    monkeypatch.setattr(torch.Tensor, "is_cpu", False, raising=False)
    losses, gradient = with_gradient(loss_of, logits, *transcripts)
    assert losses.isnan().tolist() == gradient.isnan().flatten(1).any(1).tolist() == [False, True, False]


def test_the_known_answer_is_right():
    for result, expected in kernels._known_answer(kernels.target(torch.device("cpu"))):
        torch.testing.assert_close(result.flatten(), torch.tensor(expected).float().flatten())
