import io

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis.extra import numpy as arrays

from tensorwrench.serialization import dump_ndarray, dump_to, dump_torch, load_ndarray

from .helpers import write


@given(arrays.arrays(arrays.scalar_dtypes(), arrays.array_shapes(min_dims=0, min_side=0, max_side=3)))
def test_bytes_are_numpys(array):
    for view in (array, array.T):
        expected = io.BytesIO()
        np.save(expected, view)
        assert dump_ndarray(view) == expected.getvalue()


def test_any_name_can_be_in_an_archive():
    loaded = np.load(
        io.BytesIO(dump_ndarray({"file": [1], "allow_pickle": torch.ones(1, requires_grad=True), "a/b": 3}))
    )
    assert {name: array.tolist() for name, array in loaded.items()} == {"file": [1], "allow_pickle": [1.0], "a/b": 3}


def test_more_arrays_as_in_savez():
    assert np.load(io.BytesIO(dump_ndarray([0], None, [1], np_format="npz", b=[2]))).files == ["arr_0", "arr_1", "b"]


def test_dump_to_follows_the_extension(tmp_path):
    dump_to(np.ones(1), tmp_path / "a.npz")
    assert np.load(tmp_path / "a.npz").files == ["arr_0"]


def test_the_content_decides_how_a_file_is_read(tmp_path):
    assert load_ndarray(write(tmp_path / "a.npz", dump_ndarray([1]))).tolist() == [1]


def test_an_archive_outlives_its_open_file(tmp_path):
    with write(tmp_path / "a.npz", dump_ndarray({"a": [1]})).open("rb") as file:
        loaded = load_ndarray(file)
    assert loaded["a"].tolist() == [1]


def test_mmap_mode(tmp_path):
    assert isinstance(load_ndarray(write(tmp_path / "a.npy", dump_ndarray([1])), mmap_mode="r"), np.memmap)


def test_objects_need_consent_both_ways():
    with pytest.raises(ValueError, match="allow_pickle=True"):
        dump_ndarray([None])
    content = dump_ndarray([None], allow_pickle=True)
    with pytest.raises(ValueError, match="allow_pickle"):
        load_ndarray(io.BytesIO(content))
    assert load_ndarray(io.BytesIO(content), allow_pickle=True).tolist() == [None]


def test_a_mask_is_not_dropped():
    with pytest.raises(TypeError, match="masked"):
        dump_ndarray(np.ma.array([1], mask=[True]))


@pytest.mark.parametrize(
    "content", [b"", b"text", dump_ndarray(np.ones(9))[:-1], dump_ndarray({"a": 1})[:-9], dump_torch({})], ids=range(5)
)
def test_a_bad_file_is_named(content, tmp_path):
    with pytest.raises(ValueError, match=r"a\.npy: "):
        load_ndarray(write(tmp_path / "a.npy", content))
