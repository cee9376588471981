import argparse
import collections
import copy
import datetime
import decimal
import hashlib
import itertools
import math
import os
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given

from tensorwrench.core import fingerprint

from .helpers import Colour, Config, Level, Pair, Text, nested, run_python


def sha(encoding):
    return hashlib.sha256(b"fingerprint 1\n" + encoding)


class Slotted:
    __slots__ = ("value",)

    def __init__(self, value):
        self.value = value


class Tagged(list):
    def __init__(self, tag):
        self.tag = tag


@pytest.mark.parametrize(
    ("value", "encoding"),
    [
        ([None, True, -255, 0.5], b"list/4:none:0:bool:1:1int:3:-fffloat:20:0x1.0000000000000p-1"),
        (("é", b"\0"), b"tuple/2:str:2:\xc3\xa9bytes:1:\0"),
        ({"a": 1}, b"dict/1:" + sha(b"str:1:a").digest() + b"int:1:1"),
        ({1, 2}, b"set/2:" + b"".join(sorted(sha(b"int:1:%d" % i).digest() for i in (1, 2)))),
        (torch.tensor([1, 2], dtype=torch.int16), b"tensor/3:str:11:torch.int16tuple/1:int:1:2bytes:4:\1\0\2\0"),
        (np.array([1, 2], dtype=">i2"), b"ndarray/3:str:3:<i2tuple/1:int:1:2bytes:4:\1\0\2\0"),
        (Path("a"), b"path/1:str:1:a"),
        (int, b"name/1:str:12:builtins.int"),
    ],
)
def test_the_encoding_is_the_one_in_the_manual(value, encoding):
    assert fingerprint(value) == sha(encoding).hexdigest()


@pytest.mark.parametrize(
    ("value", "golden"),
    [
        (
            {"lr": 1e-3, "layers": [4, 8], "name": None},
            "ceb24e4778763383624a0446211068a316e1cf47b143ce35ab29e314232622bf",
        ),
        (torch.arange(6.0).reshape(2, 3), "fb3658353326b6f33d7ee9e8f1fe5b262728380ae461bc31a69183fd5f4a7f69"),
        (
            [np.float32(1), np.array(["a", None]), torch.bfloat16, 1j, range(3)],
            "030425f4cceaa9831a9c864761bccf52d6335035f2ed062059286f7195b5924d",
        ),
        (
            [argparse.Namespace(a=1), collections.OrderedDict(a=1), datetime.date(2020, 1, 2)],
            "d655d209ae9fb6e8ebb0dcba3e807a68a616de3196d1ad98cb6f200c77cc94f6",
        ),
    ],
)
def test_digests_on_disk_stay_valid(value, golden):
    assert fingerprint(value) == golden


def distinct_values():
    data = torch.arange(6)
    moment = datetime.datetime(2020, 1, 2, 3)
    return [
        *(None, ..., 0, False, 0.0, -0.0, 0j, math.nan, 1, True, 1.0, "1", b"1", bytearray(b"1"), Text("1"), Text("2")),
        *(
            [],
            (),
            {},
            set(),
            frozenset(),
            "",
            b"",
            [[]],
            [[], []],
            [[[]]],
            ["ab", "c"],
            ["a", "bc"],
            "\ud800",
            10**5000,
        ),
        *([3, 0], [1, 1], (1, 1), Pair(1, 1), Config(1, 1), Config(1, 2), {"a": 1, "b": 1}, {1: 2}, {2: 1}, {"1": 2}),
        *(collections.OrderedDict(a=1, b=1), collections.OrderedDict(b=1, a=1), collections.Counter("ab")),
        *(collections.defaultdict(int), collections.defaultdict(list), collections.deque([1]), collections.deque([2])),
        *(Colour.RED, Level.LOW, 5, Path("1"), range(2), range(3), slice(2), re.compile("a"), re.compile("a", re.I)),
        *(moment, moment.date(), moment.replace(hour=4), moment.replace(tzinfo=datetime.UTC), decimal.Decimal(1)),
        *(Slotted(1), Slotted(2), Tagged(1), Tagged(2), argparse.Namespace(a=1), argparse.Namespace(a=2)),
        *(data, data.view(2, 3), data.view(6, 1), data.view(3, 2).T, data.view(torch.double), data.numpy()),
        *(torch.ones(0), torch.ones(0, 1), torch.ones(1), torch.ones(()), torch.nn.Parameter(torch.ones(1))),
        *(torch.zeros(1).half(), torch.zeros(1).bfloat16(), torch.tensor([1j]), torch.tensor([1j]).conj()),
        *(torch.eye(2), torch.eye(2).to_sparse(), torch.eye(2).flip(0).to_sparse(), torch.float, torch.device("cpu")),
        *(
            np.float64(1),
            np.array(1.0),
            np.longdouble(1),
            np.longdouble(2),
            np.dtype("f4"),
            np.array([1], dtype=object),
        ),
        *(np.zeros(1, "M8[s]"), np.zeros(1, "M8[D]"), np.zeros(1, [("a", "i4")]), np.zeros(1, [("b", "i4")])),
        *(np.ma.array([1], mask=[True]), np.ma.array([1], mask=[False]), np.str_(""), np.array([""])),
        *(torch.Generator().manual_seed(1), torch.Generator().manual_seed(2), *map(np.random.default_rng, (1, 2))),
    ]


