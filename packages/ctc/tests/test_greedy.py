import itertools
import subprocess
import sys
from pathlib import Path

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
    assert greedy_decode(torch.zeros(0, 2, 3), batch_first=False) == [[], []]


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


def test_a_batch_that_looks_batch_first_needs_its_layout():
    scores = torch.eye(3)[None]
    assert greedy_decode(scores, batch_first=False) == greedy_decode(scores, [1, 1, 1]) == [[], [1], [2]]
    for lengths in None, [3]:
        with pytest.raises(ValueError, match=r"batch_first=True .* 1 rows of 3 frames"):
            greedy_decode(scores, lengths)
    with pytest.raises(ValueError, match="2 rows of 200 frames"):
        greedy_decode(torch.zeros(2, 200, 4))


def test_a_decoder_pickled_by_release_0_2_loads_and_decodes_alike():
    program = """
import pickle, sys, numpy as np
stored = pickle.load(open(sys.argv[1], "rb"))
[[found]], [[before]] = stored["decoder"](9 * np.eye(4)[[2, 0, 3, 1, 3, 2]]), stored["hypotheses"]
assert (found.text, found.labels) == (before.text, before.labels) and abs(found.score - before.score) < 1e-4
print(before.words[1].text, stored["vocabulary"].encode("ab a"), stored["decoder"].lm.order)
"""
    fixture = Path(__file__).parent / "fixtures/decoder_0.2.pickle"
    assert subprocess.check_output([sys.executable, "-c", program, fixture], text=True) == "ba [2, 3, 1, 2] 3\n"
