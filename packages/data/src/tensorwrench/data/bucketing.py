"""Batches of items of similar length, shared evenly between ranks."""

import inspect
import os
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import torch.distributed as dist
from torch.utils.data import Sampler, dataloader

from ._buckets import make_buckets
from ._checks import as_integers, check_int

_STATE_VERSION = 1


class LengthBucketSampler(Sampler[list[int]]):
    """Yield batches of indices whose items have similar lengths. Pass it to DataLoader as `batch_sampler`.

    Each epoch covers every item exactly once across the ranks. All ranks get the same number of batches, in every
    epoch. Call `set_epoch` before each epoch, or the order repeats.

    Args:
        lengths: each item's length, as from `HDFDataset.lengths`.
        max_frames: the most that a batch's item count times its longest length may be.
        batch_size: the most items in a batch. At least one of the two limits is needed.
        shuffle: vary the batches and their order by seed and epoch. Otherwise the longest come first.
        seed: must be the same on all ranks.
        rank: this process's rank; by default torch.distributed's, or 0.
        world_size: the number of ranks; by default torch.distributed's, or 1.

    Example:
        >>> list(LengthBucketSampler([5, 20, 6, 19, 4], max_frames=40, shuffle=False))
        [[1, 3], [2, 0, 4]]
    """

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
    ) -> None:
        sizes = as_integers("lengths", lengths)
        if max_frames is None and batch_size is None:
            raise ValueError("LengthBucketSampler needs max_frames, batch_size or both")
        max_frames = None if max_frames is None else check_int("max_frames", max_frames, 1)
        batch_size = None if batch_size is None else check_int("batch_size", batch_size, 1)
        if sizes.min(initial=0) < 0:
            raise ValueError(f"lengths cannot be negative, but item {sizes.argmin()} has length {sizes.min()}")
        if max_frames is not None and sizes.max(initial=0) > max_frames:
            raise ValueError(f"item {sizes.argmax()} has length {sizes.max()}, which exceeds max_frames={max_frames}")
        self._rank, self._world_size = _placement(rank, world_size)
        self._shuffle, self._seed = bool(shuffle), check_int("seed", seed, 0)
        self._buckets = make_buckets(sizes, max_frames, batch_size, self._world_size)
        self._settings = {
            "shuffle": self._shuffle,
            "seed": self._seed,
            "world_size": self._world_size,
            "max_frames": max_frames,
            "batch_size": batch_size,
            "lengths": zlib.crc32(sizes.astype("<i8").data),
            "batches": zlib.crc32(self._buckets.edges.astype("<i8").data),
        }
        self._epoch = 0
        self._rewind(0)

    def _rewind(self, position: int) -> None:
        self._resume_at = position  # Where the next iteration starts.
        self._progress = _Progress(position)

    @property
    def epoch(self) -> int:
        return self._epoch

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch's order. A position loaded for this same epoch is kept."""
        epoch = check_int("epoch", epoch, 0)
        self._rewind(self._resume_at if epoch == self._epoch else 0)
        self._epoch = epoch

    def __len__(self) -> int:
        """Return this rank's number of batches in a whole epoch."""
        return (len(self._buckets.edges) - 1) // self._world_size

    def __iter__(self) -> Iterator[list[int]]:
        # A generator, so nothing happens before the first batch: DataLoader makes iterators that it never uses.
        progress = self._progress = _Progress(self._resume_at, _prefetching_loader())
        self._resume_at = 0
        classes, edges = self._buckets
        items, batches = np.arange(len(classes)), np.arange(len(edges) - 1)
        if self._shuffle:
            bits = np.random.PCG64([self._seed, self._epoch])  # Its raw stream is the same in every numpy version.
            items, batches = (_permutation(bits, len(each)) for each in (items, batches))
        items = items[np.argsort(classes[items], kind="stable")]
        mine = batches[self._rank :: self._world_size][progress.start :]
        for start, stop in zip(edges[mine].tolist(), edges[mine + 1].tolist(), strict=True):
            progress.yielded += 1
            yield items[start:stop].tolist()

    def state_dict(self, consumed: int | None = None) -> dict[str, Any]:
        """Return the epoch and the position in it. Any rank can load the result.

        Batches that a DataLoader's workers have fetched ahead do not count as done. If something else reads ahead,
        pass `consumed`: the number of batches you have used since the current iteration began.
        """
        progress = self._progress
        if consumed is not None and check_int("consumed", consumed, 0) > progress.yielded:
            raise ValueError(f"consumed={consumed}, but this iteration has given only {progress.yielded} batches")
        position = progress.position() if consumed is None else progress.start + consumed
        if not progress.in_order() and progress.start < position < len(self):
            raise RuntimeError("a DataLoader with in_order=False has no position in mid-epoch to resume from")
        return {"version": _STATE_VERSION, "epoch": self._epoch, "position": int(position), **self._settings}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Make the next iteration yield the rest of the saved epoch."""
        if state_dict.get("version") != _STATE_VERSION:
            raise ValueError(f"state_dict has version {state_dict.get('version')}; this sampler reads {_STATE_VERSION}")
        for name, value in self._settings.items():
            if state_dict[name] != value:
                detail = "" if name in ("lengths", "batches") else f" ({state_dict[name]}, now {value})"
                raise ValueError(
                    f"state_dict was saved with other {name}{detail}, so items would be repeated or skipped; "
                    "start a fresh epoch with set_epoch instead"
                )
        position = check_int("position", state_dict["position"], 0)
        if position > len(self):
            raise ValueError(f"state_dict has position {position}, but an epoch has {len(self)} batches")
        self._epoch = check_int("epoch", state_dict["epoch"], 0)
        self._rewind(position)


class _Progress:
    """How far one iteration has got."""

    def __init__(self, start: int, loader: Mapping[str, Any] | None = None, yielded: int = 0) -> None:
        self.start, self._loader, self.yielded = start, loader, yielded

    def position(self) -> int:
        return self.start + (self.yielded if self._loader is None else self._loader["_num_yielded"])

    def in_order(self) -> bool:
        return self._loader is None or self._loader.get("_in_order", True)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Progress, (self.start, None, self.position() - self.start)


def _prefetching_loader() -> Mapping[str, Any] | None:
    """Return the attributes of the multi-process DataLoader iterator that is calling, if one is.

    It draws batches well before it delivers them, and torch has no way to tell a sampler which were delivered.
    Holding its attributes rather than itself lets it stop its workers when the loop over it ends.
    """
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_code.co_name == "_next_index":
            caller = frame.f_locals.get("self")
            return vars(caller) if isinstance(caller, dataloader._MultiProcessingDataLoaderIter) else None
        frame = frame.f_back
    return None


def _permutation(bits: np.random.BitGenerator, count: int) -> np.ndarray:
    shift = np.uint64(count.bit_length())  # The index in the low bits breaks ties, whichever sort numpy picks.
    return np.argsort(bits.random_raw(count) << shift | np.arange(count, dtype=np.uint64))


def _placement(rank: int | None, world_size: int | None) -> tuple[int, int]:
    distributed = dist.is_available() and dist.is_initialized()
    if world_size is None:
        if not distributed and os.environ.get("WORLD_SIZE", "1") not in ("", "1"):
            raise ValueError(
                f"WORLD_SIZE is {os.environ['WORLD_SIZE']}, but torch.distributed is not initialised, so every rank "
                "would get every item; call init_process_group first, or pass rank and world_size"
            )
        world_size = dist.get_world_size() if distributed else 1
    world_size = check_int("world_size", world_size, 1)
    if rank is None:
        if world_size > 1 and not distributed:
            raise ValueError(f"world_size={world_size} needs a rank, since torch.distributed is not initialised")
        rank = dist.get_rank() if world_size > 1 else 0
    if check_int("rank", rank, 0) >= world_size:
        raise ValueError(f"rank must be below world_size={world_size}, got {rank}")
    return int(rank), world_size
