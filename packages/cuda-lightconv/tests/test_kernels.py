"""What every backend must compute."""

import pytest
import torch
from hypothesis import given, settings, strategies as st

from tensorwrench.lightconv import lightconv

from .helpers import DTYPES, LAYOUTS, check


@pytest.mark.parametrize(
    ("padding_l", "expected"), [(0, [321, 432, 43, 4]), (1, [210, 321, 432, 43]), (2, [100, 210, 321, 432])]
)
def test_worked_example(anywhere, padding_l, expected):
    x = torch.tensor([[[1.0, 2, 3, 4]]], device=anywhere)
    assert lightconv(x, torch.tensor([[1.0, 10, 100]], device=anywhere), padding_l).flatten().tolist() == expected


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_and_dtypes_with_lengths_and_bias(anywhere, layout, dtype):
    check(anywhere, (3, 18, 25), 3, 7, 2, layout, dtype, lengths=[25, 0, 11], bias=True)


@settings(max_examples=60)
@given(data=st.data())
def test_any_shape(anywhere, data):
    batch, heads, frames, taps = (data.draw(st.integers(1, most)) for most in (3, 3, 70, 40))
    shape = (batch, heads * data.draw(st.sampled_from([1, 2, 3, 6, 8, 16])), frames)
    padding_l = data.draw(st.integers(0, taps - 1))
    lengths = data.draw(st.none() | st.lists(st.integers(0, frames), min_size=batch, max_size=batch))
    layout, dtype = data.draw(st.sampled_from(LAYOUTS)), data.draw(st.sampled_from(DTYPES))
    check(anywhere, shape, heads, taps, padding_l, layout, dtype, lengths=lengths, bias=data.draw(st.booleans()))
