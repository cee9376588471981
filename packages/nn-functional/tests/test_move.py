from collections import OrderedDict, UserDict, defaultdict, deque
from dataclasses import dataclass, field
from types import MappingProxyType, SimpleNamespace

import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import pack_sequence

from tensorwrench.nn import functional as F
from tensorwrench.nn.functional.padding import PaddedValue


@dataclass(frozen=True, slots=True)
class Item:
    x: torch.Tensor
    tag: str = field(default="a", init=False)


@pytest.mark.parametrize(
    ("wrap", "unwrap"),
    [
        *[(lambda x, kind=kind: kind([x]), lambda c: next(iter(c))) for kind in (list, tuple, set, deque)],
        *[
            (lambda x, kind=kind: kind({"x": x}), lambda c: c["x"])
            for kind in (dict, OrderedDict, UserDict, MappingProxyType)
        ],
        (lambda x: defaultdict(list, x=x), lambda c: c["x"]),
        (lambda x: PaddedValue(x, x), lambda c: c.padded),
        (torch.sort, lambda c: c.values),
        (Item, lambda c: c.x),
        (lambda x: SimpleNamespace(x=x), lambda c: c.x),
    ],
)
def test_container_is_rebuilt_and_the_original_kept(wrap, unwrap):
    original = wrap(torch.ones(1))
    [moved] = F.move_to([original], dtype="float64")
    assert type(moved) is type(original)
    assert (unwrap(moved).dtype, unwrap(original).dtype) == (torch.float64, torch.float32)


@pytest.mark.parametrize("value", [np.ones(2), "text", b"bytes", range(3), None, Item])
def test_other_values_are_kept(value):
    assert F.move_to({"a": value}, device="meta")["a"] is value


def test_packed_sequence_keeps_its_batch_sizes():
    moved = F.move_to(pack_sequence([torch.ones(2)]), dtype=torch.float64)
    assert (moved.data.dtype, moved.batch_sizes.dtype) == (torch.float64, torch.int64)


def test_predicate_chooses():
    layer, x = F.move_to([torch.nn.Linear(1, 1), torch.ones(1)], lambda v: not torch.is_tensor(v), device="meta")
    assert layer.weight.is_meta and not x.is_meta


def test_device_in_place_of_the_predicate():
    with pytest.raises(TypeError, match="device="):
        F.move_to([], "cpu")
