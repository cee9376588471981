"""What goes into the ragged layout comes out again."""

import collections
import enum
from pathlib import Path, PurePosixPath, PureWindowsPath

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from hypothesis.extra import numpy as hnp

from tensorwrench.data import HDFDataset, pack_to_hdf

from .helpers import assert_same


def pack(folder, values, cast="source", **options):
    items = [{"k": value} for value in values]
    return pack_to_hdf(items, folder / "a.h5", exists="overwrite", ds_kwds={"cast": cast}, **options)


TORCH_DTYPES = (
    "bool uint8 int8 int16 uint16 int32 int64 uint64 float16 bfloat16 float32 float64 complex64 complex128 float8_e5m2"
)
COLUMNS = {
    **{
        name: [torch.ones(s).to(getattr(torch, name)) for s in [(2, 3), (0, 3), (1, 5)]]
        for name in TORCH_DTYPES.split()
    },
    "0-d tensors": [torch.tensor(1.5), torch.tensor(-0.0)],
    "0-d bfloat16": [torch.tensor(1.5, dtype=torch.bfloat16)],
    "0-d arrays": [np.array(3), np.array(4)],
    "numpy scalars": [np.float32(0.1), np.int8(-3), np.bool_(True)],
    "rank 6": [np.ones((1, 2, 1, 2, 1, n)) for n in (1, 2)],
    "views": [torch.arange(12).reshape(3, 4).T, torch.arange(4).expand(2, 4), np.arange(12).reshape(3, 4)[::-1, ::2]],
    "conjugate": [torch.tensor([1 + 2j]).conj()],
    "big-endian": [np.array([1.5, np.nan], ">f4"), np.array([2], "<f4")],
    "ints": [0, -(2**63), 2**63 - 1],
    "64-bit hashes": [1, 2**64 - 1],
    "huge ints": [2**70, -(2**200)],
    "floats": [0.1, -0.0, float("nan"), float("inf")],
    "int, then float": [1, 2.5, True, 1j],
    "float32, then float64": [torch.tensor([0.1]), np.array([0.1, 0.2])],
    "ints among floats": [[0, 1.0], [2.5, 3], [4, 5]],
    "empty float tensor among ints": [torch.tensor([]), torch.tensor([2**60 + 1])],
    "empty float tensor among bfloat16": [torch.tensor([]), torch.ones(1, dtype=torch.bfloat16)],
    "empty bfloat16 tensor among floats": [torch.ones(0, dtype=torch.bfloat16), torch.ones(1)],
    "text": ["", "é😀", "a\0b\0", "\ud800", "\udc80\ud83d\ude00", np.str_("n")],
    "bytes": [b"", b"ab\0\0", b"\xff", bytearray(b"x\0"), np.bytes_(b"n")],
    "paths": [Path("a/b.wav"), "c", PurePosixPath("d/e"), PureWindowsPath("f\\g")],
    "lists of text": [[], ["a"], ["", "b\0", "é"], ("t",), np.array(["n", "p"])],
    "lists of bytes": [[b"a\0", b""], [], np.array([b"x"])],
    "lists of paths": [[Path("a"), Path("b")]],
    "text matrices": [[["a", "b"], ["c", ""]], [[]], []],
    "segments": [[], [(0.0, 1.0), (2.0, 3.0)], [[0.0, 1.0]]],
    "always empty": [[], [], ()],
    "None": [None, None],
    "None among values": [None, torch.ones(2), None, torch.ones(0)],
    "None among text": ["", None],
    "None among dicts": [None, {"a": 1, "b": {"c": "x"}}, None, {"a": None, "b": None}],
    "empty dicts": [{}, {}],
    "lists of tensors": [[torch.ones(2), torch.zeros(2)], [torch.ones(1), torch.ones(3)]],
    "lists of 0-d tensors": [[torch.tensor(1), torch.tensor(2)]],
    "regular, then ragged": [[[1, 2], [3, 4]], [], None, [[1], [2, 3]]],
    "tuples of any length": [(), (1,), ("a",), (1, "a", None), tuple(range(12)), ((1, 2), (3,))],
    "lists of dicts": [[{"word": "a", "at": 0.5}], [{"word": "b"}, {1: 2, (3, 4): 5}]],
    "dates": [np.array(["2001-02-03"], "M8[D]"), np.datetime64("2001-02-03T04")],
    "records": [np.array([(1, 2.0)], [("a", ">i2"), ("b", "f4")])],
    "object arrays": [np.array([[1, "a"], [None, 2.0]], object)],
}


@pytest.mark.parametrize("col_kwds", [None, {"compression": "gzip"}], ids=["plain", "gzip"])
@pytest.mark.parametrize("name", COLUMNS)
def test_source_cast_gives_values_back_exactly(tmp_path, name, col_kwds):
    dataset = pack(tmp_path, COLUMNS[name], col_kwds=col_kwds)
    assert_same([item["k"] for item in dataset], COLUMNS[name])
    assert_same(dataset["k"], COLUMNS[name])


@pytest.mark.parametrize("name", COLUMNS)
def test_one_item_per_shard_gives_the_same_values(tmp_path, name):
    values = COLUMNS[name]
    paths = [pack_to_hdf([{"k": value}], tmp_path / f"{n}.h5").get_hdf_fpath() for n, value in enumerate(values)]
    assert_same(HDFDataset(paths, cast="source")["k"], values)


