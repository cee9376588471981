"""`serialization.hdf`, which needs the data package."""

import gc
import io
import os
import tempfile

import pytest

from tensorwrench.serialization import dump_hdf, dump_to, load_from, load_hdf

ITEMS = [{"tokens": [1, 2], "text": "a"}, {"tokens": [3], "text": "bc"}]


def items_of(dataset):
    return [dataset[index] for index in range(len(dataset))]


def test_the_extension_selects_hdf5(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert len(dump_to(ITEMS, "~/new/a.H5", num_workers=0)) == 2
    assert items_of(load_from(tmp_path / "new/a.H5", cast="as_builtin")) == ITEMS


def test_dump_to_overwrites_unless_told_not_to(tmp_path):
    path = tmp_path / "a.h5"
    assert dump_to(ITEMS, path, num_workers=0, return_content=False) is None
    with pytest.raises(FileExistsError):
        dump_to(ITEMS[:1], path, overwrite=False)
    assert len(dump_to(ITEMS[:1], path, num_workers=0, exists="skip")) == 2
    assert len(dump_to(ITEMS[:1], path, num_workers=0)) == 1


def test_dump_hdf_refuses_an_existing_file(tmp_path):
    (tmp_path / "a.h5").touch()
    with pytest.raises((ValueError, FileExistsError), match="exists"):
        dump_hdf(ITEMS, tmp_path / "a.h5")


def test_make_parents_false_needs_the_folder(tmp_path):
    with pytest.raises(FileNotFoundError):
        dump_to(ITEMS, tmp_path / "absent/a.h5", make_parents=False)


def test_open_files_work_and_leave_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    file = io.BytesIO()
    dump_hdf(ITEMS, file, num_workers=0, return_content=False)
    assert items_of(load_hdf(io.BytesIO(file.getvalue()), cast="as_builtin")) == ITEMS
    gc.collect()
    assert not os.listdir(tmp_path)
