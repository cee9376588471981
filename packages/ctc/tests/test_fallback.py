"""What is particular to the fallback. The tests that run `anywhere` run on it too."""

import math

import pytest
import torch
from torch.testing import assert_close

from tensorwrench.ctc import _operators, ctc_loss
from tensorwrench.ctc._kernels import kernels

from .helpers import assert_near, one_row, ours, peer, random_case, relative_error


@pytest.fixture(autouse=True)
def device(device):
    device = torch.empty(0, device=device).device
    with kernels.using(device, "pytorch"):
        yield device


def torchs(case, device):
    def function(scores, *rest, **options):
        return torch.nn.functional.ctc_loss(scores.log_softmax(2), *rest, **options)

    return ours(case, device, function=function)


@pytest.mark.parametrize(
    ("shape", "bound"), [((64, 8, 100, 20), 2e-5), ((500, 3, 32, 150), 2e-4), ((2000, 1, 32, 600), 1e-3)], ids=str
)
def test_it_has_the_manuals_accuracy_and_beats_torchs(device, shape, bound):
    case = random_case(*shape)
    (loss, gradient), exact = ours(case, device, from_logits=True), peer(case)
    assert_close(loss.double(), exact[0], rtol=2e-6, atol=0)
    assert relative_error(gradient, exact[1]) < min(bound, relative_error(torchs(case, device)[1], exact[1]))


def test_the_gradient_is_the_true_derivative(device):
    loss, gradient = ours(one_row(torch.full((2, 3), -math.log(3)), [1]), device)
    assert_close((loss, gradient), (torch.tensor([math.log(3)]), torch.tensor([-1 / 3, -2 / 3, 0]).expand(2, 1, 3)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_a_class_at_minus_infinity_beside_an_impossible_row(device, dtype):
    scores = torch.tensor([0, 0, -math.inf], dtype=dtype).repeat(2, 2, 1)
    case = random_case(2, 2, 3, 2)._replace(scores=scores, targets=torch.ones(2, 2).long())
    loss, gradient = ours(case._replace(target_lengths=torch.tensor([1, 2])), device, from_logits=True)
    assert_close(loss, torch.tensor([math.log(4 / 3), math.inf]))
    assert_close(gradient, torch.tensor([[1 / 6, -1 / 6, 0], [0, 0, 0]], dtype=dtype).expand(2, 2, 3))


@pytest.mark.parametrize("mask", [-1e4, -1e9])
def test_a_mask_that_every_path_crosses(device, mask):
    case = one_row(torch.randn(40, 5), [1, 2, 1, 3, 1, 4])
    case.scores[..., 1] = mask
    assert_near(ours(case, device), ours(case._replace(scores=case.scores.double()), device), 1e-5)


def test_a_bad_label_is_an_error_on_any_device(device):
    with pytest.raises(RuntimeError, match="row 0 has 3"):
        ours(one_row(torch.zeros(2, 3), [3]), device)


def test_the_work_does_not_grow_with_the_frames(device):
    def operators(frames):
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
            ours(random_case(frames, 2, 5, 3), device, from_logits=True)
        return sum(event.name.startswith("aten::") and not nested(event) for event in profile.events())

    def nested(event):
        return event.cpu_parent is not None and event.cpu_parent.name.startswith("aten::")

    assert operators(200) == operators(10)


def test_it_compiles(device):
    torch.compiler.reset()
    case, compiled = random_case(10, 3, 6, 4), torch.compile(ctc_loss, fullgraph=True, backend="aot_eager")
    assert_close(ours(case, device, function=compiled), ours(case, device))


def test_batched_and_second_derivatives(device):
    case = random_case(10, 3, 6, 4).to(device)
    scores = case.scores.clone().requires_grad_()
    loss = ctc_loss(scores, *case[1:], reduction="none")
    (rows,) = torch.autograd.grad(loss, scores, torch.eye(3, device=device), retain_graph=True, is_grads_batched=True)
    assert_close(rows.sum(0).cpu(), ours(case, device)[1])
    (gradient,) = torch.autograd.grad(loss.sum(), scores, create_graph=True)
    with pytest.raises(NotImplementedError, match="second derivative"):
        gradient.square().sum().backward()


def test_without_torchs_private_kernels_the_definition_serves(device, monkeypatch):
    monkeypatch.setattr(_operators, "_TORCH_HAS_CTC", False)
    case = random_case(10, 3, 6, 4)
    assert_near(ours(case, device, from_logits=True), peer(case), 1e-6)
