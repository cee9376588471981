"""Batches of items of similar length, shared evenly between ranks."""

import os
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import torch.distributed as dist
from torch.utils.data import Sampler

from ..core._checks import as_int
from ._buckets import Buckets, make_buckets, make_unsplit_buckets
from ._checks import as_integers
from ._trainers import Consumer, called_by_epoch_counter, called_by_stateful_loader, find_consumer, find_wrapper

_STATE_VERSION = 1


class LengthBucketSampler(Sampler[list[int]]):
    """Yield batches of indices whose items have similar lengths. Pass it to DataLoader as `batch_sampler`.

    Each epoch covers every item exactly once across the ranks. All ranks get the same number of batches, in every
    epoch. Each loop over the sampler is the next epoch, in a new order, unless `set_epoch` chooses another.

    Args:
        lengths: each item's length, as from `HDFDataset.lengths`.
        max_frames: the most that a batch's item count times its longest length may be.
        batch_size: the most items in a batch. At least one of the two limits is needed.
        shuffle: vary the batches and their order by seed and epoch. Otherwise the longest come first.
        seed: must be the same on all ranks.
        rank: this process's data-parallel rank; by default accelerate's, Lightning's or torch.distributed's, or 0.
        world_size: the number of data-parallel ranks; by default from the same source, or 1.
        drop_last: leave out what does not make a batch for every rank, instead of splitting batches. If `batch_size`
            is the limit, every batch is then full. With `shuffle`, each epoch leaves out other items.

    Example:
        >>> list(LengthBucketSampler([5, 20, 6, 19, 4], max_frames=40, shuffle=False))
        [[1, 3], [2, 0, 4]]
    """

    # There are no attributes `batch_size` and `drop_last`: trainers would take this for torch's BatchSampler.

    _position_plan: "_Plan | None" = None  # The plan whose batches the position counts, once there is a position.

    def __init__(
        self,
        lengths: Iterable[int],
        *,
        max_frames: int | None = None,
        batch_size: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
        drop_last: bool = False,
    ) -> None:
        sizes = self._lengths = as_integers("lengths", lengths)
        if max_frames is None and batch_size is None:
            raise ValueError("LengthBucketSampler needs max_frames, batch_size or both")
        self._max_frames = None if max_frames is None else as_int("max_frames", max_frames, 1)
        self._batch_size = None if batch_size is None else as_int("batch_size", batch_size, 1)
        if sizes.min(initial=0) < 0:
            raise ValueError(f"lengths cannot be negative, but item {sizes.argmin()} has length {sizes.min()}")
        if max_frames is not None and sizes.max(initial=0) > max_frames:
            raise ValueError(f"item {sizes.argmax()} has length {sizes.max()}, which exceeds max_frames={max_frames}")
        self._shuffle, self._seed, self._drop_last = bool(shuffle), as_int("seed", seed, 0), bool(drop_last)
        self._given_rank, self._given_world_size = rank, world_size
        self._plan: _Plan | None = None
        self._epoch = 0
        self._epoch_is_chosen = False  # By the user, since the last iteration began.
        self._resume_at = 0  # Where the next iteration starts, in a chosen epoch.
        self._restored: _Progress | None = None  # Where it starts instead, if a StatefulDataLoader said so.
        self._progress = _Progress(0, 0)
        if world_size is not None or _is_distributed() or "MASTER_ADDR" not in os.environ:
            self._current_plan()  # No process group is on its way, so errors can come now.

    def _current_plan(self) -> "_Plan":
        """Plan on first use, and again if the process group came later, as it does inside Lightning's `fit`."""
        if self._plan is None or (self._plan.provisional and _is_distributed()):
            self._position_plan = self._position_plan or self._plan
            self._plan = self._make_plan(*_placement(self._given_rank, self._given_world_size))
        return self._plan

    def _plan_for(self, consumer: Consumer) -> "_Plan":
        """Follow a trainer's placement, in which the ranks of one model-parallel group count as one."""
        if self._given_world_size is not None or consumer.placement is None:
            return self._current_plan()
        for plan in (self._position_plan, self._plan):
            if plan is not None and (plan.rank, plan.world_size) == consumer.placement:
                return plan
        return self._make_plan(*consumer.placement)

    def _make_plan(self, rank: int, world_size: int) -> "_Plan":
        make = make_unsplit_buckets if self._drop_last else make_buckets
        buckets = make(self._lengths, self._max_frames, self._batch_size, world_size)
        settings = {
            "shuffle": self._shuffle,
            "seed": self._seed,
            "world_size": world_size,
            "max_frames": self._max_frames,
            "batch_size": self._batch_size,
            "drop_last": self._drop_last,
            "lengths": zlib.crc32(self._lengths.astype("<i8").data),
            "batches": zlib.crc32(buckets.edges.astype("<i8").data),
        }
        return _Plan(rank, world_size, buckets, settings, self._given_world_size is None and not _is_distributed())

    @property
    def epoch(self) -> int:
        return self._epoch

    @property
    def sampler(self) -> Self:
        """This sampler. Lightning and accelerate look for `set_epoch` here."""
        return self

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch's order. A position loaded for this same epoch is kept."""
        if not called_by_epoch_counter():
            self._choose_epoch(as_int("epoch", epoch, 0))

    def _choose_epoch(self, epoch: int) -> None:
        if epoch != self._epoch:
            self._resume_at = 0
        self._epoch, self._epoch_is_chosen = epoch, True
        if epoch != self._progress.epoch or not self._progress.consumer.read_ahead():
            self._progress = _Progress(epoch, self._resume_at)

    def __len__(self) -> int:
        """Return this rank's number of batches in a whole epoch."""
        consumer = find_consumer()
        plan = self._plan_for(consumer)
        return plan.steps * (plan.world_size if consumer.shares else 1)

    def __iter__(self) -> Iterator[list[int]]:
        consumer = find_consumer()
        if self._given_world_size is None and not consumer.shares and (wrapper := find_wrapper()):
            plan = self._plan_for(consumer)
            if plan.world_size > 1:
                raise ValueError(
                    f"LengthBucketSampler cannot know whether {wrapper} shares its batches between the ranks again, "
                    "which would lose items. If it does, pass rank=0, world_size=1. If not, pass "
                    f"rank={plan.rank}, world_size={plan.world_size}."
                )
        if consumer.epoch is not None:
            self._choose_epoch(consumer.epoch)
        if consumer.position:
            self._position_plan = self._plan_for(consumer)
            self._resume_at = consumer.position % max(self._position_plan.steps, 1)  # A shorter loader is cycled.
        # A StatefulDataLoader whose epoch was over throws away the iterator that it restored, and the position with it.
        restored, self._restored = self._restored, None
        return self._batches(restored, self._following())

    def _following(self) -> tuple[int, int]:
        """Return the epoch and position that follow the last iteration. One that only peeked at a batch is repeated."""
        last, plan = self._progress, self._position_plan or self._plan
        is_over = last.delivered() > last.start + 1 or (plan is not None and last.delivered() == plan.steps)
        return (last.epoch + 1, 0) if is_over else (last.epoch, last.start)

    def _batches(self, restored: "_Progress | None", following: tuple[int, int]) -> Iterator[list[int]]:
        # A generator, so nothing happens before the first batch: DataLoader makes iterators that it never uses.
        consumer = find_consumer()
        plan = self._plan_for(consumer)
        previous = self._position_plan or plan
        if consumer.hides_set_epoch and not self._epoch_is_chosen:
            self._choose_epoch(consumer.iteration)
        epoch, start = (self._epoch, self._resume_at) if self._epoch_is_chosen else following
        if restored is not None and (restored.start < previous.steps or restored.epoch >= self._epoch):
            epoch, start = restored.epoch, restored.start
        start = plan.position_for(start, previous)
        self._epoch, self._epoch_is_chosen, self._resume_at, self._position_plan = epoch, False, 0, plan

        items, batches = plan.buckets.deal(plan.world_size, [self._seed, epoch] if self._shuffle else None)
        batches = batches[start * plan.world_size :]
        if not consumer.shares:  # accelerate takes every rank's batches, and picks from them as this does.
            batches = batches[plan.rank :: plan.world_size]
        progress = self._progress = _Progress(epoch, start, consumer, plan.world_size if consumer.shares else 1)
        edges = plan.buckets.edges
        for first, stop in zip(edges[batches].tolist(), edges[batches + 1].tolist(), strict=True):
            progress.drawn += 1
            yield items[first:stop].tolist()

    def state_dict(self, consumed: int | None = None) -> dict[str, Any]:
        """Return the epoch and the position in it. Any rank can load the result.

        Batches that a DataLoader's workers or accelerate have fetched ahead do not count as done. If something else
        reads ahead, pass `consumed`: the number of batches you have used since the current iteration began.
        """
        plan, progress = self._position_plan or self._current_plan(), self._progress
        if consumed is not None:
            shares = max(progress.consumer.shares, 1)
            if as_int("consumed", consumed, 0) > (given := -(-progress.drawn // shares)):
                raise ValueError(f"consumed={consumed}, but this iteration has given only {given} batches")
            position = progress.after(int(consumed) * shares)
        elif called_by_stateful_loader():  # It takes a state with each batch that it draws, and keeps the right one.
            position = progress.after(progress.drawn)
        else:
            position = progress.delivered()
            if not progress.consumer.keeps_order() and progress.start < position < plan.steps:
                raise RuntimeError("a DataLoader with in_order=False has no position in mid-epoch to resume from")
        return {"version": _STATE_VERSION, "epoch": progress.epoch, "position": position, **plan.settings}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Make the next iteration yield the rest of the saved epoch.

        A state from the start or the end of an epoch may come from another world size.
        """
        if state_dict.get("version") != _STATE_VERSION:
            raise ValueError(f"state_dict has version {state_dict.get('version')}; this sampler reads {_STATE_VERSION}")
        state = {"drop_last": False, **state_dict}
        saved = plan = self._current_plan()
        if state["world_size"] != plan.world_size:
            saved = self._make_plan(0, as_int("world_size", state["world_size"], 1))
        for name, value in saved.settings.items():
            if state[name] != value:
                raise _misfit(name, "" if name in ("lengths", "batches") else f" ({state[name]}, now {value})")
        epoch, position = as_int("epoch", state["epoch"], 0), as_int("position", state["position"], 0)
        if position > saved.steps:
            raise ValueError(f"state_dict has position {position}, but an epoch has {saved.steps} batches")
        if self._given_world_size is not None or plan.world_size % saved.world_size:
            plan.position_for(position, saved)  # Raises now. Otherwise a trainer may yet group the ranks to fit.
        self._progress, self._position_plan = _Progress(epoch, position), saved
        if called_by_stateful_loader():  # It loads only when its loop begins, so after the user's set_epoch.
            self._epoch_is_chosen &= self._epoch >= epoch
            self._epoch, self._resume_at, self._restored = max(self._epoch, epoch), 0, self._progress
        else:
            self._epoch, self._epoch_is_chosen, self._resume_at, self._restored = epoch, True, position, None


@dataclass
class _Plan:
    """The batches for one placement among ranks."""

    rank: int
    world_size: int
    buckets: Buckets
    settings: dict[str, Any]  # All that decides an epoch's batches.
    provisional: bool  # Whether a process group that comes later overrules it.

    @property
    def steps(self) -> int:
        return self.buckets.steps(self.world_size)

    def position_for(self, position: int, other: "_Plan") -> int:
        """Return the position that leaves the same items as `position` does in `other`."""
        if position == 0 or other.world_size == self.world_size:
            return position
        if position < other.steps:
            raise _misfit("world_size", f" ({other.world_size}, now {self.world_size}) in mid-epoch")
        return self.steps


@dataclass
class _Progress:
    """How far one iteration has got. A position counts the batches of one rank."""

    epoch: int
    start: int
    consumer: Consumer = field(default_factory=Consumer)
    batches_per_position: int = 1
    drawn: int = 0

    def after(self, batches: int) -> int:
        return self.start + max(0, min(batches, self.drawn)) // self.batches_per_position

    def delivered(self) -> int:
        return self.after(self.drawn - self.consumer.read_ahead())

    def __reduce__(self) -> tuple[Any, ...]:
        return _Progress, (self.epoch, self.start, Consumer(), 1, self.delivered() - self.start)


def _misfit(name: str, detail: str) -> ValueError:
    return ValueError(
        f"state_dict was saved with other {name}{detail}, so items would be repeated or skipped; "
        "start a fresh epoch with set_epoch instead"
    )


def _is_distributed() -> bool:
    return dist.is_available() and dist.is_initialized()


def _placement(rank: int | None, world_size: int | None) -> tuple[int, int]:
    distributed = _is_distributed()
    if world_size is None:
        if not distributed and os.environ.get("WORLD_SIZE", "1") not in ("", "1"):
            raise ValueError(
                f"WORLD_SIZE is {os.environ['WORLD_SIZE']}, but torch.distributed is not initialised, so every rank "
                "would get every item; call init_process_group first, or pass rank and world_size"
            )
        world_size = dist.get_world_size() if distributed else 1
    world_size = as_int("world_size", world_size, 1)
    if rank is None:
        if world_size > 1 and not distributed:
            raise ValueError(f"world_size={world_size} needs a rank, since torch.distributed is not initialised")
        rank = dist.get_rank() if world_size > 1 else 0
    if as_int("rank", rank, 0) >= world_size:
        raise ValueError(f"rank must be below world_size={world_size}, got {rank}")
    return int(rank), world_size
