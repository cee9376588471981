import numpy as np
import pytest
import torch
from torch import tensor
from torch.testing import assert_close

from tensorwrench.nn import functional as F


@pytest.mark.parametrize("dim", [None, 1, -1, (0, 2)])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.int16, torch.float32, torch.complex64], ids=str)
def test_match_float64(dim, dtype):
    x, y = (torch.randint(256, (2, 3, 4)).to(dtype) * (1j if dtype.is_complex else 1) for _ in "xy")
    wide_x, wide_y = x.to(torch.complex128), y.to(torch.complex128)
    expected = (wide_x - wide_y).abs().square().mean(dim)
    assert_close(F.mse(x, y, dim=dim), expected.float())
    assert_close(F.rmse(x, y, dim=dim), expected.sqrt().float())
    assert_close(F.average_power(x, dim), wide_x.abs().square().mean(dim).float())
    np.testing.assert_allclose(F.average_power(x.numpy(), dim), wide_x.abs().square().mean(dim), rtol=1e-6)


def test_half_precision_squares_do_not_overflow():
    x = tensor([400.0, 0, 0, 0]).half()
    assert F.rmse(x, -x) == 400 and F.average_power(x) == 40_000


def test_prod():
    assert F.prod([2, 3], start=2) == F.prod(np.array([3, 4])) == F.prod(tensor([[2], [6]]), dim=0) == 12


def test_column_against_vector_is_refused():
    assert F.mse(torch.ones(2, 3), torch.zeros(3)) == 1
    with pytest.raises(ValueError, match="pair by pair"):
        F.mse(torch.ones(3, 1), torch.ones(3))
