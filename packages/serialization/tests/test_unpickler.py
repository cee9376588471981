import argparse
import io
import pickle

import numpy as np
import pytest
import torch
from hypothesis import given, settings, strategies as st
from hypothesis.extra import numpy as arrays

from tensorwrench.serialization._unpickling import unpickler


def load(content):
    return unpickler.load(io.BytesIO(content))


class Reduces:
    def __init__(self, *reduction):
        self.reduction = reduction

    def __reduce__(self):
        return self.reduction


@settings(max_examples=150)
@given(
    arrays.arrays(arrays.nested_dtypes(max_leaves=3), arrays.array_shapes(min_dims=0, min_side=0, max_side=3)),
    st.integers(2, 5),
)
def test_arrays_load_as_with_pickle(array, protocol):
    content = pickle.dumps([array, array.T, array.dtype, *array.flat[:1]], protocol)
    assert repr(load(content)) == repr(pickle.loads(content))


@pytest.mark.parametrize("protocol", [2, 5])
@pytest.mark.parametrize(
    "value",
    [
        np.array([{"a": 1}, None]),
        np.zeros(2, np.dtype([("a", "i1"), ("b", "O")], align=True)),
        np.zeros(1, [(("title", "a"), "f4", (2,))]),
        np.arange(24).reshape(2, 3, 4).transpose(1, 0, 2),
        np.datetime64("NaT", "s"),
        np.str_(""),
        torch.arange(3),
    ],
    ids=range(7),
)
def test_unusual_values(value, protocol):
    assert repr(load(pickle.dumps(value, protocol))) == repr(value)


@pytest.mark.parametrize("protocol", [2, 5])
def test_arrays_are_writable(protocol):
    assert load(pickle.dumps(np.zeros(2), protocol)).flags.writeable


def test_numpy_1_names_are_understood():
    content = pickle.dumps([np.arange(2), np.float32(1)], 2).replace(b"numpy._core", b"numpy.core")
    assert repr(load(content)) == repr([np.arange(2), np.float32(1)])


def test_a_class_cannot_be_changed():
    content = b"\x80\x02cargparse\nNamespace\nN}X\x01\x00\x00\x00xK\x01s\x86b."
    with pytest.raises(unpickler.Refused, match="changes a type"):
        load(content)
    assert not hasattr(argparse.Namespace, "x")


def test_items_cannot_be_set_on_a_tensor():
    with pytest.raises(unpickler.Refused, match="changes a Tensor"):
        load(pickle.dumps(Reduces(torch.Tensor, (1,), None, None, iter([(0, 1)]))))


def test_an_array_cannot_be_laid_over_bytes():
    with pytest.raises(TypeError, match="not callable"):
        load(pickle.dumps(Reduces(np.ndarray, ((1,), "O", bytes(8)))))


def test_a_dtype_cannot_hide_that_it_holds_objects():
    make, arguments, state = np.dtype([("a", "O")]).__reduce__()
    assert load(pickle.dumps(Reduces(make, arguments, (*state[:7], 0)))).hasobject


def test_an_object_array_needs_all_its_items():
    make, arguments, state = np.array([None, None]).__reduce__()
    with pytest.raises(pickle.UnpicklingError, match="malformed"):
        load(pickle.dumps(Reduces(make, arguments, (*state[:4], [None]))))


def test_a_nested_storage_is_loaded_safely_too(tmp_path):
    inner = pickle.dumps(Reduces(open, (str(tmp_path / "ran"), "w")))
    with pytest.raises(unpickler.Refused):
        load(pickle.dumps(Reduces(torch.storage._load_from_bytes, (inner,))))
    assert not (tmp_path / "ran").exists()
