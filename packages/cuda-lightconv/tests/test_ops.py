"""Derivatives, and every route that torch takes to the operators."""

from pathlib import Path

import pytest
import torch
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.fx.experimental.proxy_tensor import make_fx

from tensorwrench.lightconv import LightConv1d, _operators, lightconv

from .helpers import LAYOUTS, definition, random_input, results

LENGTHS = torch.tensor([5, 3])
forward_op, backward_op = _operators.forward.overload, _operators.backward.overload


def leaves(device, layout="BCT", dtype=torch.float64):
    x = random_input((2, 4, 5), layout, dtype, device)
    return tuple(tensor.requires_grad_() for tensor in (x, torch.randn(2, 3).to(x), torch.randn(4).to(x)))


def ours(x, weight, bias, layout="BCT"):
    return lightconv(x, weight, 2, layout=layout, lengths=LENGTHS, bias=bias)


def exact(x, weight, bias):
    return definition(x, weight, 2, lengths=LENGTHS, bias=bias)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_first_derivatives(device, layout):
    assert gradcheck(
        lambda *a: ours(*a, layout), leaves(device, layout), check_forward_ad=True, check_batched_grad=True
    )


@pytest.mark.parametrize("frozen", [None, 0, 1])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_second_derivatives(device, layout, frozen):
    inputs = [tensor.requires_grad_(i != frozen) for i, tensor in enumerate(leaves(device, layout))]
    assert gradgradcheck(lambda *a: ours(*a, layout), inputs, check_fwd_over_rev=True, check_batched_grad=True)


def test_third_derivatives(device):
    def gradients(*inputs):
        return torch.autograd.grad(ours(*inputs).square().sum(), inputs, create_graph=True)

    assert gradgradcheck(gradients, leaves(device), fast_mode=True)


def test_x_is_kept_only_for_the_weight_gradient():
    x, weight, _ = leaves("cpu")
    kept = []
    with torch.autograd.graph.saved_tensors_hooks(lambda tensor: kept.append(tensor.shape), lambda _: None):
        lightconv(x, weight.detach(), 1)
    assert kept == [weight.shape]


@pytest.mark.parametrize("changed", [0, 1, 2])
def test_changing_an_input_before_backward_raises(changed):
    x, weight, _ = leaves("cpu")
    inputs = [x * 1, weight * 1, LENGTHS.clone()]
    y = lightconv(inputs[0], inputs[1], 1, lengths=inputs[2])
    inputs[changed].zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("optional", [False, True])
def test_opcheck_forward(device, layout, optional):
    x, weight, bias = leaves(device, layout, torch.float32)
    torch.library.opcheck(forward_op, (x, weight, bias if optional else None, LENGTHS if optional else None, 1, layout))


@pytest.mark.parametrize(("input_gradient", "weight_gradient"), [(True, True), (True, False), (False, True)])
def test_opcheck_backward(device, input_gradient, weight_gradient):
    (x, weight, _), (dy, _, _) = leaves(device), leaves(device)
    torch.library.opcheck(backward_op, (dy, x if weight_gradient else None, weight, LENGTHS, 1, "BCT", input_gradient))


def test_the_operators_check_their_arguments():
    x, weight, _ = leaves("cpu")
    with pytest.raises(ValueError, match=r"heads that divide 4 channels, got torch.float64 of shape \(3, 2\)"):
        forward_op(x, weight.T, None, None, 1, "BCT")
    with pytest.raises(ValueError, match=r"x must have shape \(2, 4, 5\).*\(1, 4, 5\)"):
        backward_op(x, x[:1], weight, None, 1, "BCT", True)


def test_one_compiled_graph_serves_every_batch_and_length(device):
    torch.compiler.reset()
    compiled = torch.compile(lightconv, fullgraph=True, dynamic=True, backend="aot_eager")
    weight, bias = torch.randn(2, 3, device=device), torch.randn(8, device=device)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for batch, frames in [(4, 9), (5, 17)]:
            x = torch.randn(batch, frames, 8, device=device)
            arguments = (x, weight, bias, x, 1, "BTC", torch.arange(batch) + 2)
            torch.testing.assert_close(results(compiled, *arguments), results(lightconv, *arguments))