def test_different_values_have_different_digests():
    seen = {}
    for index, value in enumerate(distinct_values()):
        assert seen.setdefault(fingerprint(value), index) == index


def test_values_built_twice_have_equal_digests():
    assert list(map(fingerprint, distinct_values())) == list(map(fingerprint, distinct_values()))


@given(nested, nested)
def test_equal_digests_mean_equal_values(a, b):
    assert fingerprint(a) == fingerprint(copy.deepcopy(a))
    assert fingerprint(a) != fingerprint(b) or a == b


def test_a_grid_of_configurations_has_no_collision():
    grid = itertools.product(range(1, 13), range(1, 9), (128, 256, 512))
    assert len({fingerprint({"layers": a, "heads": b, "width": c}) for a, b, c in grid}) == 288


@pytest.mark.parametrize("kind", [dict, collections.Counter, collections.UserDict, lambda d: argparse.Namespace(**d)])
def test_key_order_does_not_count(kind):
    assert fingerprint([kind({"a": 1, "b": 2})]) == fingerprint([kind({"b": 2, "a": 1})])


def test_digests_do_not_depend_on_the_process():
    code = """
import dataclasses, torch
from tensorwrench.core import fingerprint
@dataclasses.dataclass
class Config: labels: set
SCALE, SHIFT = 2, 3
torch.manual_seed(0)
layers = [torch.nn.LSTM(2, 2), torch.nn.TransformerEncoderLayer(2, 1, 2)]
print(fingerprint([Config(set("abcdef")), lambda x: x in {"a", "b", "c"} and SCALE + SHIFT, layers]))
"""
    assert len({run_python(code, env={**os.environ, "PYTHONHASHSEED": seed}) for seed in "12"}) == 1


def test_strides_device_and_gradients_do_not_count(device):
    x = torch.rand(3, 4).T
    assert fingerprint(x) == fingerprint(x.contiguous().to(device).requires_grad_() * 1)


def test_padding_bytes_in_records_do_not_count():
    dtype = np.dtype("i1,i8", align=True)
    a, b = (np.frombuffer(bytearray([filler] * 16), dtype) for filler in (0, 255))
    b["f0"] = b["f1"] = 0
    assert fingerprint(a) == fingerprint(b)


def test_nested_tensors_count_by_their_rows():
    def build(*sizes):
        return torch.nested.nested_tensor([torch.ones(size) for size in sizes], layout=torch.jagged)

    assert fingerprint(build(1, 2)) == fingerprint(build(1, 2)) != fingerprint(build(2, 1))


def test_a_module_counts_by_structure_settings_weights_and_mode():
    def build(order=1, p=0.5):
        torch.manual_seed(0)
        return torch.nn.Sequential(*[torch.nn.Linear(2, 2), torch.nn.Dropout(p), torch.nn.BatchNorm1d(2)][::order])

    trained, used, hooked = build(), build(), build()
    trained[0].bias.data += 1
    used(torch.rand(4, 2))
    hooked.register_forward_hook(lambda module, args, output: -output)
    variants = [build(), build(order=-1), build(p=0.1), build().eval(), trained, used, hooked]
    assert len(set(map(fingerprint, [*variants, build()]))) == len(variants)


def test_a_module_is_not_changed():
    layers = torch.nn.Sequential(torch.nn.BatchNorm1d(2).eval())
    fingerprint(layers)
    assert (layers.training, layers[0].training) == (True, False)


def test_pandas_counts_by_labels_dtypes_and_values():
    pd = pytest.importorskip("pandas")

    def frames():
        frame = pd.DataFrame({"a": [1, 2], "b": ["x", None]})
        retyped = [frame.astype({"a": dtype}) for dtype in ("int32", "Int64", "category")]
        others = [frame["a"], frame.set_index("a"), frame.set_index(["a", "b"]), frame[["b", "a"]], frame.fillna("y")]
        return [frame, *retyped, *others, pd.NA, pd.NaT, pd.Timestamp(0), pd.Timestamp(1)]

    assert len(set(map(fingerprint, frames() + frames()))) == len(frames())


@pytest.mark.parametrize("value", [object(), (i for i in [1]), torch.ones(1, device="meta"), torch.nn.LazyLinear(1)])
def test_a_value_with_no_readable_state_is_refused(value):
    with pytest.raises(TypeError, match="fingerprint cannot read"):
        fingerprint({"a": value})
