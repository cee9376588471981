from fractions import Fraction
from math import ceil, floor

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from torch import nan, tensor
from torch.testing import assert_close

from tensorwrench.nn import functional as F


def test_ten_minutes_do_not_drift():
    size = 600 * 44_100
    resampled = F.resample_nearest_freqs(torch.arange(size, dtype=torch.int32), 44_100, 16_000)
    assert np.array_equal(resampled.numpy(), np.arange(600 * 16_000) * 441 // 160)


@given(st.integers(0, 40), st.integers(1, 12), st.integers(1, 12), st.sampled_from(["floor", "ceil", "round"]))
def test_three_forms_match_exact_fractions(size, old, new, rounding):
    x, step, options = torch.arange(size), Fraction(old, new), {"round_fn": getattr(torch, rounding)}
    exact = {"floor": floor, "ceil": ceil, "round": round}[rounding]
    expected = [min(exact(i * step), size - 1) for i in range(ceil(size / step))]
    assert F.resample_nearest_freqs(x, old, new, **options).tolist() == expected
    assert F.resample_nearest_rates(x, new / old, **options).tolist() == expected
    assert F.resample_nearest_steps(x, old / new, **options).tolist() == expected


def test_several_dims():
    x = torch.randn(4, 4, 6)
    assert_close(F.resample_nearest_rates(x, 0.5, dims=[0, 1]), x[::2, ::2])
    assert_close(F.resample_nearest_steps(x, [3, 2], dims=[-1, 0]), x[::2, :, ::3])


@pytest.mark.parametrize("rates", [0, -1.0, nan, [0.5, 0.5]])
def test_bad_rates(rates):
    with pytest.raises(ValueError, match="rates must"):
        F.resample_nearest_rates(torch.ones(4), rates)


@pytest.mark.parametrize("dim", [0, 1, -1])
def test_repeat_interleave_nd(dim):
    x = torch.randn(2, 3, 4)
    assert_close(F.repeat_interleave_nd(x, 2, dim), tensor(x.numpy().repeat(2, dim)))


@pytest.mark.parametrize("rate", [0.1 + 0.2, np.float32(0.3), tensor(0.3), tensor([0.3])])
def test_rounding_in_the_rate_adds_no_sample(rate):
    assert F.resample_nearest_rates(torch.arange(10), rate).tolist() == [0, 3, 6]


def test_extreme_step():
    assert F.resample_nearest_steps(torch.arange(4), 1e30).tolist() == [0]
