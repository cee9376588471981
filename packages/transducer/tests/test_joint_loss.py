"""`joint_loss` against the float64 loss of the whole joint network's output."""

import functools
import math

import pytest
import torch
from hypothesis import given, settings, strategies as st
from torch.profiler import ProfilerActivity, profile

from tensorwrench.transducer import _reference, _skipping, joint_loss
from tensorwrench.transducer._joint_network import JointNetwork

from .helpers import DURATIONS, batch, both_losses, relative_error


def network(rows=3, frames=12, labels=4, classes=40, durations=None, scale=1.0):
    """Return the four tensors, and the transcripts."""
    outputs = classes + len(durations or ())
    tensors = torch.randn(rows, frames, 16), torch.randn(rows, labels + 1, 16), scale * torch.randn(outputs, 16) / 4
    return [*tensors, torch.randn(outputs)], list(batch(rows, frames, labels, classes)[1:])


def unfused(encoded, predicted, weight, bias, *transcripts, activation="relu", durations=None, blank=-1, sigma=0.0):
    hidden = getattr(torch, activation)(encoded[:, :, None] + predicted[:, None])
    return _reference.losses(hidden @ weight.T + bias, *transcripts, blank, durations or (), sigma)


ours = functools.partial(joint_loss, reduction="none")


def results(function, tensors, transcripts, upstream=None, **options):
    leaves = [tensor.detach().requires_grad_() for tensor in tensors]
    losses = function(*leaves, *transcripts, **options)
    upstream = torch.ones_like(losses) if upstream is None else upstream.to(losses)
    return [losses.detach(), *torch.autograd.grad(losses, leaves, upstream)]


def assert_accurate(tensors, transcripts, device="cpu", tolerance=1e-5, **options):
    """Each row's loss and own gradients are judged alone."""
    expected = results(unfused, [tensor.double() for tensor in tensors], transcripts, **options)
    got = results(ours, [tensor.to(device) for tensor in tensors], transcripts, **options)
    torch.testing.assert_close(got[0].cpu().double(), expected[0], rtol=tolerance, atol=0)
    for pair in zip([*got[1], *got[2], *got[3:]], [*expected[1], *expected[2], *expected[3:]], strict=True):
        assert relative_error(*pair) < tolerance


@pytest.fixture
def evaluated(monkeypatch):
    """The number of cells in each call that evaluates some."""
    counts, blocks = [], JointNetwork._blocks
    monkeypatch.setattr(
        JointNetwork, "_blocks", lambda self, chosen: counts.append(int(chosen.sum())) or blocks(self, chosen)
    )
    return counts


@settings(max_examples=40)
@given(
    sizes=st.tuples(st.integers(1, 3), st.integers(1, 20), st.integers(0, 8), st.sampled_from([2, 9, 40])),
    durations=st.sampled_from([None, DURATIONS, [1, 3]]),
    activation=st.sampled_from(["relu", "tanh"]),
    scale=st.sampled_from([0.1, 2, 8]),
    blank=st.sampled_from([-1, 0]),
    seed=st.integers(0, 99),
)
def test_it_is_the_loss_of_the_joint_network(hardware, sizes, durations, activation, scale, blank, seed):
    torch.manual_seed(seed)
    tensors, (targets, *lengths) = network(*sizes, durations, scale)
    options = {"durations": durations, "activation": activation, "blank": blank, "sigma": 0.1 if durations else 0}
    tensors, transcripts, upstream = (
        [x.double() for x in tensors],
        [targets + blank + 1, *lengths],
        torch.randn(sizes[0]),
    )
    got = results(ours, [tensor.to(hardware) for tensor in tensors], transcripts, upstream, **options)
    expected = results(unfused, tensors, transcripts, upstream, **options)
    torch.testing.assert_close(got, expected, rtol=1e-11, atol=1e-11, check_device=False)


@pytest.mark.parametrize(*both_losses)
@pytest.mark.parametrize("scale", [0.1, 1, 6])
def test_float32_is_accurate_over_several_blocks(hardware, durations, scale):
    assert_accurate(*network(2, 100, 30, 100, durations, scale), hardware, durations=durations)


FRAMES, LABELS, CLASSES, OUTSIDER = 30, 9, 40, 20
T, U = torch.meshgrid(torch.arange(FRAMES), torch.arange(LABELS + 1), indexing="ij")


def confident(margin):
    """Logits that emit the label u at the frame 3 * u, or as soon after it as they can."""
    due = U.where((3 * U <= T) & (U < LABELS), CLASSES - 1)
    return 0.1 * torch.randn(FRAMES, LABELS + 1, CLASSES) + margin * torch.nn.functional.one_hot(due, CLASSES)


