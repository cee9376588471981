"""The padded layout, in both directions with torchwrench, and plain HDF5 files."""

from pathlib import Path

import h5py
import numpy as np
import pytest
import torch

from tensorwrench.data import HDFDataset, pack_to_hdf

from .helpers import assert_same, utterances

ITEMS = [item | {"never": []} for item in utterances()]
INDICES = [0, -1, slice(1, 4), [3, 3, 0], None, "text", ["label", "words"], (2, "audio__shape"), (slice(2), ["pair"])]


@pytest.fixture(scope="module")
def peer():
    pytest.importorskip("torchwrench")
    return pytest.importorskip("torchwrench.extras.hdf")


@pytest.fixture(scope="module")
def files(peer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    peer.pack_to_hdf(ITEMS, folder / "peer", num_workers=0).close()
    for layout in ("padded", "ragged"):
        pack_to_hdf(ITEMS, folder / layout, layout=layout).close()
    return folder


@pytest.mark.parametrize("name", ["peer", "padded", "ragged"])
@pytest.mark.parametrize(
    "options",
    [{"cast": cast} for cast in ("none", "as_builtin", "to_torch_or_builtin", "to_torch_or_numpy", "to_numpy_src")]
    + [{"keep_padding": ["audio", "words"]}, {"return_added_columns": True}],
    ids=str,
)
def test_we_read_as_torchwrench_does(peer, files, name, options):
    ours, theirs = HDFDataset(files / name, **options), peer.HDFDataset(files / "peer", **options)
    for index in INDICES:
        assert_same(ours[index], theirs[index], repr(index))
    assert (ours.column_names, ours.get_columns_shapes()) == (theirs.column_names, theirs.get_columns_shapes())


def test_torchwrench_reads_our_padded_files(peer, files):
    assert_same(list(peer.HDFDataset(files / "padded")), list(peer.HDFDataset(files / "peer")))


def test_padded_files_hold_the_same_arrays_and_attributes(files):
    with h5py.File(files / "padded") as ours, h5py.File(files / "peer") as theirs:
        assert_same({name: ours[name][()] for name in ours}, {name: theirs[name][()] for name in theirs})
        assert set(theirs.attrs) <= set(ours.attrs)


def test_torchwrench_fails_on_ragged_files_rather_than_misreading_them(peer, files):
    with pytest.raises(Exception):  # noqa: B017 - any error will do
        peer.HDFDataset(files / "ragged")[0]


@pytest.mark.parametrize("options", [{"store_str_as_vlen": True}, {"encoding": "latin-1"}], ids=str)
def test_text_options_in_both_directions(peer, tmp_path, options):
    items = [{"text": "é" * n, "pair": ["à", "b" * n]} for n in range(3)]
    pack_to_hdf(items, tmp_path / "ours", layout="padded", **options)
    assert list(HDFDataset(tmp_path / "ours", cast="as_builtin")) == items
    if "encoding" not in options:
        peer.pack_to_hdf(items, tmp_path / "peer", num_workers=0, **options).close()
        assert_same(list(HDFDataset(tmp_path / "peer")), list(peer.HDFDataset(tmp_path / "peer")))
    assert list(peer.HDFDataset(tmp_path / "ours", cast="as_builtin")) == items


def test_ragged_variable_length_strings(tmp_path):
    items = [{"words": ["é", "b"][:n]} for n in range(3)]
    assert list(pack_to_hdf(items, tmp_path / "a.h5", layout="padded", store_str_as_vlen=True)) == items


def test_mixed_numbers_and_paths(tmp_path):
    items = [{"x": [0, 1.5], "p": Path("a")}, {"x": [2], "p": "b"}]
    dataset = pack_to_hdf(items, tmp_path / "a.h5", layout="padded", ds_kwds={"cast": "as_builtin"})
    assert_same(list(dataset), [{"p": "a", "x": [0.0, 1.5]}, {"p": "b", "x": [2.0]}])


@pytest.mark.parametrize(
    "item",
    [
        {"k": None},
        {"k": {"a": 1}},
        {"k": [[1], [2, 3]]},
        {"k": torch.ones(1, dtype=torch.bfloat16)},
        {"k": b"ab\0\0"},
        {"k": ["a\0"]},
        {"k": "\ud800"},
        {"k/": 1},
    ],
    ids=ascii,
)
def test_what_the_layout_would_alter_is_refused(tmp_path, item):
    with pytest.raises(ValueError, match=r"item 0, key 'k/?': the padded layout cannot hold"):
        pack_to_hdf([item], tmp_path / "a.h5", layout="padded")


def test_a_shape_column_that_does_not_fit_is_refused(tmp_path):
    with pytest.raises(ValueError, match="item 0, key 'x__shape'"):
        pack_to_hdf([{"x": [1], "x__shape": [2]}], tmp_path / "a.h5", layout="padded")


def plain(folder, attrs=(), **columns):
    with h5py.File(folder / "a.h5", "w") as file:
        file.update(columns)
        file.attrs.update(attrs)
    return folder / "a.h5"


def test_a_file_without_attributes(tmp_path):
    dataset = HDFDataset(plain(tmp_path, x=np.array([[1, 2], [3, 4]], ">i2"), x__shape=np.array([[1], [2]], "u1")))
    assert_same(dataset[0], {"x": np.array([1], "i2"), "x__shape": np.array([1], "u1")})
    assert (len(dataset), dataset.user_attrs, dataset.attrs["global_hash_value"]) == (2, "None", -1)


def test_complex_numbers_stored_as_pairs(tmp_path):
    path = plain(tmp_path, {"load_as_complex": '{"x": true}'}, x=np.arange(8, dtype="f4").reshape(2, 2, 2))
    assert_same(HDFDataset(path)[1]["x"], np.array([4 + 5j, 6 + 7j], "c8"))


def test_source_dtypes_are_restored_on_request(tmp_path):
    path = plain(tmp_path, {"src_np_dtypes": '{"x": "int16"}'}, x=np.ones((1, 2), "i8"))
    assert [HDFDataset(path, cast=cast)[0]["x"].dtype for cast in ("none", "to_numpy_src")] == ["i8", "i2"]


def test_invalid_json_is_logged_and_kept(tmp_path, caplog):
    assert HDFDataset(plain(tmp_path, {"user_attrs": "{oops"}, x=[1])).user_attrs == "{oops"
    assert "user_attrs" in caplog.text


@pytest.mark.parametrize(
    ("attrs", "columns"),
    [
        ({}, {"x": [1], "y": [1, 2]}),
        ({"length": 3}, {"x": [1]}),
        ({}, {"group/x": [1]}),
        ({"added_columns": ["x__shape"]}, {"x": [[1]]}),
    ],
)
def test_a_file_that_is_no_table_is_named(tmp_path, attrs, columns):
    with pytest.raises(OSError, match=r"a\.h5"):
        HDFDataset(plain(tmp_path, attrs, **columns))


@pytest.mark.parametrize("layout", ["ragged", "padded"])
def test_a_torchwrench_file_can_be_packed_again(files, tmp_path, layout):
    old = HDFDataset(files / "peer")
    assert_same(list(pack_to_hdf(old, tmp_path / "a.h5", layout=layout)), list(old))


def test_the_global_hash_is_torchwrenchs(files):
    assert len({HDFDataset(files / name).attrs["global_hash_value"] for name in ("peer", "padded")}) == 1
