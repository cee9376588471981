"""Calls whose corners the signatures do not show, on generated arguments, against torchwrench itself."""

import copy
import importlib
import pickle

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st

from tensorwrench.nn.functional import onehot_to_index
from tensorwrench.utils.return_types import top_p

pytest.importorskip("torchwrench")
shapes = st.lists(st.integers(1, 3), min_size=1, max_size=4)


def assert_same(name, *args, **options):
    peer, ours = (
        getattr(importlib.import_module(f"{top}.nn.functional"), name) for top in ("torchwrench", "tensorwrench")
    )
    assert repr(ours(*args, **options)) == repr(peer(*args, **options))


@given(shapes, st.integers(0, 3), st.sampled_from([None, -1]))
def test_classes_along_any_dimension(shape, dim, padding_idx):
    probs, dim = torch.rand(shape, generator=torch.Generator().manual_seed(0)), dim % len(shape)
    assert_same("probs_to_multi_indices", probs, 0.5, dim=dim, padding_idx=padding_idx)
    assert_same("multihot_to_multinames", probs > 0.5, ["a", "b", "c"], dim=dim)


@given(shapes, st.integers(0, 3), st.integers(0, 2))
def test_flatten_up_to_or_past_the_last_dimension(shape, start, more):
    start %= len(shape)
    assert_same("flatten", np.arange(np.prod(shape)).reshape(shape), start, len(shape) - 1 + more)


@pytest.mark.parametrize("dtype", [None, "none", torch.bool, "float32"])
def test_the_dtype_of_one_hot_rows(dtype):
    assert_same("index_to_onehot", [2, 0], 3, dtype=dtype)
    assert_same("name_to_onehot", ["b"], ["a", "b"], dtype=dtype)
    assert_same("probs_to_onehot", torch.tensor([[0.1, 0.9]]), dtype=dtype)
    assert_same("multi_indices_to_multihot", [[0], [0, 1]], 2, dtype=dtype)


def test_complex_values_from_an_array_of_integers():
    assert_same("view_as_complex", np.array([[1, 2], [3, 4]]))


def test_one_row_of_an_array_gives_an_array_unlike_in_torchwrench():
    assert repr(onehot_to_index(np.array([False, True]))) == "array(1)"


@pytest.mark.filterwarnings("ignore:__array_wrap__")
def test_a_tensor_summed_under_an_array():
    assert_same("masked_sum", torch.tensor([[1.0, 2.0]]), np.array([[False, True]]), dim=1)


def test_a_return_type_takes_its_fields_or_one_sequence():
    result = top_p([1, 2])
    assert (result.values, result.indices) == (1, 2)
    assert (
        result == top_p(1, 2) == top_p(values=1, indices=2) == copy.copy(result) == pickle.loads(pickle.dumps(result))
    )