def network_with(logits, magnitudes=1.0):
    """A network of one row that gives these logits: each cell has a hidden unit of its own, of the given magnitude."""
    magnitudes = (magnitudes * torch.ones(T.shape)).flatten()
    encoded = ((T.flatten() == T[:, :1]).float() - 0.75) * 2 * magnitudes
    predicted = ((U.flatten() == U[:1].T).float() - 0.75) * 2 * magnitudes
    tensors = [encoded[None], predicted[None], logits.flatten(0, 1).T / magnitudes, torch.zeros(logits.shape[2])]
    return tensors, [torch.arange(LABELS)[None], torch.tensor([FRAMES]), torch.tensor([LABELS])]


@pytest.mark.parametrize("margin", [8, 16, 22])
def test_a_well_learnt_row_is_accurate_though_cells_are_skipped(hardware, evaluated, margin):
    assert_accurate(*network_with(confident(margin)), hardware)
    assert sum(evaluated[:-2]) < 0.8 * T.numel() and sum(evaluated[-2:]) < 0.6 * T.numel()


@pytest.mark.parametrize(*both_losses)
def test_a_wrong_transcript_under_a_confident_model(hardware, durations):
    steps = 5 * torch.randn(*T.shape, len(durations or ()))
    tensors, (targets, *lengths) = network_with(torch.cat([confident(25), steps], 2))
    for wrong in (targets.flip(1), targets + 15, targets.index_fill(1, torch.tensor(4), OUTSIDER)):
        assert_accurate(tensors, [wrong, *lengths], hardware, durations=durations)


@pytest.mark.parametrize("rounds", [_skipping._ROUNDS, 1])
def test_the_likeliest_paths_are_decoys(hardware, monkeypatch, evaluated, rounds):
    """A class outside the transcript, which the bound does not see, takes over all but the lattice's far edge."""
    monkeypatch.setattr(_skipping, "_ROUNDS", rounds)
    logits = confident(12)
    logits[..., OUTSIDER] = 60.0 * ((U > 0) & (T < FRAMES - 1))
    assert_accurate(*network_with(logits), hardware)
    assert len(evaluated) > 4


@pytest.mark.parametrize("magnitude", [2.0**24, 2.0**-24])
def test_improbable_cells_have_huge_activations_or_weights(hardware, magnitude):
    assert_accurate(*network_with(confident(9), torch.where((T - 3 * U).abs() > 5, magnitude, 1.0)), hardware)


def test_the_forward_pass_is_redone_if_the_gradients_need_more_cells(monkeypatch):
    limits, solve = [], _skipping.solve
    monkeypatch.setattr(_skipping, "solve", lambda network, limit=None: limits.append(limit) or solve(network, limit))
    assert_accurate(*network_with(confident(9), torch.where((T - 3 * U).abs() > 9, 2.0**50, 1.0)))
    assert len(limits) == 2


def test_rows_of_very_different_weight_are_each_accurate():
    tensors, transcripts = network(scale=4)
    assert_accurate(tensors, transcripts, upstream=torch.tensor([1e-9, -1, 1e6]))


@pytest.mark.parametrize(*both_losses)
def test_padding_is_ignored_and_nan_spoils_its_own_row(anywhere, durations):
    tensors, transcripts = network(durations=durations)
    tensors = [tensor.to(anywhere) for tensor in tensors]
    expected = results(ours, tensors, transcripts, durations=durations)
    tensors[0][2, transcripts[1][2] :] = tensors[1][2, transcripts[2][2] + 1 :] = math.nan
    transcripts[0][2, transcripts[2][2] :] = -100
    assert all(map(torch.equal, results(ours, tensors, transcripts, durations=durations), expected))

    tensors[0][1, 3, 0] = math.nan
    got = results(ours, tensors, transcripts, durations=durations)
    assert got[0].isnan().tolist() == [False, True, False] and got[3].isnan().any()
    torch.testing.assert_close([part[::2] for part in got[:3]], [part[::2] for part in expected[:3]])
    unweighted = results(ours, tensors, transcripts, torch.tensor([1, 0, 1]), durations=durations)
    assert all(gradient.isfinite().all() for gradient in unweighted[1:])


@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_a_broken_class_outside_the_transcripts_is_not_overlooked(value):
    for index in (2, 3):
        tensors, (targets, *lengths) = network()
        tensors[index][30] = value
        assert ours(*tensors, targets % 30, *lengths).isnan().all()


def test_masked_classes_and_rows_with_no_path(hardware):
    tensors, (targets, frames, labels) = network()
    targets %= 20
    tensors[3][20:30] = -math.inf
    targets[1, 0], frames[2] = 25, 0
    assert ours(*tensors, targets, frames, labels).isinf().tolist() == [False, True, True]
    assert_accurate(tensors, [targets, frames, labels], hardware)


