import pytest
import torch
from torch import tensor
from torch.testing import assert_close

from tensorwrench.nn import functional as F


@pytest.mark.parametrize("dims", [(-1,), (1,), (0, 2), (-1, 0), [1, 0], None])
def test_matches_logsumexp(dims):
    x = torch.randn(2, 3, 4, dtype=torch.float64) * 50 + 1000
    expected = x - x.logsumexp(dims or (0, 1, 2), keepdim=True)
    assert_close(F.log_softmax_multidim(x, dims=dims), expected)
    assert_close(F.softmax_multidim(x, dims=dims), expected.exp())


def test_integers():
    assert_close(F.softmax_multidim(tensor([100, 100])), tensor([0.5, 0.5]))


def test_dim_out_of_range_names_the_shape():
    with pytest.raises(IndexError, match=r"dims=2 .* \(2, 3\)"):
        F.softmax_multidim(torch.ones(2, 3), dims=[0, 2])
