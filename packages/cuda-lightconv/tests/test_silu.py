"""The fused activation."""

from functools import partial

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.nn import functional as F

from tensorwrench.lightconv import lightconv

from .helpers import DTYPES, LAYOUTS, definition, random_input, results, to_bct

fused = partial(lightconv, activation="silu")


def apart(x, weight, padding_l, **options):
    return F.silu(definition(x, weight, padding_l, **options))


@pytest.mark.parametrize(("channels", "heads", "frames"), [(70, 70, 81), (32, 2, 72), (16, 16, 3)])
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_results_and_gradients(anywhere, layout, dtype, channels, heads, frames):
    x, dy = (random_input((2, channels, frames), layout, dtype, anywhere) for _ in range(2))
    to_bct(x, layout)[1, :, 2:] = to_bct(dy, layout)[1, :, 2:] = torch.nan
    tensors = (x, torch.randn(heads, 4).to(x), torch.randn(channels).to(x), dy)
    options = (3, layout, torch.tensor([frames, 2]))
    exact = results(apart, *(tensor.cpu().double() for tensor in tensors), *options)
    for got, want in zip(results(fused, *tensors, *options), exact, strict=True):
        assert got.dtype == dtype
        assert (got.cpu().double() - want).norm() < 4 * torch.finfo(dtype).eps * want.norm()


@pytest.mark.parametrize(("layout", "channels", "heads"), [("BCT", 16, 1), ("BTC", 16, 1), ("BCT", 6, 6)])
def test_a_nan_reaches_only_its_own_window_on_tensor_cores(cuda_kernels, layout, channels, heads):
    x, dy = (random_input((2, channels, 470), layout, torch.float16, cuda_kernels) for _ in range(2))
    to_bct(x, layout)[1, 3, 270] = torch.nan
    tensors = (x, (torch.randn(heads, 13) / 4).to(x), torch.randn(channels).to(x), dy)
    exact = results(apart, *(tensor.cpu().double() for tensor in tensors), 5, layout, None)
    for got, want in zip(results(fused, *tensors, 5, layout, None), exact, strict=True):
        assert torch.equal(got.isnan().cpu(), want.isnan())
        assert (got.cpu().double() - want).nan_to_num().norm() <= 4 * torch.finfo(
            x.dtype
        ).eps * want.nan_to_num().norm()


def test_extreme_sums(anywhere):
    x = torch.tensor([-1e30, -200, -90, -20, 0, 20, 200, 1e30], device=anywhere).repeat(1, 2, 9)
    tensors = (x, x.new_ones(1, 1), None, torch.ones_like(x))
    exact = results(
        apart, x.cpu().double(), torch.ones(1, 1).double(), None, torch.ones(x.shape).double(), 0, "BCT", None
    )
    for got, want in zip(results(fused, *tensors, 0, "BCT", None)[:2], exact, strict=False):
        torch.testing.assert_close(got.cpu().double(), want, rtol=1e-5, atol=1e-30)


def test_first_and_second_derivatives(device):
    leaves = [torch.randn(shape).to(device, torch.float64).requires_grad_() for shape in [(2, 4, 5), (2, 3), (4,)]]

    def function(x, weight, bias):
        return fused(x, weight, 1, lengths=torch.tensor([5, 2]), bias=bias)

    assert gradcheck(function, leaves, check_forward_ad=True, check_batched_grad=True, fast_mode=True)
    assert gradgradcheck(function, leaves, fast_mode=True)


def test_it_compiles(device):
    x, dy = (random_input((2, 8, 9), "BTC", torch.float32, device) for _ in range(2))
    arguments = (x, torch.randn(8, 4).to(x), torch.randn(8).to(x), dy, 3, "BTC", None)
    compiled = torch.compile(lambda *a, **k: fused(*a, **k), fullgraph=True, backend="aot_eager")
    assert all(map(torch.equal, results(compiled, *arguments), results(fused, *arguments)))


def test_another_activation_is_refused():
    with pytest.raises(ValueError, match=r"activation must be .*'silu'.*'relu'"):
        lightconv(torch.ones(1, 1, 1), torch.ones(1, 1), 0, activation="relu")
