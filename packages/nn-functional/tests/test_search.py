import numpy as np
import pytest
import torch
from torch import nan, tensor

from tensorwrench.nn import functional as F


@pytest.mark.parametrize("dim", [0, 1, -1])
def test_find_matches_a_loop(dim):
    x = torch.randint(4, (2, 3, 4))
    expected = np.apply_along_axis(lambda row: list(row).index(2) if 2 in row else -1, dim, x.numpy())
    assert F.find(2, x, default=-1, dim=dim).tolist() == expected.tolist()


def test_find_nan_and_nothing():
    assert F.find(nan, tensor([1, nan])) == 1
    assert F.find(1, torch.ones(1, 0), default=-1) == -1


def test_missing_value():
    with pytest.raises(RuntimeError, match="default="):
        F.find(2, tensor([[2], [1]]))


@pytest.mark.parametrize("dim", [0, 1, -1])
def test_ranks_keep_the_order_of_ties(dim):
    x = torch.randint(3, (20, 3, 40))
    assert F.ranks(x, dim).tolist() == x.numpy().argsort(dim, kind="stable").argsort(dim).tolist()
