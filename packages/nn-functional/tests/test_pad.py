import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from torch import inf, nan, tensor
from torch.testing import assert_close

from tensorwrench.nn import functional as F

MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


@pytest.mark.parametrize("mode", MODES)
@given(st.integers(-3, 2), st.integers(0, 11), st.sampled_from(["left", "right", "center"]))
def test_matches_numpy(mode, dim, extra, align):
    x = torch.arange(24).view(1, 4, 6)[..., ::2]
    before = {"left": 0, "right": extra, "center": (extra + 1) // 2}[align]
    widths = [(0, 0)] * 3
    widths[dim] = (before, extra - before)
    actual = F.pad_dim(x, x.shape[dim] + extra, dim=dim, align=align, mode=mode)
    assert_close(actual, tensor(np.pad(x.numpy(), widths, MODES[mode])))


@pytest.mark.parametrize("mode", MODES)
def test_several_dims_in_any_order(mode):
    x = torch.randn(2, 3, 4)
    actual = F.pad_dims(x, [6, 3], dims=[-1, 0], aligns=["right", "left"], mode=mode)
    assert_close(actual, tensor(np.pad(x.numpy(), [(0, 1), (0, 0), (2, 0)], MODES[mode])))


def test_random_alignment_reaches_every_offset():
    draws = {F.pad_dim(tensor([1]), 3, align="random").argmax().item() for _ in range(60)}
    assert draws == {0, 1, 2}


@pytest.mark.parametrize(
    ("dtype", "value"), [(torch.int64, 2**60 + 1), (torch.complex64, 1j), (torch.bool, True), (torch.half, -inf)]
)
def test_pad_value_is_kept_exactly(dtype, value):
    assert F.pad_dim(torch.zeros(1, dtype=dtype), 2, pad_value=value).tolist() == [0, value]


def test_pad_value_may_be_a_function():
    assert F.pad_dim(tensor([3, 5]), 4, align="center", pad_value=torch.max).tolist() == [5, 3, 5, 5]


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        (torch.int64, 0.5),
        (torch.int64, nan),
        (torch.uint8, -1),
        (torch.bool, -1),
        (torch.half, 1e9),
        (torch.int64, tensor(0.5)),
    ],
)
def test_pad_value_must_fit(dtype, value):
    with pytest.raises(ValueError, match=r"pad_value.*fit"):
        F.pad_dim(torch.zeros(1, dtype=dtype), 2, pad_value=value)


def test_long_input_is_copied_whole():
    x = torch.ones(3)
    assert F.pad_dim(x, 2).zero_().shape == (3,)
    assert x.all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dims": [0, -2]}, "twice"),
        ({"dims": [0]}, "2 dimensions"),
        ({"aligns": "top"}, "aligns"),
        ({"mode": "x"}, "mode"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        F.pad_dims(torch.ones(2, 2), [3, 3], **options)
