from itertools import groupby

import pytest
import torch
from hypothesis import given, strategies as st
from torch import nan, tensor
from torch.testing import assert_close

from tensorwrench.nn import functional as F

shapes = st.lists(st.integers(0, 4), min_size=1, max_size=4)
densities = st.sampled_from([0.0, 0.5, 1.0])


def runs(x):
    if x.ndim > 1:
        return [runs(row) for row in x]
    groups = [list(group) for active, group in groupby(range(len(x)), lambda i: bool(x[i])) if active]
    return [(group[0], group[-1] + 1) for group in groups]


@given(shapes, densities)
def test_lists_match_a_loop(shape, density):
    x = torch.rand(shape) < density
    assert F.activity_to_segments_list(x) == runs(x)


@given(shapes, densities)
def test_columns_round_trip(shape, density):
    x = torch.rand(shape) < density
    assert_close(F.segments_to_activity(F.activity_to_segments(x), x.shape), x)


@given(shapes.filter(all), densities)
def test_lists_round_trip(shape, density):
    x = torch.rand(shape) < density
    assert_close(F.segments_list_to_activity(F.activity_to_segments_list(x), shape[-1]), x)


@given(st.lists(st.tuples(st.integers(-3, 12), st.integers(0, 6)), max_size=6), st.sampled_from([0, 0.5]))
def test_overlapping_unsorted_segments_are_merged_and_clipped(spans, shift):
    segments = [(start + shift, start + size + shift) for start, size in spans]
    expected = [any(start <= i < end for start, end in segments) for i in range(10)]
    assert F.segments_list_to_activity([segments, [], segments], 10).tolist() == [expected, [False] * 10, expected]


def test_more_overlaps_than_a_byte_counts(device):
    assert F.segments_list_to_activity([(1, 3)] * 256, 4, device=device).tolist() == [False, True, True, False]


def test_default_size_is_the_least_that_fits():
    assert F.segments_to_activity(tensor([[1], [0], [2]])).tolist() == [[False, False], [True, True]]
    assert F.segments_to_activity(F.activity_to_segments(torch.zeros(2, 3, dtype=torch.bool))).shape == (0, 0)


def test_batch_of_starts_and_ends():
    assert F.segments_to_activity(tensor([[[0], [1]], [[1], [2]]])).tolist() == [[True, False], [False, True]]


def test_columns_in_any_order():
    assert F.segments_to_segments_list(tensor([[2, 0], [1, 0], [3, 1]]), 4) == [[(0, 1)], [], [(1, 3)], []]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: F.activity_to_segments(torch.rand(3)), "must be boolean"),
        (lambda: F.segments_list_to_activity([(3, 1)]), "at least its start"),
        (lambda: F.segments_list_to_activity([(0, nan)]), "at least its start"),
        (lambda: F.segments_list_to_activity([(0, 1), (0,)]), "pairs"),
        (lambda: F.segments_to_segments_list(tensor([[2], [0], [1]]), 2), "below maxsize"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
