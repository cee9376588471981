import argparse
import collections
import datetime
import math
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given

from tensorwrench.core import DTypeEnum, as_builtin

from .helpers import Colour, Config, Level, Pair, Text, nested

SHARED = [
    (Config(Config()), {"a": {"a": 1, "b": [2, 3]}, "b": [2, 3]}),
    (Pair(1, (2,)), {"a": 1, "b": [2]}),
    ([Colour.RED, Level.LOW, DTypeEnum.float], ["RED", "LOW", "float32"]),
    ([datetime.date(2020, 1, 2), re.compile("a+"), Path("a/b")], ["2020-01-02", "a+", "a/b"]),
    ([torch.float32, np.dtype("int32")], ["torch.float32", "int32"]),
    (argparse.Namespace(a=range(2)), {"a": [0, 1]}),
    ({Path("a"): collections.Counter("aab")}, {"a": {"a": 2, "b": 1}}),
    ([{3, 1}, collections.deque([1]), torch.Size([2]), {1: 2}.items()], [[1, 3], [1], [2], [[1, 2]]]),
    ([np.float32(0.5), np.bool_(True), np.str_("a"), np.eye(1)], [0.5, True, "a", [[1.0]]]),
    ([torch.tensor(1), torch.nn.Parameter(torch.ones(1)), torch.ones(1).bfloat16()], [1, [1.0], [1.0]]),
    ([b"a", 1j, None], [b"a", 1j, None]),
]
OURS = [
    (Text("word"), "word"),
    ({(1, Path("a")): 3}, {(1, "a"): 3}),
    (np.array([Path("a"), (1,)], dtype=object), ["a", [1]]),
    (np.array(["2020-01-02"], dtype="M8[ns]"), ["2020-01-02T00:00:00.000000000"]),
    (np.array([(1, 0.5)], dtype="i4,f4"), [[1, 0.5]]),
    (np.ma.array([1, 2], mask=[False, True]), [1, None]),
    ([np.longdouble(1), torch.device("cpu")], [1.0, "cpu"]),
    (torch.eye(2).to_sparse(), [[1.0, 0.0], [0.0, 1.0]]),
    ([set("dcba"), {1, "a"}], [["a", "b", "c", "d"], ["a", 1]]),
]


@pytest.mark.parametrize(("value", "expected"), SHARED + OURS)
def test_values_and_their_types(value, expected):
    assert repr(as_builtin(value)) == repr(expected)


@pytest.mark.parametrize(("value", "expected"), SHARED)
def test_torchwrench_gives_the_same(value, expected):
    assert pytest.importorskip("torchwrench").as_builtin(value) == expected


@given(nested)
def test_nested_values_agree_with_torchwrench(value):
    assert repr(as_builtin(value)) == repr(pytest.importorskip("torchwrench").as_builtin(value))


def test_pandas():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"a": [1, 2], "b": pd.array([3, None], dtype="Int64")}, index=[5, 6])
    assert repr(as_builtin(frame)) == repr({"a": [1, 2], "b": [3, math.nan]})


def test_the_result_shares_no_container_with_the_input():
    value = {"a": [1]}
    as_builtin(value)["a"].append(2)
    assert value == {"a": [1]}


def test_keys_that_would_merge_are_refused():
    with pytest.raises(ValueError, match="two keys both become 'a'"):
        as_builtin({Path("a"): 1, "a": 2})


@pytest.mark.parametrize("value", [object(), len, Config, Colour, slice(1), list[int]])
def test_unknown_types_are_refused(value):
    with pytest.raises(TypeError, match="as_builtin cannot convert"):
        as_builtin([value])


def test_an_open_file_is_refused_and_not_read():
    with open(__file__) as file:
        with pytest.raises(TypeError, match="as_builtin cannot convert"):
            as_builtin(argparse.Namespace(input=file))
        assert file.tell() == 0
