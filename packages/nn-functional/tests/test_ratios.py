import pytest
import torch
from torch import inf, nan, tensor
from torch.testing import assert_close

from tensorwrench.nn import functional as F


@pytest.mark.parametrize("longest", [1, 480_000, 2**22, 2**22 + 1, 57_600_000, 2**40])
@pytest.mark.parametrize("given_max", [False, True])
def test_round_trip_is_exact(longest, given_max, device):
    lengths = torch.cat([torch.randint(longest + 1, (5000,)), tensor([0, longest - 1, longest])]).to(device)
    ratios = F.lengths_to_ratios(lengths, longest if given_max else None)
    assert_close(F.ratios_to_lengths(ratios, longest), lengths)


def test_ordinary_lengths_give_float32():
    assert_close(F.lengths_to_ratios(tensor([1, 4])), tensor([0.25, 1.0]))


@pytest.mark.parametrize("lengths", [tensor([0, 0]), tensor([0.0, 0.0])])
def test_empty_sequences_give_zero(lengths):
    assert F.lengths_to_ratios(lengths).tolist() == [0, 0]


@pytest.mark.parametrize(("dtype", "size"), [(torch.bfloat16, 1001), (torch.float16, 16_000), (torch.float16, 70_001)])
def test_half_precision_ratio_of_one_keeps_everything(dtype, size):
    assert F.ratios_to_non_pad_mask(torch.ones(1, dtype=dtype), size).all()


@pytest.mark.parametrize("ratio", [nan, inf])
def test_ratio_must_be_finite(ratio):
    with pytest.raises(ValueError, match="ratios must be finite"):
        F.ratios_to_lengths(tensor([0.5, ratio]), 10)


def test_lengths_must_fit_the_dtype():
    with pytest.raises(ValueError, match="int8, got 200"):
        F.ratios_to_lengths(tensor([1.0]), 200, torch.int8)
