"""Backends, buffers, threads and streams."""

import itertools
import math
import warnings

import pytest
import torch
from torch.testing import assert_close

from tensorwrench.ctc import _operators, _reference, backend, ctc_loss, forced_align
from tensorwrench.ctc._arguments import Batch
from tensorwrench.ctc._kernels import kernels
from tensorwrench.native._kernels import Target
from tools.cuda_emulator.backends import requested_bytes, unsettled

from .helpers import Case, assert_near, ours, peer, random_case


def test_the_backend_of_a_device():
    assert backend("cpu") == next(iter(kernels.module.backends()))
    assert backend("meta") == "pytorch"


def test_an_unknown_backend_is_an_error():
    with pytest.raises(ValueError, match="backend code 99 is not among"):
        Target(torch.device("cpu"), kernels.module, 99).run("best_path", **Batch(*random_case(4, 2, 3, 1), 0)._asdict())


def test_the_fallback_warns_once_and_agrees():
    case = random_case(12, 2, 5, 4)
    expected = ours(case, "cpu", from_logits=True)
    with (
        unsettled(kernels, module=None, _import_problem="it is missing"),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always")
        results = [ours(case, "cpu", from_logits=True) for _ in range(2)]
        assert backend("cpu") == "pytorch"
    assert [str(warning.message).endswith("because it is missing") for warning in caught] == [True]
    assert_near(results[1], expected, 1e-6)


@pytest.mark.parametrize("shape", [(300, 7, 40, 60), (200, 1, 3000, 20), (700, 2, 9, 230)], ids=str)
def test_the_thread_count_changes_no_bit(hardware, shape):
    case, before, results = random_case(*shape), torch.get_num_threads(), []
    if shape[1] > 1:  # A well-learnt row, beside rows that are not.
        path = torch.zeros(shape[0], dtype=torch.int64)
        path[: 3 * shape[3] : 3] = case.targets[0]
        case.scores[torch.arange(shape[0]), 0, path] += 16
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            results.append((ours(case, hardware, from_logits=True), forced_align(*case.to(hardware))))
    finally:
        torch.set_num_threads(before)
    assert_close(*results, rtol=0, atol=0)


def test_a_rows_bits_do_not_depend_on_the_batch(native):
    case = random_case(40, 3, 7, 12)
    loss, gradient = ours(case, native, from_logits=True)
    alone = ours(Case(case.scores[:, 2:], *(tensor[2:] for tensor in case[1:])), native, from_logits=True)
    assert_close((loss[2:], gradient[:, 2:]), alone, rtol=0, atol=0)


def test_subnormals_are_flushed_only_inside_the_kernels():
    ours(random_case(12, 2, 5, 4), "cpu")
    assert torch.tensor(1e-38) / 16 > 0


def test_no_second_copy_of_the_logits_is_kept(native):
    scores, *rest = random_case(10, 2, 500, 4).to(native)
    kept = []
    with torch.autograd.graph.saved_tensors_hooks(lambda tensor: kept.append(tensor) or tensor, lambda tensor: tensor):
        ctc_loss(scores.requires_grad_(), *rest, from_logits=True)
    assert sum(tensor.nbytes for tensor in kept if tensor is not scores) < scores.nbytes / 20


@pytest.mark.large_memory
def test_offsets_beyond_32_bits(hardware):
    """Only the pages that hold the scores are ever touched."""
    case = random_case(3, 2, 5, 1, dtype=torch.bfloat16).to(hardware)
    storage = torch.UntypedStorage(2 * (2**31 + 64), device=hardware)
    far = case.scores.new_empty(0).set_(storage, 0, (3, 2, 5), (2**30 + 8, 5, 1)).copy_(case.scores)
    assert_close(ours(case._replace(scores=far), hardware, from_logits=True), ours(case, hardware, from_logits=True))
    assert_close(forced_align(far, *case[1:]), forced_align(*case))


@pytest.mark.parametrize(
    ("shape", "limit_mb"),
    [((500, 32, 32, 150), 62), ((400, 32, 5000, 80), 768 / 2), ((2000, 8, 32, 600), 235), ((64, 256, 100, 20), 22)],
    ids=str,
)
def test_gpu_buffers_stay_below_torchs_peak(gpu_kernels, shape, limit_mb):
    """The workspace is freed before the gradient is allocated. The limits are torch 2.11's peaks, halved at C=5000."""
    frames, rows, _, labels = shape
    scores = torch.zeros((), device=gpu_kernels).expand(shape[:3]).requires_grad_()
    indices = torch.ones(rows, labels, dtype=torch.int64), [frames] * rows, [labels] * rows
    saved, workspace = requested_bytes(kernels, gpu_kernels, 2, lambda: ctc_loss(scores, *indices, from_logits=True))
    assert saved + max(workspace, scores.nbytes) < limit_mb * 1e6


@pytest.mark.parametrize("concatenated", [False, True])
@pytest.mark.parametrize("places", list(itertools.product(["cpu", "gpu"], repeat=3)), ids="-".join)
def test_targets_and_each_length_may_be_on_either_side(on_gpu, gpu_kernels, places, concatenated):
    case = random_case(60, 3, 7, 20)
    case = case.concatenated() if concatenated else case
    indices = [on_gpu(tensor) if place == "gpu" else tensor for tensor, place in zip(case[1:], places, strict=True)]
    case = case._replace(scores=on_gpu(case.scores))
    result = ours(
        case, gpu_kernels, function=lambda x, *_, **options: ctc_loss(x, *indices, **options), from_logits=True
    )
    assert_near(result, peer(case), 2e-6)
    assert torch.equal(forced_align(case.scores, *indices).labels.cpu(), _reference.align(Batch(*case.to("cpu"), 0))[0])


@pytest.mark.parametrize("concatenated", [False, True])
@pytest.mark.parametrize("on_host", [False, True])
def test_more_rows_than_one_launch_has_lengths_for(on_gpu, on_host, concatenated):
    case = random_case(4, 520, 3, 2)
    case = case.concatenated() if concatenated else case
    loss, gradient, scores = unchecked(case, on_gpu, lengths_on_host=on_host)
    assert_near((loss, gradient.transpose(0, 1)), peer(case), 2e-6)
    assert torch.equal(scores, _reference.align(Batch(*case, 0))[1])


def unchecked(case, on_gpu, lengths_on_host=False):
    """By row: the loss, the gradient, and the alignment's scores as under graph capture, where nothing checks first."""
    moved = Case(*map(on_gpu, case[:2]), *(case[2:] if lengths_on_host else map(on_gpu, case[2:])))
    loss = ctc_loss(moved.scores.requires_grad_(), *moved[1:], reduction="none", zero_infinity=True, from_logits=True)
    (gradient,) = torch.autograd.grad(loss, moved.scores, torch.ones_like(loss))
    batch = Batch(*_operators._with_integer_targets(*moved, 0))
    _, scores = kernels.target(loss.device).run("best_path", **batch._asdict())
    return loss.detach().cpu(), gradient.cpu().transpose(0, 1), scores.cpu()


@pytest.mark.parametrize(
    ("argument", "value"),
    [("targets", value) for value in (-1, 5, 2**32 + 1, 1.5, math.nan)]
    + [("input_lengths", value) for value in (-1, 11, 2**32 + 9)]
    + [("target_lengths", value) for value in (-1, 5, 2**32 + 1)],
)
def test_the_gpu_marks_a_bad_row_with_nan(on_gpu, argument, value):
    case = random_case(10, 3, 5, 4, ragged=False)
    expected = unchecked(case, on_gpu)
    case = case._replace(targets=case.targets.float()) if isinstance(value, float) else case
    getattr(case, argument)[1] = value
    for result, good in zip(unchecked(case, on_gpu), expected, strict=True):
        assert result[1].isnan().all() and torch.equal(result[::2], good[::2])


@pytest.mark.parametrize("lengths", [[4, 4, 3], [4, 5, 4], [-1, 9, 4], [2**63 - 1, 2**63 - 1, 14]], ids=str)
def test_the_gpu_marks_every_row_if_concatenated_lengths_are_wrong(on_gpu, lengths):
    case = random_case(10, 3, 5, 4, ragged=False).concatenated()._replace(target_lengths=torch.tensor(lengths))
    assert all(result.isnan().all() for result in unchecked(case, on_gpu))


@pytest.mark.parametrize("concatenated", [False, True])
def test_the_gpu_needs_no_lengths_to_size_its_buffers(on_gpu, concatenated):
    case = random_case(50, 4, 9, 60)._replace(target_lengths=torch.tensor([20, 60, 0, 33]))
    case = case.concatenated() if concatenated else case
    loss, gradient, _ = unchecked(case, on_gpu)
    batch = Batch(*case, 0)
    expected = _reference.loss(batch, 0, True, True), _reference.gradient(torch.ones(4), batch, 0, True)
    assert_near((loss, gradient.transpose(0, 1)), expected, 1e-6)


def test_a_bad_label_on_the_gpu_gives_nan(gpu):
    assert math.isnan(ctc_loss(*Case(torch.zeros(2, 1, 3), *torch.tensor([[3], [2], [1]])).to(gpu)))


@pytest.mark.parametrize("on_host", [False, True])
def test_nothing_synchronises(gpu, on_host):
    case = random_case(30, 4, 9, 8).concatenated()
    scores, rest = case.scores.to(gpu).requires_grad_(), case[1:] if on_host else case.to(gpu)[1:]
    torch.cuda.set_sync_debug_mode("error")
    try:
        ctc_loss(scores, *rest, from_logits=True).backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert_close(scores.grad.cpu(), ours(case, "cpu", from_logits=True, reduction="mean")[1])


def test_a_side_stream(gpu):
    case = random_case(300, 4, 9, 80)
    with torch.cuda.stream(torch.cuda.Stream()):
        result = ours(case, gpu, from_logits=True)
    assert_near(result, ours(case, "cpu", from_logits=True), 2e-6)


def test_a_cuda_graph_replays_on_new_values(gpu):
    static, later = random_case(30, 4, 9, 8).to(gpu), random_case(30, 4, 9, 8)
    expected = *ours(later, gpu, from_logits=True), forced_align(*later.to(gpu)).labels.cpu()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        scores = static.scores.detach().requires_grad_()
        loss = ctc_loss(scores, *static[1:], reduction="none", from_logits=True)
        results = loss, *torch.autograd.grad(loss.sum(), scores), forced_align(*static).labels
    for target, source in zip(static, later, strict=True):
        target.copy_(source)
    graph.replay()
    assert_close([result.cpu() for result in results], list(expected), rtol=0, atol=0)


def test_a_cuda_graph_keeps_the_lengths_that_were_on_the_host(gpu):
    case = random_case(30, 4, 9, 8)
    scores, targets = case.scores.to(gpu), case.targets.to(gpu)
    expected = ctc_loss(scores, targets, *case[2:])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = ctc_loss(scores, targets, *case[2:])
    case.input_lengths.zero_()
    graph.replay()
    assert torch.equal(loss, expected)


@pytest.mark.filterwarnings("ignore:The CUDA Graph is empty")
def test_a_cuda_graph_refuses_targets_on_the_cpu(gpu):
    case = random_case(30, 4, 9, 8)
    scores = case.scores.to(gpu)
    with torch.cuda.graph(torch.cuda.CUDAGraph()), pytest.raises(ValueError, match="while a CUDA graph is captured"):
        ctc_loss(scores, *case[1:])