def test_frozen_tensors_a_missing_bias_strides_and_reductions():
    tensors, transcripts = network()
    tensors[3].zero_()
    expected = results(ours, tensors, transcripts)
    for index in range(3):
        leaves = [tensor.transpose(0, -1).contiguous().transpose(0, -1) for tensor in tensors[:3]]
        leaves[index].requires_grad_()
        loss = joint_loss(*leaves, None, *transcripts)
        loss.backward()
        torch.testing.assert_close((loss, leaves[index].grad), (expected[0].mean(), expected[index + 1] / 3))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_sixteen_bits_and_autocast(device, dtype):
    tensors, transcripts = network(durations=DURATIONS)
    narrow = [tensor.to(device, dtype) for tensor in tensors]
    expected = results(unfused, [tensor.cpu().double() for tensor in narrow], transcripts, durations=DURATIONS)
    with torch.autocast(device.type, dtype):
        cast = results(ours, [narrow[0], *(tensor.float() for tensor in narrow[1:])], transcripts, durations=DURATIONS)
    plain = results(ours, narrow, transcripts, durations=DURATIONS)
    assert [part.dtype for part in plain] == [torch.float32, *[dtype] * 4]
    assert [part.dtype for part in cast] == [torch.float32, dtype, *[torch.float32] * 3]
    assert max(map(relative_error, plain + cast, expected * 2)) < 3 * torch.finfo(dtype).eps


def test_no_buffer_grows_with_the_logits():
    largest = []
    for frames in (100, 300):
        tensors, transcripts = network(1, frames, 30, 600, scale=0.1)
        with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
            results(ours, tensors, transcripts)
        largest.append(max(event.self_cpu_memory_usage for event in profiler.events()))
    assert 0 < max(largest) <= 1024 * 600 * 4


@pytest.mark.parametrize(*both_losses)
def test_it_compiles_and_transforms(device, durations):
    torch._dynamo.reset()
    compiled = torch.compile(lambda *a, **k: ours(*a, **k), fullgraph=True, dynamic=True, backend="aot_eager")
    with torch._dynamo.config.patch(error_on_recompile=True):
        for sizes in [(3, 12, 4), (2, 9, 6)]:
            tensors, transcripts = network(*sizes, durations=durations)
            tensors = [tensor.to(device) for tensor in tensors]
            expected = results(ours, tensors, transcripts, durations=durations)
            assert all(map(torch.equal, results(compiled, tensors, transcripts, durations=durations), expected))
    gradients = torch.func.grad(lambda leaves: ours(*leaves, *transcripts, durations=durations).sum())(tensors)
    assert all(map(torch.equal, gradients, expected[1:]))


def test_a_second_derivative_is_refused():
    tensors, transcripts = network()
    (gradient,) = torch.autograd.grad(
        joint_loss(*tensors[:3], tensors[3].requires_grad_(), *transcripts), tensors[3], create_graph=True
    )
    with pytest.raises(NotImplementedError, match="no second derivative"):
        gradient.square().sum().backward()


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"encoded": torch.zeros(3, 12, 1, 16)}, ValueError, r"encoded must have shape \(N, T, D\)"),
        ({"predicted": torch.zeros(3, 5, 8)}, ValueError, r"predicted must have shape \(3, 5, 16\).*got \(3, 5, 8\)"),
        ({"predicted": torch.zeros(3, 4, 16)}, ValueError, r"target_lengths must be at most 3, since the axis U \+ 1"),
        ({"weight": torch.zeros(16, 40)}, ValueError, r"weight must have shape \(16, 16\), with the D of encoded"),
        ({"bias": torch.zeros(39)}, ValueError, r"bias must have shape \(40,\)"),
        ({"bias": torch.zeros(40).double()}, TypeError, "weight and bias must have the dtype of encoded"),
        ({"activation": "gelu"}, ValueError, "activation must be one of 'relu', 'tanh', got 'gelu'"),
        ({"durations": range(40)}, ValueError, "weight must have rows for the tokens and 40 durations"),
        ({"durations": [0, 1], "blank": 38}, ValueError, "blank must be one of the 38 classes"),
        ({"targets": torch.full((3, 4), 39)}, ValueError, "other than the blank, which is 39, but row 0 has 39"),
    ],
)
def test_a_bad_argument_is_named(change, error, message):
    tensors, transcripts = network()
    names = ("encoded", "predicted", "weight", "bias", "targets", "logit_lengths", "target_lengths")
    with pytest.raises(error, match=message):
        joint_loss(**dict(zip(names, tensors + transcripts, strict=True)) | change)
