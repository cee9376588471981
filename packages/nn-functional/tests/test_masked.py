import numpy as np
import pytest
import torch
from torch import inf, nan, tensor
from torch.testing import assert_close

from tensorwrench.nn import functional as F


@pytest.mark.parametrize("dim", [None, 0, 1, -1, (0, 2), [-1, 1]])
@pytest.mark.parametrize("mask_shape", [(2, 3, 4), (2, 1, 4), (3, 1), (4,), ()])
def test_reductions_match_numpy_masked_arrays(dim, mask_shape, device):
    x, mask = torch.randn(2, 3, 4, dtype=torch.float64), torch.rand(mask_shape) < 0.6
    x = x.masked_fill(~mask, nan)
    masked = np.ma.masked_invalid(x.numpy())
    for ours, theirs in [(F.masked_mean, masked.mean), (F.masked_sum, masked.sum)]:
        expected = np.ma.filled(theirs(tuple(dim) if isinstance(dim, list) else dim), 0.0)
        assert_close(ours(x.to(device), mask.to(device), dim=dim).cpu(), tensor(expected))


@pytest.mark.parametrize("hidden", [nan, inf, -inf, 3e38, 5.0])
@pytest.mark.parametrize("size", [4, 1 << 16], ids=["small", "large"])
@pytest.mark.parametrize("mask_dtype", [torch.bool, torch.uint8, torch.float32], ids=str)
def test_hidden_values_reach_neither_result_nor_gradient(hidden, size, mask_dtype):
    mask = torch.arange(size) < size // 2
    x = torch.where(mask, 2.0, hidden).requires_grad_()
    mean = F.masked_mean(x, mask.to(mask_dtype))
    mean.backward()
    assert mean == 2
    assert torch.equal(x.grad, mask / (size // 2))


@pytest.mark.parametrize("size", [4, 1 << 16])
def test_visible_nan_stays_in_its_row(size):
    x = torch.ones(2, size)
    x[0, 0] = x[1, -1] = nan
    assert_close(F.masked_mean(x, torch.arange(size) < 2, dim=1), tensor([nan, 1.0]), equal_nan=True)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("weighted", [False, True])
def test_half_precision_does_not_overflow(dtype, weighted):
    x = torch.full((100_000,), 100, dtype=dtype)
    assert_close(F.masked_mean(x, torch.ones(100_000, dtype=dtype if weighted else torch.bool)), x[0], rtol=0, atol=0)


def test_integers_sum_exactly_and_average_as_floats():
    mask = tensor([True, True, False])
    assert F.masked_sum(tensor([2**60, 1, 5]), mask).item() == 2**60 + 1
    assert_close(F.masked_mean(tensor([200, 255, 0], dtype=torch.uint8), mask), tensor(227.5))


def test_float_mask_gives_weights():
    assert F.masked_mean(tensor([1.0, 4.0, nan]), tensor([0.5, 1.0, 0.0])) == 3


def test_min_div():
    x, nothing = torch.ones(2), torch.zeros(2, dtype=torch.bool)
    assert F.masked_mean(x, nothing) == 0
    assert F.masked_mean(x, nothing, min_div=None).isnan()
    assert F.masked_mean(x, ~nothing, min_div=2.5) == tensor(0.8)


def test_arrays_give_arrays():
    x, mask = np.array([[1, 2, 9]]), np.array([[True, True, False]])
    np.testing.assert_array_equal(F.masked_mean(x, mask, dim=1), np.array([1.5]), strict=True)
    np.testing.assert_array_equal(F.masked_sum(x, mask, dim=1), np.array([3]), strict=True)


def test_mask_that_does_not_broadcast_names_both_shapes():
    with pytest.raises(ValueError, match=r"\(2, 5\).*\(2, 5, 3\)"):
        F.masked_mean(torch.ones(2, 5, 3), torch.ones(2, 5))


def test_masked_equal():
    x, y = tensor([1, nan]), tensor([1.0, 2.0])
    assert F.masked_equal(x, y, tensor([True, False]))
    assert not F.masked_equal(x, y, tensor([True, True]))
    assert not F.masked_equal(x, y[:1], tensor([True, False]))
