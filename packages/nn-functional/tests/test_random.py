import numpy as np
import pytest
import torch
from torch import inf, nan
from torch.testing import assert_close

from tensorwrench.nn import functional as F


def test_shuffled_permutes_each_dim_alone():
    x = torch.arange(60).view(3, 4, 5)
    mixed = F.shuffled(x, [0, -1], generator=0)
    assert not torch.equal(mixed, x)
    assert_close(mixed.sort(0).values.sort(-1).values, x)


def test_one_seed_gives_different_orders_for_two_dims():
    mixed = F.shuffled(torch.eye(9), [0, 1], generator=0)
    assert not torch.equal(mixed, torch.eye(9))


@pytest.mark.parametrize("p", [0, 0.25, 1, 2.5])
def test_transform_is_applied_p_times_on_average(p):
    counts = [F.transform_drop(lambda n: n + 1, 0, p) for _ in range(1000)]
    assert np.mean(counts) == pytest.approx(p, abs=0.05)
    assert set(counts) == {np.floor(p), np.ceil(p)}


@pytest.mark.parametrize("p", [-0.1, nan, inf])
def test_bad_probability(p):
    with pytest.raises(ValueError, match="p must"):
        F.transform_drop(abs, 0, p)
