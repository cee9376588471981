import inspect

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from torch import nan, tensor
from torch.testing import assert_close

from tensorwrench.nn import functional as F

from .cases import assert_same

label_lists = st.lists(st.sets(st.integers(0, 4)).map(sorted), min_size=1, max_size=4)


@given(label_lists, st.sampled_from([list, set, tensor, np.array]), st.sampled_from([None, -1]))
def test_round_trip(lists, convert, padding_idx):
    multihot = F.multi_indices_to_multihot([convert(row) for row in lists], 5, padding_idx=padding_idx)
    assert multihot.tolist() == [[i in row for i in range(5)] for row in lists]
    assert F.multihot_to_multi_indices(multihot) == lists


@given(label_lists, st.booleans())
def test_padded_round_trip(lists, keep_tensor):
    multihot = F.multi_indices_to_multihot(lists, 5, dtype="float32")
    padded = F.multihot_to_multi_indices(multihot, keep_tensor=keep_tensor, padding_idx=-1)
    assert_close(F.multi_indices_to_multihot(padded, 5, padding_idx=-1, dtype="float32"), multihot)
    assert F.multi_indices_to_multinames(padded, range(5), padding_idx=-1) == lists


@given(label_lists)
def test_names_round_trip(lists):
    names = F.multi_indices_to_multinames(lists, "abcde")
    assert F.multinames_to_multi_indices(names, "abcde") == lists
    assert F.multihot_to_multinames(F.multinames_to_multihot(names, "abcde"), "abcde") == names


@pytest.mark.parametrize("dim", [0, 1, -1])
def test_classes_along_any_dim(dim):
    multihot = torch.rand(2, 3, 4) < 0.5
    expected = [[row.nonzero().flatten().tolist() for row in item] for item in multihot.transpose(dim, -1)]
    assert F.multihot_to_multi_indices(multihot, dim=dim) == expected
    assert_close(F.multi_indices_to_multihot(expected, multihot.shape[dim]), multihot.transpose(dim, -1))


def test_keep_tensor_stacks_where_it_can():
    multihot = tensor([[[1, 0, 1], [1, 0, 0]], [[1, 0, 0], [0, 1, 0]]])
    expected = [[tensor([0, 2]), tensor([0])], tensor([[0], [1]])]
    assert_same(F.multihot_to_multi_indices(multihot, keep_tensor=True), expected)


@pytest.mark.parametrize("convert", [list, tensor, lambda rows: [tensor(row) for row in rows]])
@pytest.mark.parametrize(("index", "padding_idx"), [(3, None), (3, -1), (-1, None), (0.5, None)])
def test_bad_index(convert, index, padding_idx):
    with pytest.raises(ValueError, match=f"indices must .* got {index}"):
        F.multi_indices_to_multihot(convert([[0], [index]]), 3, padding_idx=padding_idx)


def test_misspelt_name():
    with pytest.raises(ValueError, match="'dgo' is not in idx_to_name"):
        F.multinames_to_multihot([["dgo"]], ["dog"])


def test_threshold_is_not_cast_to_a_narrow_dtype():
    assert F.probs_to_multihot(tensor([[0, 1]]), 0.5).tolist() == [[False, True]]
    assert not F.probs_to_multihot(tensor([0.5], dtype=torch.bfloat16), [0.501])


@pytest.mark.parametrize("dim", [0, 1, -1])
def test_threshold_for_each_class(dim):
    probs, limits = torch.rand(3, 3, 3), [0.2, 0.5, 0.8]
    expected = torch.stack([probs.select(dim, i) >= limit for i, limit in enumerate(limits)], dim)
    assert_close(F.probs_to_multihot(probs, limits, dim=dim), expected)


def test_wrong_number_of_thresholds():
    with pytest.raises(ValueError, match="one number or 3"):
        F.probs_to_multihot(torch.rand(2, 3), [0.5, 0.5])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_old_name_keeps_signature_and_result():
    assert inspect.signature(F.indices_to_multihot) == inspect.signature(F.multi_indices_to_multihot)
    assert F.probs_to_indices(tensor([[0.1, 0.9]]), 0.5) == [[1]]


@pytest.mark.parametrize("value", [0.1, nan])
def test_probabilities_are_not_taken_for_multihot(value):
    with pytest.raises(ValueError, match="whole numbers"):
        F.multihot_to_multi_indices(tensor([[value, 1]]))


def test_padding_may_not_hide_an_active_class():
    assert F.multihot_to_multi_indices([[0, 1], [0, 0]], padding_idx=0) == [[1], [0]]
    with pytest.raises(ValueError, match="active class"):
        F.multihot_to_multi_indices([[1, 0], [0, 0]], padding_idx=0)
