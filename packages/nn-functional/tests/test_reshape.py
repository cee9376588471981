import numpy as np
import pytest
import torch
from torch import tensor

from tensorwrench.nn import functional as F

both = pytest.mark.parametrize("convert", [np.array, tensor])


@both
@pytest.mark.parametrize("dims", [(0, None), (1, -1), (0, 1), (-3, -2), (1, 1)])
def test_flatten_agrees_for_tensors_arrays_and_lists(convert, dims):
    x = torch.arange(24).view(2, 3, 4)
    expected = x.flatten(dims[0], -1 if dims[1] is None else dims[1]).tolist()
    assert F.flatten(convert(x.tolist()), *dims).tolist() == F.flatten(x.tolist(), *dims) == expected


def test_flatten_empty_array():
    assert F.flatten(np.zeros((0, 2, 3)), 1).shape == (0, 6)


@both
@pytest.mark.parametrize(("dim", "shape"), [(None, (2,)), ([0, 1], (2, 1)), ((-1, 0), (1, 2)), (2, (1, 1, 2, 1))])
def test_squeeze(convert, dim, shape):
    assert F.squeeze(convert(np.zeros((1, 1, 2, 1))), dim).shape == shape


@both
@pytest.mark.parametrize("function", [F.squeeze, F.unsqueeze])
@pytest.mark.parametrize(("mode", "shares"), [("view_if_possible", True), ("view", True), ("copy", False)])
def test_mode_decides_whether_memory_is_shared(convert, function, mode, shares):
    x = convert([[0, 0]])
    function(x, 0, mode)[...] = 1
    assert bool(x.all()) == shares


def test_in_place_round_trip():
    x = torch.zeros(2, 3)
    assert F.unsqueeze_(x, [1, -1]) is x and x.shape == (2, 1, 3, 1)
    assert F.squeeze_(x, [1, -1]) is x and x.shape == (2, 3)


def test_array_cannot_change_in_place():
    with pytest.raises(ValueError, match="mode for an array"):
        F.squeeze(np.zeros(1), 0, "inplace")
