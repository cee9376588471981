import numpy as np
import pytest
import torch

from tensorwrench.data import DatasetSlicer, DatasetSlicerWrapper


class Echo(DatasetSlicer):
    def __len__(self):
        return 3

    def get_item(self, idx, *args):
        return (idx, *args)


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        (-1, "c"),
        (torch.tensor(1), "b"),
        (slice(None, None, -1), ["c", "b", "a"]),
        (None, ["a", "b", "c"]),
        ([], []),
        ([-1, 0, 0], ["c", "a", "a"]),
        (np.array([1]), ["b"]),
        (torch.tensor([True, False, True]), ["a", "c"]),
    ],
    ids=str,
)
def test_indices(index, expected):
    assert DatasetSlicerWrapper("abc")[index] == expected


def test_an_iterator_of_indices_is_read_once():
    assert DatasetSlicerWrapper("abc")[iter([2, 0])] == ["c", "a"]


@pytest.mark.parametrize(
    ("index", "error"), [(3, IndexError), ([True], IndexError), ("a", TypeError), ([0.0], TypeError)]
)
def test_bad_indices(index, error):
    with pytest.raises(error):
        Echo()[index]


def test_further_indices_reach_get_item():
    assert Echo()[:2, "x"] == [(0, "x"), (1, "x")]


@pytest.mark.parametrize(
    ("kind", "index"), [("slice", slice(1)), ("indices", [0]), ("mask", [True] * 3), ("none", None)]
)
def test_an_unsupported_kind_reaches_get_item_unchanged(kind, index):
    assert Echo(**{f"add_{kind}_support": False})[index] == (index,)