def test_compiling_under_autocast(device):
    layer, x = LightConv1d(4, 3, 2, bias=True, device=device), torch.randn(2, 4, 5, device=device)
    with torch.autocast(device.type, torch.bfloat16):
        torch.testing.assert_close(torch.compile(layer, fullgraph=True, backend="aot_eager")(x), layer(x))


@pytest.mark.parametrize("strict", [False, True])
def test_export_with_dynamic_sizes(device, strict):
    layer = LightConv1d(4, 3, 2, bias=True, device=device)
    batch, frames = torch.export.Dim("batch"), torch.export.Dim("frames")
    example = (torch.randn(2, 4, 5, device=device), LENGTHS)
    program = torch.export.export(layer, example, dynamic_shapes=({0: batch, 2: frames}, {0: batch}), strict=strict)
    x, lengths = torch.randn(3, 4, 11, device=device), torch.tensor([11, 0, 6])
    assert torch.equal(program.module()(x, lengths), layer(x, lengths))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "trace",
    [lambda f, inputs: make_fx(f)(*inputs), lambda f, inputs: make_fx(f, pre_dispatch=True)(*inputs)]
    + ([torch.jit.trace] if hasattr(torch.jit, "trace") else []),
)
def test_tracers_record_the_call(trace):
    traced = trace(lambda x, weight, bias: ours(x, weight, bias), leaves("cpu"))
    other = leaves("cpu")
    torch.testing.assert_close(traced(*other), exact(*other))


TRANSFORMS = {
    "jacrev": lambda f: torch.func.jacrev(f, (0, 1, 2)),
    "jacfwd": lambda f: torch.func.jacfwd(f, (0, 1, 2)),
    "hessian": lambda f: torch.func.hessian(lambda *a: f(*a).square().sum(), 1),
    "vmap": lambda f: lambda x, w, b: torch.func.vmap(f, (None, 0, None))(x, torch.stack((w, -w)), b),
    "functionalize": torch.func.functionalize,
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_function_transforms(name):
    inputs = leaves("cpu")
    torch.testing.assert_close(TRANSFORMS[name](ours)(*inputs), TRANSFORMS[name](exact)(*inputs))


def test_a_tangent_passes_through_without_grad_mode():
    x, weight, _ = leaves("cpu")
    with torch.no_grad(), forward_ad.dual_level():
        tangent = forward_ad.unpack_dual(lightconv(forward_ad.make_dual(x, 2 * x), weight, 1)).tangent
    torch.testing.assert_close(tangent, definition(2 * x, weight, 1))


def test_a_lazily_negated_view():
    x, weight = torch.randn(2, 4, 5, dtype=torch.complex128).conj().imag, torch.randn(2, 3).double()
    assert x.is_neg()
    torch.testing.assert_close(lightconv(x, weight, 1), definition(x, weight, 1))


def test_meta_tensors_give_a_shape():
    y = ours(*leaves("meta"))
    assert (y.shape, y.device.type) == ((2, 4, 5), "meta")


def test_a_subclass_is_kept():
    class Tagged(torch.Tensor):
        pass

    x, weight, bias = leaves("cpu")
    y = ours(x.as_subclass(Tagged), weight, bias)
    assert type(y) is Tagged
    assert torch.equal(y, ours(x, weight, bias))


@pytest.mark.parametrize("reentrant", [False, True])
def test_activation_checkpointing(device, reentrant):
    inputs = leaves(device)
    torch.utils.checkpoint.checkpoint(ours, *inputs, use_reentrant=reentrant).sum().backward()
    assert all(map(torch.equal, [t.grad for t in inputs], torch.autograd.grad(ours(*inputs).sum(), inputs)))


@pytest.mark.skipif(torch.__version__ < "2.13", reason="torch 2.13 wrote the fixture")
def test_a_program_exported_with_version_0_1_still_trains():
    exported, inputs = torch.export.load(Path(__file__).parent / "fixtures/exported_0.1.pt2").module(), leaves("cpu")
    got, wanted = exported(*inputs, LENGTHS), exact(*inputs)
    torch.testing.assert_close(*[(y, *torch.autograd.grad(y.square().sum(), inputs)) for y in (got, wanted)])
