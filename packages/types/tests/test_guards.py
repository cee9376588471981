import collections
import dataclasses
import enum
from typing import TypedDict

import numpy as np
import pytest
import torch

from tensorwrench.types import guards

Pair = collections.namedtuple("Pair", "a b")
Config = dataclasses.make_dataclass("Config", [])
Level = enum.IntEnum("Level", "LOW")


class Item(TypedDict):
    a: int


VALUES = [
    *(1, True, 1.0, 1j, "a", b"a", None, [1], (1,), {1}, frozenset(), {1: 1}, range(1), bytearray(), int, len),
    *(collections.OrderedDict(), Pair(1, 2), Pair, Config(), Config, Level.LOW, Item, Item(a=1), torch.Size([1])),
    *(np.float64(1), np.float32(1), np.bool_(1), np.str_("a"), np.array(1), np.array("a"), np.array([1])),
    *(torch.tensor(1), torch.tensor(True), torch.tensor([1])),
]
WITH_STRICT = ["is_builtin_number", "is_builtin_scalar", "is_builtin_collection"]
PLAIN = [name for name in dir(guards) if name.startswith("is_") and name != "is_integral_dtype"]


@pytest.mark.parametrize(("name", "options"), [(n, {}) for n in PLAIN] + [(n, {"strict": True}) for n in WITH_STRICT])
def test_guards_agree_with_torchwrench(name, options):
    ours, peer = getattr(guards, name), getattr(pytest.importorskip("torchwrench.types.guards"), name)
    assert [ours(x, **options) for x in VALUES] == [peer(x, **options) for x in VALUES]


@pytest.mark.parametrize("value", [True, np.True_, np.array(True), torch.tensor(True)])
def test_a_bool_is_a_number_in_every_form(value):
    assert guards.is_number_like(value)


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [(torch.bool, True), ("uint16", True), ("long", True), ("bfloat16", False), (torch.qint8, False), (None, False)],
)
def test_integral_dtypes(dtype, expected):
    assert guards.is_integral_dtype(dtype) is expected
