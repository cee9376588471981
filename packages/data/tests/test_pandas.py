"""pandas' missing values."""

import numpy as np
import pytest

from tensorwrench.data import TabularDataset, pack_to_hdf

from .helpers import assert_same

pd = pytest.importorskip("pandas")

BIG = 2**60 + 1
COLUMNS = [
    (BIG, "Int64"),
    (2**63 + 1, "UInt64"),
    (BIG, "category"),
    (BIG, "object"),
    (True, "boolean"),
    (0.5, "Float32"),
    (0.5, "float64"),
    (0.5, pd.SparseDtype(float)),
    ("hi", "string"),
    ("hi", "category"),
    ("hi", None),
]


@pytest.mark.parametrize(("value", "dtype"), COLUMNS, ids=str)
@pytest.mark.parametrize("source", [pd.DataFrame, dict, lambda columns: {"v": columns["v"].array}])
def test_missing_values_are_packed_as_none(tmp_path, value, dtype, source):
    column = pd.Series([None, value, None], dtype=object, index=[5, 5, 0])
    column = column.astype(dtype) if dtype else pd.Series([np.nan, value, None])
    dataset = pack_to_hdf(source({"v": column}), tmp_path / "a.h5", ds_kwds={"cast": "as_builtin"})
    assert_same([item["v"] for item in dataset], [None, value, None])


def test_present_values_keep_their_dtype(tmp_path):
    frame = pd.DataFrame({"n": pd.array([3, None], "Int8"), "day": pd.to_datetime(["2001-02-03", None])})
    first, second = pack_to_hdf(frame, tmp_path / "a.h5")
    assert (first["n"].dtype, first["day"]) == (np.int8, np.datetime64("2001-02-03"))
    assert second == {"n": None, "day": None}


def test_missing_values_inside_items(tmp_path):
    items = [{"a": pd.NA, "b": [1, pd.NaT]}, {"a": BIG, "b": [pd.NA]}]
    dataset = pack_to_hdf(items, tmp_path / "a.h5", ds_kwds={"cast": "source"})
    assert_same(list(dataset), [{"a": None, "b": [1, None]}, {"a": BIG, "b": [None]}])


def test_the_padded_layout_has_no_none_so_floats_keep_nan(tmp_path):
    assert np.isnan(pack_to_hdf(pd.DataFrame({"v": [0.5, None]}), tmp_path / "a.h5", layout="padded")[1, "v"])
    with pytest.raises(ValueError, match="cannot hold None"):
        pack_to_hdf(pd.DataFrame({"v": pd.array([BIG, None], "Int64")}), tmp_path / "b.h5", layout="padded")


def test_a_table_gives_none_and_loses_no_digits():
    frame = pd.DataFrame({"n": pd.array([BIG, None], "Int64"), "text": ["hi", None]})
    table = TabularDataset(frame)
    assert_same([table[0], table[1]], [{"n": BIG, "text": "hi"}, {"n": None, "text": None}])
    assert table.to_dataframe()["n"].equals(frame["n"])
