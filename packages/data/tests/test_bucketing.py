import itertools
import json
import pickle

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from torch.utils.data import DataLoader

from tensorwrench.data import LengthBucketSampler

from .helpers import FIXTURES, python

RANDOM = np.random.default_rng(0)
DISTRIBUTIONS = {
    "uniform": RANDOM.integers(100, 1001, 3000),
    "lognormal": RANDOM.lognormal(6, 1, 3000).astype(int).clip(1, 8000),
    "tokens": RANDOM.integers(1, 30, 3000),
    "samples": RANDOM.integers(16_000, 480_000, 2000),
    "one giant": np.append(RANDOM.integers(10, 20, 2000), 5000),
}
LENGTHS = DISTRIBUTIONS["uniform"][:200]


def make(**options):
    return LengthBucketSampler(LENGTHS, **{"max_frames": 5000, **options})


def padding(lengths, batches):
    return sum(len(batch) * lengths[batch].max() for batch in batches) / lengths.sum() - 1


def fewest_batches(lengths, max_frames, batch_size):
    count, left = 0, sorted(lengths, reverse=True)
    while left:
        count, left = count + 1, left[min(max_frames // max(left[0], 1), batch_size or len(left)) :]
    return count


@given(
    lengths=st.lists(st.integers(0, 100), max_size=30),
    max_frames=st.integers(100, 400),
    batch_size=st.none() | st.integers(1, 5),
    world_size=st.integers(1, 5),
    shuffle=st.booleans(),
)
def test_ranks_share_every_item_equally_unless_impossible(lengths, max_frames, batch_size, world_size, shuffle):
    options = {"max_frames": max_frames, "batch_size": batch_size, "world_size": world_size, "shuffle": shuffle}
    if -(-fewest_batches(lengths, max_frames, batch_size) // world_size) * world_size > len(lengths):
        with pytest.raises(ValueError, match=f"world_size={world_size}"):
            LengthBucketSampler(lengths, rank=0, **options)
        return
    samplers = [LengthBucketSampler(lengths, rank=rank, **options) for rank in range(world_size)]
    batches = [batch for sampler in samplers for batch in sampler]
    assert {len(list(sampler)) for sampler in samplers} == {len(samplers[0])}
    assert sorted(itertools.chain(*batches)) == list(range(len(lengths)))
    for batch in batches:
        assert 0 < len(batch) <= (batch_size or 400) and len(batch) * max(lengths[i] for i in batch) <= max_frames


@pytest.mark.parametrize("factor", [1, 4, 30, 1000])
@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_padding_is_under_five_percent(name, factor):
    lengths = DISTRIBUTIONS[name]
    limit = lengths.max() * factor
    batches = [b for rank in range(3) for b in LengthBucketSampler(lengths, max_frames=limit, rank=rank, world_size=3)]
    assert padding(lengths, batches) < 0.05 and max(len(b) * lengths[b].max() for b in batches) <= limit


def test_batches_are_nearly_full():
    lengths = DISTRIBUTIONS["uniform"]
    assert len(LengthBucketSampler(lengths, max_frames=16_000)) < 1.05 * fewest_batches(lengths, 16_000, None)


def test_batch_size_alone_gives_full_batches():
    lengths = DISTRIBUTIONS["uniform"]
    batches = list(LengthBucketSampler(lengths, batch_size=32))
    assert sorted(map(len, batches)) == [24] + [32] * 93 and padding(lengths, batches) < 0.05


def test_epochs_differ_in_their_batches_but_not_in_their_number():
    sampler = LengthBucketSampler(DISTRIBUTIONS["samples"], max_frames=5_000_000)
    first = {frozenset(batch) for batch in sampler}
    sampler.set_epoch(1)
    second = {frozenset(batch) for batch in sampler}
    assert len(first) == len(second) == len(sampler) and len(first & second) < len(first) / 4


def test_the_order_depends_only_on_seed_and_epoch():
    later = make(seed=0)
    later.set_epoch(1)
    assert list(make(seed=1)) == list(make(seed=1)) != list(make(seed=0))
    assert list(later) != list(make(seed=1))


def test_without_shuffle_all_epochs_are_alike():
    sampler = make(shuffle=False)
    sampler.set_epoch(3)
    assert list(sampler) == list(make(shuffle=False, seed=9))


def test_saved_states_keep_their_meaning():
    """A new order would make old checkpoints skip items, so it needs a new state version."""
    sampler = LengthBucketSampler([5, 5, 5, 5, 9, 9, 9, 2], max_frames=18, seed=3)
    sampler.load_state_dict(json.loads((FIXTURES / "sampler_state_v1.json").read_text()))
    assert list(sampler) == [[4, 6], [5, 2], [7]]


@pytest.mark.parametrize("done", [0, 1, 7, 1000])
def test_resuming_gives_the_rest_of_the_epoch_on_any_rank(done):
    saver, resumed, whole = (make(rank=rank, world_size=2) for rank in (0, 1, 1))
    for sampler in (saver, whole):
        sampler.set_epoch(4)
    list(itertools.islice(saver, done))
    resumed.load_state_dict(json.loads(json.dumps(saver.state_dict())))
    resumed.set_epoch(resumed.epoch)
    assert resumed.state_dict() == saver.state_dict()
    assert list(resumed) == list(whole)[done:]
    assert list(resumed) == list(whole)


@pytest.mark.parametrize(("workers", "persistent"), [(0, False), (2, False), (1, True)])
def test_prefetched_batches_are_not_skipped(workers, persistent):
    seen, state = [], make().state_dict()
    for stop in (3, 2, None):
        sampler = make()
        sampler.load_state_dict(state)
        options = {"num_workers": workers, "persistent_workers": persistent, "collate_fn": list}
        seen += itertools.islice(DataLoader(range(200), batch_sampler=sampler, **options), stop)
        state = pickle.loads(pickle.dumps(sampler)).state_dict()
    assert seen == list(make())


def test_a_loader_that_reorders_has_no_position():
    sampler = make()
    next(iter(DataLoader(range(200), batch_sampler=sampler, num_workers=1, in_order=False)))
    with pytest.raises(RuntimeError, match="in_order=False"):
        sampler.state_dict()


def test_the_caller_can_say_how_many_batches_were_used():
    sampler = make()
    list(itertools.islice(sampler, 5))
    assert sampler.state_dict(consumed=2)["position"] == 2
    with pytest.raises(ValueError, match="consumed=6"):
        sampler.state_dict(consumed=6)


@pytest.mark.parametrize("change", [{"seed": 1}, {"max_frames": 6000}, {"drop_last": True}, {"shuffle": False}])
def test_a_state_from_other_settings_is_refused(change):
    with pytest.raises(ValueError, match=f"other {list(change)[-1]}"):
        make(**change).load_state_dict(make().state_dict())


@pytest.mark.parametrize("drop_last", [False, True])
def test_another_world_size_takes_a_state_only_between_epochs(drop_last):
    saver, loader, whole = (make(rank=1, world_size=size, drop_last=drop_last) for size in (4, 3, 3))
    for sampler in (saver, whole):
        sampler.set_epoch(7)
    loader.load_state_dict(saver.state_dict())
    assert list(loader) == list(whole)
    list(saver)
    loader.load_state_dict(saver.state_dict())
    assert (loader.epoch, list(loader)) == (7, [])
    with pytest.raises(ValueError, match=r"other world_size \(4, now 3\) in mid-epoch"):
        loader.load_state_dict(saver.state_dict(consumed=1))


@given(st.lists(st.integers(0, 100), max_size=40), st.integers(1, 5), st.integers(1, 4), st.booleans())
def test_drop_last_gives_only_full_batches(lengths, batch_size, world_size, shuffle):
    options = {"batch_size": batch_size, "world_size": world_size, "shuffle": shuffle, "drop_last": True}
    ranks = [LengthBucketSampler(lengths, rank=rank, **options) for rank in range(world_size)]
    steps = len(lengths) // (batch_size * world_size)
    assert all(list(map(len, sampler)) == [batch_size] * steps and len(sampler) == steps for sampler in ranks)
    assert len({item for sampler in ranks for batch in sampler for item in batch}) == steps * batch_size * world_size


@pytest.mark.parametrize("limit", [{"batch_size": 16}, {"max_frames": 5000}])
def test_drop_last_leaves_out_other_items_in_each_epoch(limit):
    ranks = [LengthBucketSampler(LENGTHS, rank=rank, world_size=7, drop_last=True, **limit) for rank in range(7)]
    ever = set()
    for epoch in range(12):
        for sampler in ranks:
            sampler.set_epoch(epoch)
        items = [item for sampler in ranks for batch in sampler for item in batch]
        assert len(set(items)) == len(items) < 200
        assert {len(list(sampler)) for sampler in ranks} == {len(LengthBucketSampler(LENGTHS, **limit)) // 7}
        ever.update(items)
    assert len(ever) == 200


def test_a_state_from_other_data_or_a_newer_version_is_refused():
    with pytest.raises(ValueError, match="other lengths"):
        LengthBucketSampler(LENGTHS[::-1], max_frames=5000).load_state_dict(make().state_dict())
    with pytest.raises(ValueError, match="version 2"):
        make().load_state_dict(make().state_dict() | {"version": 2})


@pytest.mark.parametrize(
    ("lengths", "options", "message"),
    [
        ([1, 11], {"max_frames": 10}, "item 1 has length 11, which exceeds max_frames=10"),
        ([1, -1], {"max_frames": 10}, "item 1 has length -1"),
        ([1], {}, "max_frames, batch_size or both"),
        ([1], {"batch_size": 0}, "batch_size must be at least 1"),
        ([1.5], {"batch_size": 1}, "lengths must hold integers"),
        (torch.ones(2, 2).long(), {"batch_size": 1}, "one-dimensional"),
        ([1, 1], {"batch_size": 1, "world_size": 2}, "needs a rank"),
        ([1, 1], {"batch_size": 1, "world_size": 2, "rank": 2}, "rank must be below"),
    ],
)
def test_bad_arguments(lengths, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        LengthBucketSampler(lengths, **options)


def test_under_torchrun_the_process_group_must_come_first(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(ValueError, match="init_process_group"):
        make()


def join_group(monkeypatch):
    for name, value in [("is_initialized", True), ("get_rank", 2), ("get_world_size", 3)]:
        monkeypatch.setattr(torch.distributed, name, lambda value=value: value)


def test_rank_and_world_size_default_to_torch_distributed_even_if_it_starts_later(monkeypatch):
    expected, unaware = list(make(rank=2, world_size=3)), make()
    monkeypatch.setenv("WORLD_SIZE", "3")
    monkeypatch.setenv("MASTER_ADDR", "127.0.0.1")
    launched = make()
    with pytest.raises(ValueError, match="init_process_group"):
        list(launched)
    join_group(monkeypatch)
    assert list(make()) == list(unaware) == list(launched) == expected


def wrappers():
    class Lazy:
        def __init__(self, sampler):
            self.sampler = sampler

        def __iter__(self):
            return itertools.islice(self.sampler, 2, None, 3)

    class ByHelper(Lazy):
        def __iter__(self):
            return iter((lambda: [*self.sampler])()[2::3])

    def generator(sampler):
        yield from list(sampler)[2::3]

    return [Lazy, ByHelper, generator, lambda sampler: torch.utils.data.BatchSampler(sampler, 2, False)]


@pytest.mark.parametrize("wrap", wrappers())
def test_an_unknown_wrapper_is_an_error_that_names_the_fix(wrap, monkeypatch):
    assert list(wrap(make()))
    join_group(monkeypatch)
    with pytest.raises(ValueError, match=r"pass rank=0, world_size=1\. If not, pass rank=2, world_size=3"):
        list(wrap(make()))
    assert list(wrap(make(rank=2, world_size=3)))
    assert list(DataLoader(range(200), batch_sampler=make(), collate_fn=list)) == list(make())


def in_epoch(epoch, **options):
    sampler = make(**options)
    sampler.set_epoch(epoch)
    return list(sampler)


@pytest.mark.parametrize(("workers", "persistent"), [(0, False), (1, False), (1, True)])
def test_each_loop_is_the_next_epoch_but_a_peek_is_not(workers, persistent):
    sampler = make()
    options = {"num_workers": workers, "persistent_workers": persistent, "collate_fn": list}
    loader = DataLoader(range(200), batch_sampler=sampler, **options)
    next(iter(loader))
    assert list(loader) == in_epoch(0)
    assert list(itertools.islice(loader, 3)) == in_epoch(1)[:3]
    assert (list(loader), sampler.epoch) == (in_epoch(2), 2)
    sampler.set_epoch(2)
    assert [*loader, *loader] == in_epoch(2) + in_epoch(3)


@pytest.mark.parametrize("max_frames", [5000, 10**5, 10**6])
def test_a_plain_loop_resumes_from_anywhere(max_frames):
    sampler = make(max_frames=max_frames)
    seen, states = zip(*[(batch, sampler.state_dict()) for _ in range(3) for batch in sampler], strict=True)
    assert list(seen) == [batch for epoch in range(3) for batch in in_epoch(epoch, max_frames=max_frames)]
    for done, state in enumerate(states, 1):
        resumed = make(max_frames=max_frames)
        resumed.load_state_dict(state)
        assert tuple(batch for _ in range(resumed.epoch, 3) for batch in resumed) == seen[done:]


def test_a_sampler_pickled_by_0_2_goes_on():
    sampler = pickle.loads((FIXTURES / "sampler_0.2.pickle").read_bytes())
    assert (sampler.epoch, list(sampler)) == (2, [[4, 6], [5, 2], [7]])


IMPORTS = """
import sys
import tensorwrench.data as data
for name in set(data.__all__) - {"HDFDataset", "pack_to_hdf"}:
    getattr(data, name)
data.AdvancedCollateDict({"x": 0})([{"x": [1]}]), data.TabularDataset({"x": [1]})[0]
print("h5py" in sys.modules, data.pack_to_hdf({"x": [1]}, sys.argv[1])[0]["x"], "pandas" in sys.modules)
"""


def test_batching_needs_no_h5py_and_packing_no_pandas(tmp_path):
    assert python(IMPORTS, tmp_path / "a.h5").stdout.split() == ["False", "1", "False"]
