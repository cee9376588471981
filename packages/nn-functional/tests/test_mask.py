import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from torch import nan, tensor
from torch.testing import assert_close

from tensorwrench.nn import functional as F


@given(st.lists(st.integers(0, 9), max_size=5))
def test_lengths_masks_and_ratios_round_trip(sizes):
    lengths = tensor(sizes, dtype=torch.int64)
    mask = F.lengths_to_non_pad_mask(lengths)
    assert mask.tolist() == [[i < size for i in range(max(sizes))] for size in sizes]
    assert torch.equal(F.lengths_to_pad_mask(lengths), ~mask)
    assert_close(F.non_pad_mask_to_lengths(mask.T.float(), dim=0), lengths)
    assert_close(F.pad_mask_to_lengths(~mask), lengths)
    assert torch.equal(F.ratios_to_non_pad_mask(F.pad_mask_to_ratios(~mask), mask.shape[1]), mask)


@pytest.mark.parametrize("shape", [(), (2, 3)])
def test_lengths_of_any_rank(shape):
    assert F.lengths_to_non_pad_mask(torch.full(shape, 2), 4).shape == (*shape, 4)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int16, torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("shape", [(), (1,)])
def test_narrow_lengths_neither_wrap_nor_round_positions(dtype, shape):
    assert F.lengths_to_non_pad_mask(torch.full(shape, 255, dtype=dtype), 70_000, True).sum() == 256


@pytest.mark.parametrize("dim", [0, 1, -1])
def test_lengths_along_any_dim(dim):
    x = torch.randint(3, (3, 4, 5))
    expected = np.apply_along_axis(lambda row: [*row, 2].index(2), dim, x.numpy())
    assert F.tensor_to_lengths(x, end_value=2, dim=dim).tolist() == expected.tolist()


def test_nan_as_marker():
    x = tensor([[1, nan, nan]])
    assert F.tensor_to_lengths(x, pad_value=nan) == F.tensor_to_lengths(x, end_value=nan) == 1


def test_marker_is_not_wrapped_or_rounded_to_the_dtype():
    assert F.tensor_to_lengths(tensor([255, 1], dtype=torch.uint8), pad_value=-1) == 2
    assert F.tensor_to_lengths(tensor([2**24 + 1, 2**24]), pad_value=float(2**24)) == 1


def test_end_value_in_sequences_of_no_length():
    assert F.tensor_to_lengths(torch.zeros(2, 0), end_value=1).tolist() == [0, 0]


def test_a_marker_is_needed():
    with pytest.raises(ValueError, match="pad_value and end_value"):
        F.tensor_to_pad_mask(torch.ones(2))


def test_causal_mask_is_torchs():
    assert_close(F.generate_square_subsequent_mask(4), torch.nn.Transformer.generate_square_subsequent_mask(4))
    with pytest.raises(ValueError, match="floating or bool"):
        F.generate_square_subsequent_mask(4, dtype="long")


@pytest.mark.parametrize(
    ("lengths", "error"), [([1, 2], TypeError), (tensor([True]), TypeError), (tensor([nan]), ValueError)]
)
def test_bad_lengths(lengths, error):
    with pytest.raises(error, match="lengths must"):
        F.lengths_to_pad_mask(lengths, 3)
