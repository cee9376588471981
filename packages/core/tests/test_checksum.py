import collections
import datetime
import functools
import itertools
import math
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from hypothesis.extra import numpy as arrays

from tensorwrench.core import DTypeEnum, checksum, checksum_any

from .helpers import Colour, Config, Level, Pair, Text, nested

pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered in cast")
NON_FINITE = [1.0, math.nan, math.inf, -math.inf]


@pytest.fixture(scope="module")
def peer():
    return pytest.importorskip("torchwrench.nn.functional.checksum").checksum_any


def model():
    layers = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2))
    layers[0].bias.requires_grad = False
    return layers


class Count(int):
    pass


class Ratio(float):
    pass


class Blob(bytes):
    pass


class Marked(torch.Tensor):
    pass


VALUES = [
    *(-0.0, math.nan, 2**80, 1 - 2j, ..., bytearray(b"a"), Text("é"), Count(3), Ratio(0.5), Blob(b"a")),
    *({1, "a", (2,)}, frozenset([1]), range(1, 9, 2), slice(1, None), Path("a/b"), re.compile("a", re.I)),
    *(collections.OrderedDict(b=1, a=2), collections.Counter("aab"), collections.defaultdict(list, a=[1])),
    *(Colour.RED, Level.LOW, datetime.date(2020, 1, 2), datetime.datetime(2020, 1, 2, 3, 4)),
    *(model, lambda: 0, Text, Config().method, functools.partial(model, 1, b=[2])),
    *(Config(functools.partial(model, Config()), [Config().method]), Config(torch.ones(2), Pair(Config(), 1))),
    *(torch.float32, np.dtype(">i4"), torch.Size([2, 3]), torch.ones(2).max(0)),
    *(np.float32(1), np.float64("nan"), np.bool_(True), np.str_("ab"), np.str_(""), np.bytes_(b""), np.array(1j)),
    *(np.array(["a", "bc"]), np.array([1, math.nan], ">f4"), np.ones(2, "i1,f8"), np.array(["2020"], "M8[Y]")),
    *(np.ma.array([1.0, 2.0], mask=[False, True]), np.arange(6).reshape(2, 3).T, np.ones((0, 2))),
    *(torch.nn.Parameter(torch.ones(2)), torch.nn.Parameter(torch.arange(2), requires_grad=False)),
    *(torch.ones(2).as_subclass(Marked), torch.tensor([1 + 2j]).conj(), torch.tensor([True]), torch.tensor(math.inf)),
    *(torch.tensor(NON_FINITE, dtype=d) for d in (torch.half, torch.float, torch.double, torch.cfloat, torch.cdouble)),
    *(np.array(NON_FINITE, dtype=d) for d in ("f2", "f4", "f8", "c8", "c16")),
]


@pytest.mark.parametrize("value", VALUES, ids=lambda value: type(value).__name__)
def test_each_kind_of_value_agrees_with_torchwrench(peer, value):
    assert checksum_any(value) == peer(value)
    assert checksum_any({"k": [0, value]}, accumulator=-(2**70)) == peer({"k": [0, value]}, accumulator=-(2**70))


@given(value=nested | st.lists(st.integers()), accumulator=st.integers())
def test_nested_values_agree_with_torchwrench(peer, value, accumulator):
    assert checksum_any(value, accumulator=accumulator) == peer(value, accumulator=accumulator)


@given(arrays.arrays(st.sampled_from("?BhlefdF"), arrays.array_shapes(min_dims=0, min_side=0)))
def test_arrays_and_tensors_agree_with_torchwrench(peer, array):
    for value in (array, array.T, torch.from_numpy(array), torch.from_numpy(array.T)):
        assert checksum_any(value) == peer(value)


@pytest.mark.parametrize("flags", list(itertools.product([False, True], repeat=4)))
def test_module_options_agree_with_torchwrench(peer, flags):
    options = dict(zip(["only_trainable", "with_names", "buffers", "training"], flags, strict=True))
    layers = model()
    assert checksum.checksum_module(layers, **options) == peer(layers, **options)
    assert checksum_any([layers], **options) == peer([layers], **options)


def test_a_dtype_member_agrees_with_torchwrenchs_own(peer):
    assert checksum_any(DTypeEnum.half) == peer(pytest.importorskip("torchwrench").DTypeEnum.half)


def test_pandas_agrees_with_torchwrench(peer):
    frame = pytest.importorskip("pandas").DataFrame({"a": [1.5, math.nan], "b": ["x", "y"]}, index=[4, 5])
    assert checksum.checksum_dataframe(frame) == peer(frame)
    assert checksum.checksum_series(frame["a"]) == peer(frame["a"])


@pytest.mark.parametrize(
    ("value", "recorded"),
    [(1, 2375027570), ("a", 8118889532), ({1: 2}, 42616644773), (torch.ones(1, dtype=torch.cfloat), 34892689370)],
)
def test_values_recorded_from_torchwrench(value, recorded):
    assert checksum_any(value) == recorded


def test_the_device_does_not_count(device):
    x = torch.tensor(NON_FINITE)
    assert checksum.checksum_tensor(x.to(device)) == checksum_any(x)


def test_a_frozen_layer_stays_frozen():
    layers = model()
    layers[1].eval()
    checksum_any(layers, training=True)
    assert [layer.training for layer in layers.modules()] == [True, True, False]


@pytest.mark.parametrize("make", [np.array, torch.tensor])
def test_nan_in_the_input_stays(make):
    x = make(NON_FINITE)
    checksum_any(x)
    assert repr(x.tolist()) == repr(NON_FINITE)


def test_bfloat16_counts_by_value():
    first, same, other = (checksum_any(torch.tensor([v, math.nan]).bfloat16()) for v in (1, 1, 2))
    assert first == same != other


def test_object_arrays_count_by_value():
    first, same, other = (checksum_any(np.array([[v], None], dtype=object)) for v in (1, 1, 2))
    assert first == same != other


def test_a_generator_is_refused_and_not_used_up():
    values = (i for i in range(2))
    with pytest.raises(RuntimeError, match="generator"):
        checksum_any(values)
    assert list(values) == [0, 1]


@pytest.mark.parametrize("value", [object(), torch.ones(1, device="meta"), torch.ones(1).to_sparse()])
def test_what_has_no_rule_is_refused(value):
    with pytest.raises(TypeError, match="checksum_any"):
        checksum_any([value])


def test_a_misspelt_option_is_refused():
    with pytest.raises(TypeError, match="got buffer"):
        checksum_any(model(), buffer=True)


@pytest.mark.parametrize("kind", ["module", "tensor", "numpy", "dtype", "series", "dataframe"])
def test_each_specific_function_refuses_other_values(kind):
    with pytest.raises(TypeError, match="x must be"):
        getattr(checksum, f"checksum_{kind}")([1])


def test_isinstance_fn_chooses_the_rule():
    def not_as_enum(x, classes):
        return classes is int

    assert checksum_any(Level.LOW, isinstance_fn=not_as_enum, accumulator=1) - 1 == checksum_any(
        Level.LOW, isinstance_fn=not_as_enum
    )
    assert checksum_any(Level.LOW, isinstance_fn=not_as_enum) != checksum_any(Level.LOW)
