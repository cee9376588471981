import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from torch import nan, tensor
from torch.testing import assert_close

from tensorwrench.nn import functional as F

NAMES = ["cat", "dog", "bird"]


@given(st.lists(st.integers(-1, 2), max_size=6), st.sampled_from([list, np.array, tensor]))
def test_onehot_round_trip(indices, convert):
    onehot = F.index_to_onehot(convert(indices), 3, padding_idx=-1)
    assert onehot.tolist() == [[index == i for i in range(3)] for index in indices]
    assert F.onehot_to_index(onehot, padding_idx=-1).tolist() == indices
    assert F.onehot_to_index(onehot.numpy().T, padding_idx=-1, dim=0).tolist() == indices


@given(st.lists(st.sampled_from(NAMES), max_size=6), st.sampled_from([NAMES, {0: "cat", 2: "bird", 5: "dog"}]))
def test_names_round_trip(names, table):
    assert F.index_to_name(F.name_to_index(names, table), table) == names
    assert F.onehot_to_name(F.name_to_onehot(names, table), table) == names


@pytest.mark.parametrize(("index", "padding_idx"), [(3, None), (3, -1), (-2, -1), (-1, None), (1.5, None)])
def test_bad_index_is_quoted(index, padding_idx):
    with pytest.raises(ValueError, match=f"index must .* got {index}"):
        F.index_to_onehot([0, index], 3, padding_idx=padding_idx)


def test_narrow_indices_do_not_wrap_onto_the_padding():
    assert F.index_to_onehot(tensor([255], dtype=torch.uint8), 256, padding_idx=-1)[0, 255]


def test_negative_index_is_not_the_last_name():
    with pytest.raises(IndexError, match="index -1 is not among the 3 classes"):
        F.index_to_name([-1], NAMES)


def test_ragged_and_scalar_indices():
    assert F.index_to_name([[0], tensor([1, 2])], NAMES) == [["cat"], ["dog", "bird"]]
    assert F.index_to_name(tensor(1), NAMES) == "dog"


def test_misspelt_name_gets_a_suggestion():
    with pytest.raises(ValueError, match="'dgo' is not in idx_to_name; did you mean 'dog'"):
        F.name_to_index(["dgo"], NAMES)


def test_only_an_ambiguous_name_is_refused():
    assert F.name_to_index(["b"], ["a", "b", "a", "a"]) == 1
    with pytest.raises(ValueError, match=r"ambiguous.*\[0, 2, 3\]"):
        F.name_to_index(["a"], ["a", "b", "a", "a"])


def test_a_tuple_may_be_a_name():
    assert F.name_to_index([("a", 1)], [("a", 2), ("a", 1)]).tolist() == [1]


def test_a_set_has_no_indices():
    with pytest.raises(TypeError, match="set"):
        F.name_to_index(["cat"], set(NAMES))


def test_smoothed_onehot():
    assert F.onehot_to_index(tensor([[0.1, 0.9]])) == 1


def test_row_with_no_class_is_not_class_zero():
    with pytest.raises(ValueError, match="no class"):
        F.onehot_to_index(tensor([[0, 0]]))


@pytest.mark.parametrize("dim", [0, 1, -2, -1])
def test_probs_to_onehot_keeps_the_shape(dim):
    probs = torch.rand(2, 3, 5)
    assert_close(F.probs_to_onehot(probs, dim=dim), probs == probs.amax(dim, keepdim=True))


def test_nan_is_not_the_most_probable():
    with pytest.raises(ValueError, match="NaN"):
        F.probs_to_index(tensor([[0.9, nan]]))


def test_names_may_be_a_tensor():
    assert F.name_to_index(tensor([10]), tensor([20, 10])) == 1


def test_mapping_the_wrong_way_round():
    with pytest.raises(TypeError, match="integers to names"):
        F.name_to_index(["cat"], {"cat": 0})
