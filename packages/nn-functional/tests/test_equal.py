from dataclasses import dataclass

import numpy as np
import pytest
import torch
from torch import nan, tensor

from tensorwrench.nn import functional as F


@dataclass
class Item:
    x: object


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ({"a": 1, "b": nan}, {"b": nan, "a": 1.0}),
        (tensor([1, nan]).bfloat16(), np.array([1, nan])),
        ([tensor(1), (2,)], (1, np.array([2]))),
        (np.array([None, nan]), [None, nan]),
        (Item(torch.ones(2)), Item(torch.ones(2))),
        ({1, 2}, {2, 1}),
        (np.float32(1), 1),
    ],
)
def test_equal(x, y):
    assert F.deep_equal(x, y, x) is F.deep_equal(y, x) is True


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ({"a": 1}, ["a"]),
        ({"a": 1}, {"a": 2}),
        ({"a": 1}, {"b": 1}),
        (torch.ones(2), torch.ones(1, 2)),
        (torch.ones(1), 1),
        (torch.ones(0, 2), np.ones((0, 3))),
        (tensor([2**24 + 1]), tensor([2.0**24])),
        (np.array(["1"]), np.array([1])),
        ("ab", ["a", "b"]),
        ([1], [1, 1]),
        (None, nan),
    ],
)
def test_unequal(x, y):
    assert F.deep_equal(x, x, y) is F.deep_equal(y, x) is False


def test_data_frames():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"a": [1, nan], "b": pandas.array(["x", None], "string")})
    assert F.deep_equal(frame, frame.copy())
    assert not F.deep_equal(frame, frame.fillna({"a": 0}))
    assert not F.deep_equal(frame, frame.rename(columns={"a": "c"}))
