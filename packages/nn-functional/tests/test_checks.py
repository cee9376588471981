import numpy as np
import pytest
import torch
from torch import tensor

from tensorwrench.nn import functional as F

WALKERS = [
    F.pad_and_stack_rec,
    F.as_tensor,
    F.flatten,
    F.move_to,
    F.to_item,
    F.segments_list_to_activity,
    lambda x: F.deep_equal(x, x),
    lambda x: F.index_to_name(x, "ab"),
    lambda x: F.name_to_index(x, "ab"),
    lambda x: F.multi_indices_to_multihot(x, 2),
]


@pytest.mark.parametrize("walk", WALKERS)
def test_list_that_holds_itself(walk):
    loop = []
    loop.append(loop)
    with pytest.raises(ValueError, match="refers to itself"):
        walk(loop)


@pytest.mark.parametrize("walk", WALKERS)
def test_very_deep_list(walk):
    deep = [0]
    for _ in range(5000):
        deep = [deep]
    with pytest.raises(ValueError, match="levels deep"):
        walk(deep)


def test_sizes_may_be_numpy_or_tensor_integers():
    assert F.pad_dim(torch.ones(1), np.int64(2)).shape == F.pad_dim(torch.ones(1), tensor(2)).shape == (2,)
    assert F.pad_dim(torch.ones(1), 0.5 * 4).shape == (2,)


def test_size_may_not_be_a_fraction():
    with pytest.raises(TypeError, match=r"target_length must be an integer, got 2\.5"):
        F.pad_dim(torch.ones(1), 2.5)
