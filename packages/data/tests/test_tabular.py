import operator
import pickle

import numpy as np
import pytest
import torch

from tensorwrench.data import TabularDataset

COLUMNS = {"a": [1, 2, 3], "b": [4, 5, 6]}
ROWS = [{"a": 1, "b": 4}, {"a": 2, "b": 5}, {"a": 3, "b": 6}]


@pytest.fixture(params=["columns", "rows", "table", "dataframe", "series"])
def table(request):
    if request.param in ("dataframe", "series"):
        frame = pytest.importorskip("pandas").DataFrame(COLUMNS, index=[2, 1, 0])
        return TabularDataset(frame if request.param == "dataframe" else dict(frame.items()))
    return TabularDataset({"columns": COLUMNS, "rows": ROWS, "table": TabularDataset(ROWS)}[request.param])


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        (0, ROWS[0]),
        (slice(1, None), ROWS[1:]),
        ([-1, 0], [ROWS[2], ROWS[0]]),
        ([False, True, False], ROWS[1:2]),
        ("b", [4, 5, 6]),
        ((1, "b"), 5),
        ((1, ["b", "a"]), [5, 2]),
        ((slice(2), ["b", "a"]), [[4, 5], [1, 2]]),
    ],
    ids=str,
)
def test_indexing(table, index, expected):
    assert table[index] == expected


def test_conversions(table):
    assert (list(table), table.to_list_dict(), table.to_dict_list()) == (ROWS, ROWS, COLUMNS)
    assert table.to_numpy().tolist() == table.to_tensor().tolist() == [[1, 4], [2, 5], [3, 6]]
    assert (table.shape, table.keys(), table.values()) == ((3, 2), ("a", "b"), list(COLUMNS.values()))


def test_to_dataframe():
    frame = pytest.importorskip("pandas").DataFrame(COLUMNS)
    assert TabularDataset(ROWS).to_dataframe().equals(frame)


@pytest.mark.parametrize("convert", [np.array, torch.tensor])
def test_arrays_give_arrays(convert):
    table = TabularDataset(convert([[0, 1], [2, 3], [4, 5]]))
    results = [table[1], table[:, -1], table[[2, 0], [1, 0]], table[0, 1], *table.values()]
    assert [each.tolist() for each in results] == [[2, 3], [1, 3, 5], [[5, 4], [1, 0]], 1, [0, 2, 4], [1, 3, 5]]


@pytest.mark.parametrize("row", [{"a": 1, "b": "x"}, {"a": 2**53 + 1, "b": 0.5}, {"a": [1], "b": [1, 2]}])
def test_to_numpy_changes_no_value(row):
    assert TabularDataset([row]).to_numpy().tolist() == [list(row.values())]
    with pytest.raises(TypeError, match="do not all hold numbers"):
        TabularDataset([row]).to_tensor()


def test_mappers_select_and_rename():
    table = TabularDataset(COLUMNS, {7: 2, "first": 0}, {"sum": "c"}, [(("a", "b"), "c", operator.add)])
    table = pickle.loads(pickle.dumps(table))
    assert (table.row_names, list(table)) == ((7, "first"), [{"sum": 9}, {"sum": 5}])
    assert (table[7], table["first", "sum"], table[["first", 7], "sum"]) == ({"sum": 9}, 5, [5, 9])


def test_mappers_on_an_array():
    table = TabularDataset(np.arange(6).reshape(3, 2), {0: 2}, {"y": 1})
    assert (table[0].tolist(), table["y"].tolist(), table.to_dict_list()) == ([5], [5], {"y": [5]})


def test_a_function_runs_once_per_row():
    calls, table = [], TabularDataset(COLUMNS)
    table.add_dynamic_column(lambda a, b: calls.append(a) or divmod(b, a), ("a", "b"), ("q", "r"))
    assert (table[1], calls) == ({"a": 2, "b": 5, "q": 2, "r": 1}, [2])


def test_a_hidden_column_feeds_others():
    table = TabularDataset(COLUMNS)
    table.add_dynamic_column(operator.neg, ("a",), "hidden", add_to_output_keys=False)
    table.add_dynamic_column(str, ("hidden",), "b")
    assert table[0] == {"a": 1, "b": "-1"}


def test_a_function_must_return_a_value_per_column():
    with pytest.raises(ValueError, match="returned 1 values"):
        TabularDataset(COLUMNS, fns_list=[("a", ("x", "y"), str)])[0]


def test_concatenation_leaves_its_parts_alone():
    left = TabularDataset(COLUMNS)
    assert left.concat_columns_with(TabularDataset({"c": [7, 8, 9]}))[2] == {"a": 3, "b": 6, "c": 9}
    assert left.column_names == ("a", "b")


@pytest.mark.parametrize("other", [{"c": [1]}, {"a": [1, 2, 3]}])
def test_tables_that_do_not_fit_are_not_concatenated(other):
    with pytest.raises(ValueError, match="both tables"):
        TabularDataset(COLUMNS).concat_columns_with(TabularDataset(other))


@pytest.mark.parametrize("data", [{"a": [1], "b": [1, 2]}, [{"a": 1}, {"b": 1}], np.ones(2), [[1]], "text"], ids=str)
def test_bad_data(data):
    with pytest.raises((ValueError, TypeError), match="data"):
        TabularDataset(data)


@pytest.mark.parametrize("index", [(3, 1, 0), (slice(1, 3), 0, 1), (..., 1), (2, ...)], ids=str)
def test_an_array_takes_an_index_for_each_of_its_axes(index):
    cube = np.arange(24).reshape(4, 3, 2)
    assert np.array_equal(TabularDataset(cube)[index], cube[index])
