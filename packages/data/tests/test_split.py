import itertools
import math

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st

from tensorwrench.data import balanced_monolabel_split, group_split, random_split

weights = st.lists(st.integers(0, 9), min_size=1, max_size=4).filter(any)
ratios = weights.map(lambda values: [value / sum(values) for value in values])
rounders = st.sampled_from([math.floor, math.ceil, round])
labels = st.lists(st.integers(0, 7), max_size=60)


def covers(parts, count):
    return sorted(itertools.chain(*parts)) == list(range(count))


@given(count=st.integers(0, 200), ratios=ratios, round_fn=rounders)
def test_random_split_uses_every_item_once(count, ratios, round_fn):
    parts = random_split(count, ratios, 0, round_fn)
    assert covers(parts, count) and all(abs(len(p) - r * count) < 1 for p, r in zip(parts, ratios, strict=True))


@pytest.mark.parametrize(
    ("count", "lengths", "sizes"),
    [
        (100, [0.29, 0.71], [29, 71]),
        (100, [0.29, 0.57], [29, 57]),
        (100, torch.tensor([0.29, 0.71]), [29, 71]),
        (100, np.array([0.29, 0.7], "f4"), [29, 70]),
        (10, [0.8, 1 - 0.8], [8, 2]),
        (100, [0.7, 1 - 0.9], [70, 10]),
        (10, [0.35, 0.35], [3, 3]),
        (3, [1 / 3] * 3, [1, 1, 1]),
        (10, [7, 2], [7, 2]),
        (10, [1, 0], [10, 0]),
    ],
)
def test_sizes(count, lengths, sizes):
    assert [len(part) for part in random_split(count, lengths)] == sizes


def test_rounding_up_never_overlaps():
    assert covers(random_split(3, [0.4, 0.4], round_fn=math.ceil), 3)


@pytest.mark.parametrize("convert", [list, iter, np.array, torch.tensor])
def test_given_indices_are_shuffled(convert):
    assert random_split(convert(list(range(10, 20))), [0.8, 0.2], 0) == [[14, 11, 17, 15, 13, 19, 10, 18], [16, 12]]


@pytest.mark.parametrize(
    "split",
    [
        lambda seed: random_split(40, [0.5, 0.5], seed),
        lambda seed: balanced_monolabel_split([0, 1] * 20, 2, [0.5, 0.5], seed),
        lambda seed: group_split(list(range(20)) * 2, [0.5, 0.5], seed),
    ],
)
def test_the_seed_decides_the_split(split):
    assert split(0) == split(torch.Generator().manual_seed(0))
    assert len({frozenset(split(seed)[0]) for seed in range(3)}) == 3


@pytest.mark.parametrize("lengths", [[0.7, 0.7], [-0.1, 0.5], [math.nan], [], [8, 3], 0.5, ["a"]], ids=str)
def test_bad_lengths(lengths):
    with pytest.raises(ValueError, match="lengths must be"):
        random_split(10, lengths)


def test_repeated_indices_are_refused():
    with pytest.raises(ValueError, match="repeats 2"):
        random_split([1, 2, 2], [0.5, 0.5])


@given(targets=labels, ratios=ratios, round_fn=rounders)
def test_balanced_split_keeps_each_class_in_proportion(targets, ratios, round_fn):
    parts = balanced_monolabel_split(targets, 8, ratios, 0, round_fn)
    assert covers(parts, len(targets))
    for (part, ratio), target in itertools.product(zip(parts, ratios, strict=True), range(8)):
        assert abs(sum(targets[index] == target for index in part) - ratio * targets.count(target)) < 1


@pytest.mark.parametrize(
    ("targets", "lengths", "sizes"), [([0, 0, 0, 1, 1, 1], [0.5, 0.5], [3, 3]), (range(10), [0.8, 0.2], [8, 2])]
)
def test_small_classes_do_not_all_favour_one_part(targets, lengths, sizes):
    assert [len(part) for part in balanced_monolabel_split(targets, 10, lengths)] == sizes


def test_a_target_out_of_range_is_named():
    with pytest.raises(ValueError, match=r"targets_indices\[1\] is 2"):
        balanced_monolabel_split([0, 2], 2, [1.0])


@given(groups=labels.filter(lambda values: len(set(values)) >= 4), ratios=ratios, whole=st.booleans())
def test_a_group_stays_in_one_part(groups, ratios, whole):
    parts = group_split(groups, [ratio * (1 if whole else 0.6) for ratio in ratios], 0)
    used = {groups[index] for part in parts for index in part}
    assert sum(len({groups[index] for index in part}) for part in parts) == len(used)
    assert sorted(itertools.chain(*parts)) == [index for index, group in enumerate(groups) if whole or group in used]
    assert [bool(part) for part in parts] == [ratio > 0 for ratio in ratios]


@pytest.mark.parametrize("seed", range(3))
def test_group_split_follows_the_ratios_in_items(seed):
    groups = np.repeat(np.arange(100), np.random.default_rng(seed).lognormal(3, 1, 100).astype(int) + 1)
    shares = [len(part) / len(groups) for part in group_split(groups, [0.8, 0.1, 0.1], seed)]
    assert shares == pytest.approx([0.8, 0.1, 0.1], abs=0.01)


@pytest.mark.parametrize(
    "groups",
    [torch.tensor([0, 1] * 4), list(torch.tensor([0, 1] * 4)), np.array(["a", "b"] * 4), [("a", 1), ("a", 2)] * 4],
)
def test_groups_compare_by_value(groups):
    assert sorted(map(sorted, group_split(groups, [0.75, 0.25]))) == [[0, 2, 4, 6], [1, 3, 5, 7]]


@pytest.mark.parametrize(
    ("groups", "message"), [(["a", "a"], "too few for 2 parts"), ([1.0, math.nan], r"groups\[1\] is NaN")]
)
def test_bad_groups(groups, message):
    with pytest.raises(ValueError, match=message):
        group_split(groups, [0.5, 0.5])
