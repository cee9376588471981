"""The losses with the rest of torch."""

import functools

import pytest
import torch
from torch.utils.checkpoint import checkpoint

from tensorwrench.transducer import RNNTLoss
from tensorwrench.transducer._operators import loss_forward

from .helpers import batch, both_losses, loss_of, with_gradient


@pytest.mark.parametrize(*both_losses)
def test_it_compiles_to_one_graph_for_all_sizes(device, durations):
    torch._dynamo.reset()
    eager = functools.partial(loss_of, durations=durations, reduction="mean")
    compiled = torch.compile(eager, fullgraph=True, dynamic=True, backend="aot_eager")
    with torch._dynamo.config.patch(error_on_recompile=True):
        for sizes in [(3, 6, 4, 9), (5, 8, 2, 12)]:
            arguments = batch(*sizes, durations, device=device)
            assert all(map(torch.equal, with_gradient(compiled, *arguments), with_gradient(eager, *arguments)))


@pytest.mark.parametrize("durations", [[], [0, 2]])
def test_the_operator_keeps_torchs_rules(durations):
    logits, *transcripts = batch(dtype=torch.bfloat16)
    steps = torch.randn(3, 6, 4, 2, requires_grad=True) if durations else None
    arguments = (logits.mT.contiguous().mT.requires_grad_(), steps, *transcripts, -1, durations, 0.0, -1.0, True)
    checks = ("test_schema", "test_autograd_registration", "test_faketensor")
    assert set(torch.library.opcheck(loss_forward.overload, arguments, test_utils=checks).values()) == {"SUCCESS"}


def test_the_module_is_exported_scripted_and_traced():
    first, second = batch(), batch()
    criterion = RNNTLoss(clamp=0.1)
    expected = with_gradient(criterion, *second)
    programs = [torch.export.export(criterion, first).module()]
    if hasattr(torch.jit, "script"):
        programs += [torch.jit.script(criterion), torch.jit.trace(criterion, first)]
    for program in programs:
        assert all(map(torch.equal, with_gradient(program, *second), expected))


@pytest.mark.parametrize(*both_losses)
def test_transforms_checkpoints_and_autocast_change_nothing(device, durations):
    logits, *transcripts = batch(durations=durations, device=device)

    def loss(logits):
        return loss_of(logits, *transcripts, durations=durations, reduction="sum")

    expected = with_gradient(loss, logits)
    assert torch.equal(torch.func.grad(loss)(logits).cpu(), expected[1])
    assert torch.equal(torch.func.vmap(torch.func.grad(loss))(torch.stack([-logits, logits]))[1].cpu(), expected[1])
    assert all(map(torch.equal, with_gradient(lambda x: checkpoint(loss, x, use_reentrant=False), logits), expected))
    with torch.autocast(device.type, torch.bfloat16):
        assert all(map(torch.equal, with_gradient(loss, logits), expected))
    assert loss(logits.to("meta", torch.float16)).dtype == torch.float32


@pytest.mark.parametrize("part", [slice(0, 7), slice(7, None)])
def test_a_second_derivative_is_refused(part):
    logits, *transcripts = batch(durations=[0, 1])
    loss = loss_of(logits.requires_grad_(), *transcripts, durations=[0, 1]).sum()
    (gradient,) = torch.autograd.grad(loss, logits, create_graph=True)
    with pytest.raises(NotImplementedError, match="no second derivative"):
        gradient[..., part].square().sum().backward()
