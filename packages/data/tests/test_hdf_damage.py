"""Files that are cut, damaged, newer, or changed while in use."""

import os
import pickle
import shutil

import h5py
import numpy as np
import pytest
from torch.utils.data import DataLoader

from tensorwrench.data import HDFDataset, pack_to_hdf

from .helpers import assert_same, descriptor_limit, utterances

layouts = pytest.mark.parametrize("layout", ["ragged", "padded"])


def filled(path, value, **options):
    items = [{"x": np.full(2000 + n, value), "n": value} for n in range(4)]
    dataset = pack_to_hdf(items, path, exists="overwrite", **options)
    os.utime(path, ns=(value, value))  # File times are coarser than these tests are fast.
    dataset.close()
    return path


def flip(path, offset):
    with path.open("r+b") as file:
        os.pwrite(file.fileno(), bytes([os.pread(file.fileno(), 1, offset)[0] ^ 0x10]), offset)


@layouts
@pytest.mark.parametrize("keep", [0, 0.001, 0.5, 0.9999])
def test_a_cut_file_is_named(tmp_path, layout, keep):
    path = filled(tmp_path / "a.h5", 1, layout=layout)
    os.truncate(path, int(path.stat().st_size * keep))
    with pytest.raises(OSError, match=r"a\.h5' is damaged or cut short"):
        HDFDataset(path)


@layouts
def test_a_file_cut_while_open_is_named(tmp_path, layout):
    dataset = HDFDataset(filled(tmp_path / "a.h5", 1, layout=layout))
    os.truncate(tmp_path / "a.h5", 100)
    with pytest.raises(OSError, match=r"a\.h5' was changed while open"):
        dataset[3]


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"b\.h5"):
        HDFDataset([filled(tmp_path / "a.h5", 1), tmp_path / "b.h5"])


@layouts
def test_a_newer_format_is_refused(tmp_path, layout):
    with h5py.File(filled(tmp_path / "a.h5", 1, layout=layout), "r+") as file:
        file.attrs["tensorwrench_format_version"] = 2
    with pytest.raises(ValueError, match=r"a\.h5' is in a newer format .* version 2"):
        HDFDataset(tmp_path / "a.h5")


@pytest.mark.parametrize("name", ["x/offsets", "x/shapes", "x/checksums", "%manifest"])
def test_a_damaged_index_is_found_on_opening(tmp_path, name):
    with h5py.File(filled(tmp_path / "a.h5", 1), "r+") as file:
        file[name][1] += 1
    with pytest.raises(OSError, match=r"a\.h5' is damaged .* checksum"):
        HDFDataset(tmp_path / "a.h5")


@pytest.mark.parametrize("col_kwds", [None, {"compression": "gzip"}])
@pytest.mark.parametrize(("name", "position"), [("x", 0), ("x", 1999), ("n", 0)])
def test_a_damaged_value_is_found_on_reading(tmp_path, name, position, col_kwds):
    with h5py.File(filled(tmp_path / "a.h5", 1, col_kwds=col_kwds), "r+") as file:
        file[name]["values"][position] = 7
    dataset = HDFDataset(tmp_path / "a.h5")
    for index in (0, name):
        with pytest.raises(OSError, match=rf"a\.h5' is damaged .* column '{name}'"):
            dataset[index]


@pytest.mark.parametrize("cast", ["none", "source"])
@pytest.mark.parametrize("name", ["id", "n", "pair", "words", "tree", "meta/fields/age", "x", "x__shape"])
def test_a_flipped_value_costs_one_item(tmp_path, name, cast):
    items = [
        {"id": f"u{n}", "n": n, "pair": [n, 1], "words": ["a", "b"], "tree": [[n], []], "meta": {"age": n}}
        | {"x": np.ones(600), "x__shape": [n]}
        for n in range(9)
    ]
    path = tmp_path / "a.h5"
    with pack_to_hdf(items, path, ds_kwds={"cast": cast}) as dataset, h5py.File(path) as file:
        whole, values = list(dataset), file[name]["values"]
        offset = values.id.get_offset() + file[name]["offsets"][4] * values.dtype.itemsize
    flip(path, offset)
    dataset, key, rest = HDFDataset(path, cast=cast), name.partition("/")[0], [0, 1, 2, 3, 5, 6, 7, 8]
    assert_same([dataset[n] for n in rest], [whole[n] for n in rest])
    assert len(dataset[rest, key]) == 8
    for index in (4, (4, key), key, *([(4, "x")] if (name, cast) == ("x__shape", "none") else [])):
        with pytest.raises(OSError, match="item 4 of column"):
            dataset[index]


def test_a_file_whose_datasets_were_moved_still_opens(tmp_path):
    with h5py.File(filled(tmp_path / "a.h5", 1)) as file, h5py.File(tmp_path / "b.h5", "w") as copy:
        copy.attrs.update(file.attrs)
        for name in sorted(file, reverse=True):
            file.copy(name, copy)
    assert_same(list(HDFDataset(tmp_path / "b.h5")), list(HDFDataset(tmp_path / "a.h5")))


