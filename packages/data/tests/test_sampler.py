import collections
import itertools
import pickle

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from tensorwrench.data import BalancedSampler, SubsetCycleSampler, SubsetSampler, get_auto_num_cpus

CLASSES = [[0, 1, 2, 3, 4, 5], [6], [7, 8]]


@pytest.mark.parametrize("convert", [list, iter, np.array, torch.tensor])
def test_subset_sampler(convert):
    sampler = SubsetSampler(convert([3, 1]))
    assert (list(sampler), list(sampler), len(sampler)) == ([3, 1], [3, 1], 2)


def test_short_epochs_reach_every_item_before_any_repeats():
    sampler = SubsetCycleSampler(range(10), 4, seed=0)
    assert sorted([index for _ in range(3) for index in sampler][:10]) == list(range(10))


def test_each_cycle_is_reshuffled():
    draws = list(SubsetCycleSampler(range(5), 15, seed=0))
    cycles = [tuple(draws[start : start + 5]) for start in (0, 5, 10)]
    assert len(set(cycles)) == 3 and all(sorted(cycle) == list(range(5)) for cycle in cycles)


def test_an_endless_sampler_has_no_length():
    sampler = SubsetCycleSampler([1, 2], shuffle=False)
    assert [int(batch) for batch in itertools.islice(DataLoader(range(3), sampler=sampler), 3)] == [1, 2, 1]
    with pytest.raises(NotImplementedError):
        len(sampler)


def test_cycling_over_nothing_ends():
    assert list(SubsetCycleSampler([])) == []


@pytest.mark.parametrize(
    "make", [lambda s: SubsetCycleSampler(range(9), 20, seed=s), lambda s: BalancedSampler(CLASSES, 20, seed=s)]
)
def test_the_seed_decides_the_draws(make):
    assert list(make(0)) == list(pickle.loads(pickle.dumps(make(0)))) != list(make(1))


def test_classes_and_their_items_are_drawn_equally_across_epochs():
    sampler = BalancedSampler(CLASSES, 2, seed=0)
    counts = collections.Counter(index for _ in range(18) for index in sampler)
    assert [counts[index] for index in range(9)] == [2] * 6 + [12] + [6] * 2


def test_without_shuffle_the_class_order_is_fixed():
    assert list(BalancedSampler(CLASSES, 7, shuffle=False)) == [0, 6, 7, 1, 6, 8, 2]


def test_an_empty_class_is_named():
    with pytest.raises(RuntimeError, match=r"indices_per_class\[1\] is empty"):
        BalancedSampler([[0], []], 2)


def test_cpus_follow_the_affinity(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda process: {0, 5, 7}, raising=False)
    assert get_auto_num_cpus() == 3
