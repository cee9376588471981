import itertools

import pytest
import torch
from hypothesis import given, strategies as st

from tensorwrench.ctc import forced_align, greedy_decode


@given(paths=st.lists(st.lists(st.integers(0, 2), max_size=6), max_size=4), blank=st.integers(0, 2))
def test_merges_repeats_and_then_drops_blanks(device, paths, blank):
    scores = torch.full((6, len(paths), 3), torch.nan, device=device)
    for n, path in enumerate(paths):
        scores[: len(path), n] = torch.eye(3)[path]
    expected = [[label for label, _ in itertools.groupby(path) if label != blank] for path in paths]
    assert greedy_decode(scores, [len(path) for path in paths], blank) == expected


def test_lengths_default_to_all_frames():
    assert greedy_decode(torch.eye(3)[torch.tensor([[1, 0], [2, 2]])]) == [[1, 2], [2]]


def test_one_row_is_a_batch_of_one():
    assert greedy_decode(torch.eye(3, dtype=torch.bfloat16)) == [[1, 2]]


def test_no_frames():
    assert greedy_decode(torch.zeros(0, 2, 3)) == [[], []]


def test_nan_has_no_best_class():
    scores = torch.zeros(4, 2, 3)
    scores[2, 1, 1] = torch.nan
    with pytest.raises(RuntimeError, match=r"NaN.*frame 2 of row 1"):
        greedy_decode(scores)


@pytest.mark.parametrize(("lengths", "message"), [([5, 4], "at most 4"), ([4], "batch_size"), ([-1, 0], "at least 0")])
def test_bad_lengths(lengths, message):
    with pytest.raises(RuntimeError, match=message):
        greedy_decode(torch.zeros(4, 2, 3), lengths)


def test_batch_first():
    scores = torch.eye(3)[torch.tensor([[1, 1, 0, 2], [2, 0, 2, 1]])]
    assert greedy_decode(scores, [4, 3], batch_first=True) == [[1, 2], [2, 2]]
    assert greedy_decode(scores[0], batch_first=True) == [[1, 2]]
    labels, _ = forced_align(scores, torch.tensor([[1, 2], [2, 2]]), [4, 3], [2, 2], batch_first=True)
    assert labels.tolist() == [[1, 1, 0, 2], [2, 0, 2, 0]]


def test_one_frame_of_many_rows_warns_unless_the_layout_is_stated(recwarn):
    scores = torch.eye(3)[None]
    assert greedy_decode(scores, batch_first=False) == greedy_decode(scores, [1, 1, 1]) == [[], [1], [2]]
    assert not [warning for warning in recwarn if "batch_first" in str(warning.message)]
    with pytest.warns(UserWarning, match="3 rows of one frame each: pass batch_first=True"):
        assert greedy_decode(scores) == [[], [1], [2]]
