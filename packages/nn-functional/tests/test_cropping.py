import pytest
import torch
from hypothesis import given, strategies as st
from torch.testing import assert_close

from tensorwrench.nn import functional as F


@pytest.mark.parametrize("dim", [0, 1, -1])
@pytest.mark.parametrize(("align", "start"), [("left", 0), ("center", 2), ("right", 3)])
def test_alignment(dim, align, start):
    x = torch.randn(5, 5, 5)
    assert_close(F.crop_dim(x, 2, dim=dim, align=align), x.narrow(dim, start, 2))


def test_random_crop_reaches_the_last_offset():
    assert {F.crop_dim(torch.arange(4), 3, align="random")[0].item() for _ in range(50)} == {0, 1}


def test_one_seed_gives_independent_offsets_for_several_dims():
    x = torch.arange(4).view(2, 2)
    assert {F.crop_dims(x, [1, 1], aligns="random", generator=seed).item() for seed in range(40)} == {0, 1, 2, 3}


@given(st.integers(0, 6), st.integers(0, 6), st.sampled_from(["left", "center", "right"]))
def test_crop_undoes_pad(size, extra, align):
    x = torch.arange(1, size + 1)
    assert torch.equal(F.pad_and_crop_dim(F.pad_and_crop_dim(x, size + extra, align=align), size, align=align), x)


def test_negative_length():
    with pytest.raises(ValueError, match="target_length must be at least 0, got -1"):
        F.crop_dim(torch.ones(3), -1)
