"""Tensors whose memory is not what their shape and dtype promise. None may end the process."""

import pytest
import torch

from tensorwrench.lightconv import LightconvLayer, lightconv

from .helpers import results


def arguments(device):
    tensors = {"x": torch.randn(2, 4, 50), "weight": torch.randn(4, 3), "bias": torch.randn(4)}
    return {name: tensor.to(device) for name, tensor in {**tensors, "lengths": torch.tensor([50, 9]).int()}.items()}


@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("size", [0, 4])
@pytest.mark.parametrize("name", ["x", "weight", "bias", "lengths"])
def test_freed_storage(anywhere, name, size, autocast):
    tensors = arguments(anywhere)
    tensors[name].untyped_storage().resize_(size)
    with torch.autocast(anywhere.type, enabled=autocast), pytest.raises(RuntimeError, match=f"{name}, .* {size}:"):
        lightconv(padding_l=1, **tensors)


@pytest.mark.parametrize("softmax", [False, True])
def test_a_decoding_layer_whose_weight_was_freed(anywhere, softmax):
    layer = LightconvLayer(4, 3, weight_softmax=softmax).to(anywhere)
    layer.weight.untyped_storage().resize_(0)
    with torch.no_grad(), pytest.raises(RuntimeError, match="weight, of shape"):
        layer(torch.ones(1, 2, 4, device=anywhere), {})


@pytest.mark.parametrize("name", ["x", "weight"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda tensor: tensor.untyped_storage().resize_(0), "its storage holds 0"),
        (lambda tensor: setattr(tensor, "data", tensor.data.bfloat16()), "is now torch.bfloat16"),
        (lambda tensor: setattr(tensor, "data", tensor.data[:1].clone()), r"is now torch.float32 of shape \(1, "),
    ],
    ids=["freed", "dtype", "shape"],
)
def test_a_change_before_backward(native, name, change, message):
    tensors = arguments(native)
    tensors["weight"].requires_grad_()
    y = lightconv(padding_l=1, **tensors)
    change(tensors[name])
    with pytest.raises(RuntimeError, match=message):
        y.sum().backward()


def test_a_hook_that_changes_the_dtype(native):
    with torch.autograd.graph.saved_tensors_hooks(torch.Tensor.bfloat16, lambda tensor: tensor):
        y = lightconv(torch.ones(2, 4, 50, device=native), torch.ones(4, 3, device=native, requires_grad=True), 1)
    with pytest.raises(RuntimeError, match=r"was torch\.float32 of shape \(2, 4, 50\), and is now torch\.bfloat16"):
        y.sum().backward()


@pytest.mark.parametrize("index", range(4))
def test_zeros_without_memory(native, index):
    x, weight, bias, _ = arguments(native).values()
    tensors, zeros = [x, weight, bias, torch.randn_like(x)], []
    like = tensors[index]
    for tensor in (torch._efficientzerotensor(like.shape, device=native), torch.zeros_like(like)):
        tensors[index] = tensor
        zeros.append(results(lightconv, *tensors, 1, "BCT", None))
    torch.testing.assert_close(*zeros)


def test_elements_that_are_not_aligned(cpu_kernels):
    x, weight = torch.frombuffer(bytearray(1601), dtype=torch.float32, offset=1).view(2, 4, 50), torch.randn(4, 3)
    assert torch.equal(lightconv(x, weight, 1, bias=torch.ones(4)), torch.ones(2, 4, 50))