@layouts
def test_a_file_that_is_being_written_is_refused_unless_locking_is_off(tmp_path, monkeypatch, layout):
    path = filled(tmp_path / "a.h5", 1, layout=layout)
    monkeypatch.delenv("HDF5_USE_FILE_LOCKING", raising=False)
    with h5py.File(path, "r+", locking=True):
        with pytest.raises(OSError, match=r"a\.h5' is locked"):
            HDFDataset(path)
        assert len(HDFDataset(path, file_kwds={"locking": False})) == 4
        monkeypatch.setenv("HDF5_USE_FILE_LOCKING", "FALSE")
        assert len(HDFDataset(path)) == 4


@layouts
@pytest.mark.parametrize("col_kwds", [None, {"compression": "gzip"}])
def test_shards_may_outnumber_descriptors(tmp_path, layout, col_kwds):
    first = filled(tmp_path / "a.h5", 1, layout=layout, col_kwds=col_kwds)
    paths = [shutil.copy2(first, tmp_path / f"{n}.h5") for n in range(60)]
    with descriptor_limit(40):
        dataset = HDFDataset(paths)
        assert [len(item["x"]) for item in dataset] == [2000, 2001, 2002, 2003] * 60
        unread = HDFDataset(paths)
    filled(paths[-1], 2, layout=layout, col_kwds=col_kwds)
    with pytest.raises(OSError, match=r"59\.h5' was (replaced|changed)"):
        unread[-1]


def test_no_flipped_bit_goes_unnoticed(tmp_path):
    items = [{key: item[key] for key in ("audio", "label", "words")} for item in utterances(3)]
    path = pack_to_hdf(items, tmp_path / "a.h5").get_hdf_fpath()
    errors = 0
    for offset in range(0, path.stat().st_size, 41):
        flip(path, offset)
        try:
            got = list(HDFDataset(path, cast="source"))
        except OSError as error:
            assert "a.h5" in str(error)
            errors += 1
        else:
            assert_same(got, items, f"offset {offset}")  # The byte was unused.
        flip(path, offset)
    assert errors > 50


@pytest.mark.parametrize("size", [-1, 9999])
def test_a_damaged_shape_column_is_named(tmp_path, size):
    with h5py.File(filled(tmp_path / "a.h5", 1, layout="padded"), "r+") as file:
        file["x__shape"][2] = size
    with pytest.raises(OSError, match=r"a\.h5' is damaged .* 'x__shape'"):
        HDFDataset(tmp_path / "a.h5")


@layouts
@pytest.mark.parametrize("col_kwds", [None, {"compression": "gzip"}])
def test_a_replaced_file_keeps_giving_the_old_items(tmp_path, layout, col_kwds):
    dataset = HDFDataset(filled(tmp_path / "a.h5", 1, layout=layout, col_kwds=col_kwds))
    filled(tmp_path / "a.h5", 2, layout=layout, col_kwds=col_kwds)
    forked = DataLoader(dataset, None, num_workers=1, multiprocessing_context="fork")
    assert {int(value) for item in [*forked, *dataset] for value in (item["n"], item["x"].max())} == {1}


@layouts
def test_a_pickled_dataset_refuses_a_replaced_file(tmp_path, layout):
    data = pickle.dumps(HDFDataset(filled(tmp_path / "a.h5", 1, layout=layout)))
    filled(tmp_path / "a.h5", 2, layout=layout)
    with pytest.raises(OSError, match=r"a\.h5' was replaced"):
        pickle.loads(data)[0]


@layouts
def test_a_file_rewritten_in_place_is_refused(tmp_path, layout):
    dataset = HDFDataset(filled(tmp_path / "a.h5", 1, layout=layout))
    dataset[0]
    shutil.copyfile(filled(tmp_path / "b.h5", 2, layout=layout), tmp_path / "a.h5")
    with pytest.raises(OSError, match=r"a\.h5' was changed while open"):
        dataset[1]


def test_reopening_takes_the_new_file(tmp_path):
    dataset = HDFDataset(filled(tmp_path / "a.h5", 1))
    filled(tmp_path / "a.h5", 2)
    dataset.close()
    dataset.open()
    assert dataset[0, "n"] == 2


def test_a_rewrite_that_keeps_the_checksums_is_refused_too(tmp_path):
    for name, position in (("a.h5", 0), ("b.h5", 1)):
        pack_to_hdf({"x": [np.eye(1, 1000, position)]}, tmp_path / name).close()
    os.utime(tmp_path / "a.h5", ns=(1, 1))
    dataset = HDFDataset(tmp_path / "a.h5")
    shutil.copyfile(tmp_path / "b.h5", tmp_path / "a.h5")
    for reader in (dataset, pickle.loads(pickle.dumps(dataset))):
        with pytest.raises(OSError, match="changed"):
            reader[0]


def test_a_pickled_dataset_accepts_a_copy_of_its_ragged_file(tmp_path):
    data = pickle.dumps(HDFDataset(filled(tmp_path / "a.h5", 1)))
    os.replace(shutil.copyfile(tmp_path / "a.h5", tmp_path / "b.h5"), tmp_path / "a.h5")
    assert pickle.loads(data)[0, "n"] == 1