@pytest.mark.parametrize("cast", ["none", "as_builtin", "to_torch_or_builtin", "to_torch_or_numpy", "to_torch_src"])
@pytest.mark.parametrize("name", COLUMNS)
def test_every_way_of_indexing_agrees(tmp_path, name, cast):
    dataset = pack(tmp_path, COLUMNS[name], cast)
    for index, stacked in enumerate(dataset["k"]):
        assert_same(dataset[index]["k"], dataset[index, "k"])
        assert repr(_plain(stacked)) == repr(_plain(dataset[index, "k"]))


def _plain(value):
    return value.tolist() if hasattr(value, "tolist") else value


leaves = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text(st.characters(), max_size=3),
    st.binary(max_size=3),
    hnp.arrays(hnp.scalar_dtypes(), hnp.array_shapes(min_dims=0, max_dims=2, min_side=0, max_side=2)),
)
trees = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner, max_size=3) | st.tuples(inner, inner) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=8,
)


@given(value=trees)
def test_any_nested_value_comes_back(tmp_path, value):
    assert_same(pack(tmp_path, [value, None, value])["k"], [value, None, value])


@given(values=st.lists(leaves | st.lists(leaves, max_size=2), min_size=2, max_size=3))
def test_any_column_comes_back_or_is_refused(tmp_path, values):
    try:
        dataset = pack(tmp_path, values)
    except ValueError as error:
        assert str(error).startswith("item ") and "key 'k'" in str(error)
    else:
        assert_same(dataset["k"], values)


@pytest.mark.parametrize("key", ["a/b", "/", "", ".", "..", "%", "%2F", "%manifest", "values", "é\0", "\ud800"])
def test_any_text_is_a_key(tmp_path, key):
    items = [{key: {key: 1, "other": 2}, "a%2Fb": 3}]
    assert_same(pack_to_hdf(items, tmp_path / "a.h5", ds_kwds={"cast": "source"})[0], items[0])


@pytest.mark.parametrize("layout", ["ragged", "padded"])
@pytest.mark.parametrize("size", [0, 1, 12, 101])
def test_tuple_items_keep_their_order(tmp_path, layout, size):
    item = tuple(range(size))
    assert pack_to_hdf([item], tmp_path / "a.h5", layout=layout)[0] == item


def test_default_cast_is_numpy_in_the_promoted_dtype(tmp_path):
    assert_same(list(pack(tmp_path, [1, 2.5], "none")), [{"k": np.float64(1)}, {"k": np.float64(2.5)}])


def test_default_cast_gives_bfloat16_as_a_tensor(tmp_path):
    value = torch.tensor([1.5, -2], dtype=torch.bfloat16)
    assert_same(pack(tmp_path, [value], "none")[0, "k"], value)


@pytest.mark.parametrize("value", [b"ab\0\0", "ab\0"])
def test_default_cast_keeps_trailing_nuls(tmp_path, value):
    dataset = pack(tmp_path, [value], "none")
    assert dataset[0, "k"] == value and dataset["k"].tolist() == [value]


def test_default_cast_is_in_native_byte_order(tmp_path):
    assert torch.from_numpy(pack(tmp_path, [np.array([1, 2], ">i4")], "none")[0, "k"]).tolist() == [1, 2]


def test_subclasses_come_back_as_their_base_type(tmp_path):
    point = collections.namedtuple("Point", "x y")(1, 2)
    value = [
        enum.IntEnum("A", "one").one,
        enum.Enum("B", {"b": "bee"}, type=str).b,
        point,
        torch.nn.Parameter(torch.ones(1)),
    ]
    assert_same(pack(tmp_path, [value])[0, "k"], [1, "bee", (1, 2), torch.ones(1)])


def test_many_patterns_of_ints_among_floats_stay_exact(tmp_path):
    values = [[0.5 if position == n else position for position in range(400)] for n in range(200)]
    assert_same(pack(tmp_path, values)["k"], values)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([np.ones(2), np.ones((2, 2))], "item 1, key 'k': got float64 of rank 2, but item 0 has float64 of rank 1"),
        ([1, None, "one"], "item 2, key 'k': got text"),
        (["a", b"a"], "item 1, key 'k': got bytes"),
        ([1, []], "item 1, key 'k'"),
        ([[1], ["a"]], "item 1, key 'k'"),
        ([{"a": 1}, 1], "item 1, key 'k'"),
        ([{"a": 1}, []], "item 1, key 'k'"),
        ([{"a": 1}, {"a": "x"}], "item 1, key 'k/a'"),
        ([{"a": 1, "b": 2}, {"a": 1}], "item 1, key 'k/b': missing"),
        ([{"a": 1}, {"a": 1, "b": 2}], "item 1, key 'k/b': earlier items do not have it"),
        ([torch.ones(1, dtype=torch.bfloat16), torch.ones(1)], "item 1, key 'k'"),
        ([2**53 + 1, 0.5], "item 0, key 'k': 9007199254740993 cannot be held exactly"),
        ([0.5, 2**63 - 1], "item 1, key 'k': 9223372036854775807 cannot be held exactly"),
        ([2**64 - 1, -1], "item 1, key 'k': -1 cannot be held exactly"),
    ],
)
def test_an_item_that_does_not_fit_is_named(tmp_path, values, message):
    with pytest.raises(ValueError, match=message):
        pack(tmp_path, values)


@pytest.mark.parametrize("value", [object(), {1}, [object()], np.ma.array([1], mask=[1]), torch.eye(2).to_sparse()])
def test_a_value_that_cannot_be_stored_is_named(tmp_path, value):
    with pytest.raises(TypeError, match="item 1, key 'k'"):
        pack(tmp_path, [None, value])
