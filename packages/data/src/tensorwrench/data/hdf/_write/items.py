"""Draw encoded items from a dataset, a mapping or an iterable: each once, in order, maybe through workers."""

import multiprocessing
import pickle
import random
import time
from collections.abc import Callable, Generator, Iterable, Mapping, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset

from ....core._optional import is_instance
from ...dataloader import get_auto_num_cpus
from .fields import Encoded, encode

Item = tuple[str, dict[str, Encoded]]  # "dict" or "tuple", and the values by key.

_TRIAL_SECONDS = 1.0
_SLOW_ITEM_SECONDS = 2e-3
_MAX_AUTO_WORKERS = 8


@dataclass
class _Rows:
    """A mapping of columns, seen as a sequence of dicts."""

    columns: Mapping[Any, Any]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def __getitem__(self, index: int) -> dict[Any, Any]:
        return {key: column[index] for key, column in self.columns.items()}


def as_source(dataset: Any) -> Any:
    """Return `dataset` as something that gives items, by position or by iteration."""
    if is_instance(dataset, "pandas", "DataFrame"):
        if not dataset.columns.is_unique:
            raise ValueError(f"dataset has repeated column names: {list(dataset.columns)}")
        dataset = {key: dataset[key] for key in dataset.columns}
    if isinstance(dataset, Mapping):
        if all(isinstance(key, int) for key in dataset) or all(isinstance(v, Mapping) for v in dataset.values()):
            return list(dataset.values())
        columns = {key: v.to_numpy() if is_instance(v, "pandas", "Series") else v for key, v in dataset.items()}
        sizes = {
            k: len(v) if isinstance(v, Sized) and not isinstance(v, str | bytes) else None for k, v in columns.items()
        }
        if None in sizes.values() or len(set(sizes.values())) > 1:
            raise ValueError(f"dataset is a mapping, so its values must be columns of one length; got lengths {sizes}")
        return _Rows(columns)
    if is_instance(dataset, "pandas", "Series"):
        return list(dataset)
    if isinstance(dataset, str | bytes) or not (isinstance(dataset, Iterable) or _is_indexable(dataset)):
        raise TypeError(f"dataset must be a sized dataset, a mapping or an iterable, got {type(dataset).__name__}")
    return dataset


def _is_indexable(source: Any) -> bool:
    return isinstance(source, Sized) and hasattr(source, "__getitem__") and not isinstance(source, IterableDataset)


def known_length(source: Any) -> int | None:
    try:
        return len(source)
    except TypeError:
        return None


@dataclass
class Encoder:
    source: Any
    transform: Callable[[Any], Any] | None

    def __call__(self, item: Any, index: int) -> Item:
        if self.transform is not None:
            item = self.transform(item)
        if isinstance(item, tuple):
            return "tuple", {str(key): encode(value, index, (str(key),)) for key, value in enumerate(item)}
        if not isinstance(item, Mapping):
            raise ValueError(f"item {index} is of type {type(item).__name__}; each item must be a dict or a tuple")
        for key in item:
            if not isinstance(key, str):
                raise ValueError(f"item {index}, key {key!r}: the keys of an item must be text")
        return "dict", {key: encode(value, index, (key,)) for key, value in item.items()}

    def __getitem__(self, index: int) -> bytes:
        """Encode an item in a worker. Pickling at once keeps it safe from a dataset that reuses its buffers."""
        return pickle.dumps(self(self.source[index], index), pickle.HIGHEST_PROTOCOL)


def draw(encoder: Encoder, batch_size: int, num_workers: int | str) -> Generator[Item, None, None]:
    source = encoder.source
    if not _is_indexable(source) or known_length(source) is None:
        yield from (encoder(item, index) for index, item in enumerate(source))
        return
    done, length = 0, len(source)
    if isinstance(num_workers, str):
        state, spent = _random_state(), 0.0
        while done < length and (spent < _TRIAL_SECONDS or done < 2):
            start = time.perf_counter()
            item = encoder(source[done], done)
            spent, done = spent + (time.perf_counter() - start if done else 0.0), done + 1
            yield item
        slow = spent > done * _SLOW_ITEM_SECONDS and length > 4 * done
        num_workers = _spare_cpus() if slow and state == _random_state() else 0
    if num_workers == 0:
        yield from (encoder(source[index], index) for index in range(done, length))
        return
    dataset: Any = encoder
    loader = DataLoader(dataset, batch_size, sampler=range(done, length), num_workers=num_workers, collate_fn=list)
    for batch in loader:
        yield from map(pickle.loads, batch)


def _random_state() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()))


def _spare_cpus() -> int:
    """Return how many workers can start without asking anything of the dataset or the calling script."""
    method = multiprocessing.get_start_method(allow_none=True) or multiprocessing.get_all_start_methods()[0]
    if method != "fork" or torch.cuda.is_initialized() or multiprocessing.current_process().daemon:
        return 0
    cpus = min(get_auto_num_cpus(), _MAX_AUTO_WORKERS)
    return cpus if cpus > 1 else 0
