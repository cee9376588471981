"""torchwrench's import paths for data, and what needs both data and serialization."""

import importlib

import h5py
import numpy as np
import pytest

from tensorwrench import data
from tensorwrench.extras import hdf
from tensorwrench.utils import data as utils_data


@pytest.mark.parametrize("name", data.__all__)
def test_utils_data_offers_everything_in_data(name):
    ours, offered = getattr(data, name), getattr(utils_data, name)
    assert offered is ours or offered is importlib.import_module(f"{utils_data.__name__}.{name}")


def test_extras_hdf_offers_the_same_objects():
    assert (hdf.HDFDataset, hdf.pack_to_hdf) == (data.HDFDataset, data.pack_to_hdf)
    assert hdf.h5py_is_available()


def test_the_typed_dict_lists_the_attributes(tmp_path):
    attrs = data.pack_to_hdf([{"x": 1}], tmp_path / "a.h5").attrs
    assert set(attrs) == set(hdf.common.HDFDatasetAttributes.__annotations__)


@pytest.mark.parametrize("name", ["hdf_dtype_to_fill_value", "hdf_dtype_to_numpy_dtype", "numpy_dtype_to_hdf_dtype"])
def test_dtype_helpers_match_torchwrench(name):
    pytest.importorskip("torchwrench")
    peer = importlib.import_module("torchwrench.extras.hdf.pack")
    for dtype in [*map(np.dtype, ["f4", "U3", "S3", "V1", "?", "c8", "u1"]), *"bifc", h5py.string_dtype()]:
        assert repr(getattr(hdf.pack, name)(dtype)) == repr(getattr(peer, name)(dtype))


@pytest.mark.parametrize(("kind", "name"), [("csv", "a.csv"), ("csv", "a.tsv"), ("json", "a.json")])
def test_tables_go_through_files(tmp_path, kind, name):
    columns = {"id": ["007", "null"], "text": ["é, b", "c"]}
    getattr(data.TabularDataset(columns), f"to_{kind}")(tmp_path / name)
    assert getattr(data.TabularDataset, f"from_{kind}")(tmp_path / name).to_dict_list() == columns
