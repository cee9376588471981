import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from torch import tensor
from torch.testing import assert_close

from tensorwrench.nn import functional as F


@pytest.mark.parametrize("dim", [0, 1, -1])
def test_inverse_along_any_dim(dim):
    order = torch.rand(2, 3, 4).argsort(dim)
    assert_close(F.get_inverse_perm(order.int(), dim), order.argsort(dim).int())


@pytest.mark.parametrize("order", [[0, 0], [0, 2], [-1, 0]])
def test_inverse_needs_a_permutation(order):
    with pytest.raises(ValueError, match="exactly once"):
        F.get_inverse_perm(tensor(order))


@given(st.lists(st.integers(0, 3), max_size=8))
def test_perm_indices_are_a_permutation_despite_repeats(values):
    x1 = tensor(values)
    x2 = F.shuffled(x1)
    order = F.get_perm_indices(x1, x2)
    assert torch.equal(x2[order], x1) and sorted(order.tolist()) == list(range(len(values)))


def test_perm_indices_need_the_same_values():
    with pytest.raises(ValueError, match="permutation of x2"):
        F.get_perm_indices(tensor([1, 2]), tensor([1, 3]))


def test_randperm_diff_draws_every_derangement_and_nothing_else():
    drawn = {tuple(F.randperm_diff(4, seed).tolist()) for seed in range(100)}
    assert len(drawn) == 9
    assert all(sorted(order) == [0, 1, 2, 3] and all(i != j for i, j in enumerate(order)) for order in drawn)


@pytest.mark.parametrize(("size", "dtype"), [(1, None), (300, torch.uint8)])
def test_randperm_diff_refuses(size, dtype):
    with pytest.raises(ValueError, match="size"):
        F.randperm_diff(size, dtype=dtype)


@given(st.lists(st.integers(-4, 4), max_size=5))
def test_insert_matches_numpy(indices):
    x, values = torch.arange(10, 14), list(range(len(indices)))
    assert F.insert_at_indices(x, indices, values).tolist() == np.insert(x.numpy(), indices, values).tolist()


@given(st.lists(st.integers(-4, 3), max_size=5))
def test_remove_matches_numpy(indices):
    x = torch.arange(10, 14)
    assert F.remove_at_indices(x, indices).tolist() == np.delete(x.numpy(), indices).tolist()


@pytest.mark.parametrize(
    ("indices", "values", "message"),
    [
        ([3], 1, "within"),
        ([0.5], 1, "whole"),
        ([0], 1.5, "fit"),
        ([0], [1.5], "fit"),
        ([0, 1], [1, 2, 3], "1 value or 2"),
    ],
)
def test_insert_refuses(indices, values, message):
    with pytest.raises(ValueError, match=message):
        F.insert_at_indices(tensor([1, 2]), indices, values)


def test_a_mask_is_not_taken_for_indices():
    with pytest.raises(TypeError, match="integers"):
        F.remove_at_indices(tensor([1, 2]), [True, False])
