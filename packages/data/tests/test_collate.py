import pickle

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st

from tensorwrench.data import AdvancedCollateDict, CollateDict, HDFDataset

from .helpers import FIXTURES, assert_same, utterances


@given(
    rows=st.lists(st.lists(st.integers(-(2**62), 2**62), max_size=4), min_size=1, max_size=4).filter(any),
    convert=st.sampled_from([list, np.array, torch.tensor]),
)
def test_padding_matches_a_loop(rows, convert):
    batch = AdvancedCollateDict({"x": -1}, return_lengths=True)([{"x": convert(row)} for row in rows])
    padded = [row + [-1] * (max(map(len, rows)) - len(row)) for row in rows]
    assert_same(batch, {"x": torch.tensor(padded), "x_lengths": torch.tensor([len(row) for row in rows])})


def test_items_of_a_default_hdf_dataset():
    batch = AdvancedCollateDict({"audio": 0.0}, return_lengths=True)(
        HDFDataset(FIXTURES / "padded_v1.h5").__getitems__([0, 1])
    )
    assert_same(batch["audio"][0], torch.nn.functional.pad(utterances()[0]["audio"], (0, 7)))
    assert_same((batch["label"], batch["audio_lengths"]), (torch.tensor([0, 1]), torch.tensor([40, 47])))
    assert batch["text"] == ["", "é"]


def test_same_as_torchwrench():
    pytest.importorskip("torchwrench")
    peer = pytest.importorskip("torchwrench.utils.data.collate")
    items = [{key: value for key, value in item.items() if key != "phase"} for item in utterances(4)[1:]]
    assert_same(AdvancedCollateDict({"audio": -1.0})(items), peer.AdvancedCollateDict({"audio": -1.0})(items))
    assert_same(CollateDict()(items), peer.CollateDict()(items))


@pytest.mark.parametrize(
    "values",
    [
        [[1], [1, 2]],
        [[[1], [1, 2]]] * 2,
        [torch.ones(1), torch.ones(2)],
        ["a", "b"],
        [1, None],
        [2**70, 1],
        [{"a": 1}] * 2,
    ],
    ids=str,
)
def test_other_keys_are_never_padded(values):
    assert_same(AdvancedCollateDict()([{"x": value} for value in values]), {"x": values})


def test_a_pad_key_that_no_item_has_is_refused():
    with pytest.raises(ValueError, match=r"'audoi', which no item has; the keys are \['audio'\]"):
        AdvancedCollateDict({"audoi": 0})([{"audio": [1]}])


def test_a_key_that_cannot_be_padded_is_named():
    with pytest.raises((TypeError, ValueError), match="cannot pad key 'x'"):
        AdvancedCollateDict({"x": 0})([{"x": ["a"]}])


def test_key_modes():
    items = [{"a": 1, "b": [2]}, {"a": 3}]
    assert CollateDict("intersect")(items) == {"a": [1, 3]}
    assert CollateDict("union")(items) == {"a": [1, 3], "b": [[2], None]}
    with pytest.raises(ValueError, match="item 1 of the batch lacks key 'b'"):
        CollateDict()(items)


def test_an_absent_value_is_padded_as_empty():
    batch = AdvancedCollateDict({"x": 9}, key_mode="union", return_lengths=True)([{"x": np.ones((2, 1), int)}, {}])
    assert (batch["x"].tolist(), batch["x_lengths"].tolist()) == ([[[1], [1]], [[9], [9]]], [1, 0])


@pytest.mark.parametrize(
    ("options", "keys"),
    [
        ({"include_keys": ["audio"]}, ["audio"]),
        ({"include_keys": "audio.*"}, ["audio", "audio_rate"]),
        ({"exclude_keys": ["audio", "f(0"]}, ["audio_rate"]),
    ],
)
def test_a_plain_name_matches_only_itself(options, keys):
    assert list(AdvancedCollateDict(**options)([{"audio": 1, "audio_rate": 2, "f(0": 3}])) == keys


def test_lengths_along_a_chosen_axis():
    items = [{"x": torch.ones(n, 80), "y": [1] * n} for n in (3, 5)]
    batch = AdvancedCollateDict({"x": 0, "y": 0}, return_lengths=True, length_dim={"x": 0})(items)
    assert batch["x_lengths"].tolist() == batch["y_lengths"].tolist() == [3, 5]


def test_lengths_of_the_wrong_axis_are_refused():
    with pytest.raises(ValueError, match=r"pass length_dim=\{'x': 0\}"):
        AdvancedCollateDict({"x": 0}, return_lengths=True)([{"x": torch.ones(n, 80)} for n in (3, 5)])


def test_lengths_skip_keys_that_are_not_sequences_of_numbers():
    items = [{"x": np.ones(2), "n": None, "w": ["a"]}, {"x": np.ones(3), "n": 1, "w": []}]
    assert list(CollateDict(return_lengths=True)(items)) == ["x", "n", "w", "x_lengths"]
    assert CollateDict(return_lengths="w")(items)["w_lengths"].tolist() == [1, 0]


@pytest.mark.parametrize(("keys", "message"), [("x", "already have"), ("y", "names 'y'"), ("x_lengths", "no length")])
def test_bad_length_keys(keys, message):
    with pytest.raises(ValueError, match=message):
        CollateDict(return_lengths=[keys])([{"x": [1], "x_lengths": 1}])


def test_an_empty_batch_after_pickling():
    assert pickle.loads(pickle.dumps(AdvancedCollateDict({"x": 0}, return_lengths=True)))([]) == {}


def test_a_column_of_empty_lists_can_be_padded():
    assert AdvancedCollateDict({"x": 0})([{"x": np.empty(0, "V1")}] * 2)["x"].shape == (2, 0)
