"""Draw encoded items from a dataset, a mapping or an iterable: each once, in order, maybe through workers."""

import pickle
from collections.abc import Callable, Generator, Iterable, Mapping, Sized
from dataclasses import dataclass
from typing import Any

from torch.utils.data import DataLoader, IterableDataset

from ....core._optional import is_instance
from ..._pandas import cells_of, is_pandas_column
from .fields import Encoded, encode

Item = tuple[str, dict[str, Encoded]]  # "dict" or "tuple", and the values by key.


@dataclass
class _Rows:
    """A mapping of columns, seen as a sequence of dicts."""

    columns: Mapping[Any, Any]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def __getitem__(self, index: int) -> dict[Any, Any]:
        return {key: column[index] for key, column in self.columns.items()}


def as_source(dataset: Any, keep_nan: bool) -> Any:
    """Return `dataset` as something that gives items, by position or by iteration."""
    if is_instance(dataset, "pandas", "DataFrame"):
        if not dataset.columns.is_unique:
            raise ValueError(f"dataset has repeated column names: {list(dataset.columns)}")
        dataset = {key: dataset[key] for key in dataset.columns}
    if isinstance(dataset, Mapping):
        if all(isinstance(key, int) for key in dataset) or all(isinstance(v, Mapping) for v in dataset.values()):
            return list(dataset.values())
        columns = {key: cells_of(v, keep_nan) if is_pandas_column(v) else v for key, v in dataset.items()}
        sizes = {
            k: len(v) if isinstance(v, Sized) and not isinstance(v, str | bytes) else None for k, v in columns.items()
        }
        if None in sizes.values() or len(set(sizes.values())) > 1:
            raise ValueError(f"dataset is a mapping, so its values must be columns of one length; got lengths {sizes}")
        return _Rows(columns)
    if is_pandas_column(dataset):
        return cells_of(dataset, keep_nan)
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


def draw(encoder: Encoder, batch_size: int, num_workers: int) -> Generator[Item, None, None]:
    source = encoder.source
    if not _is_indexable(source) or known_length(source) is None:
        yield from (encoder(item, index) for index, item in enumerate(source))
        return
    if num_workers == 0:
        yield from (encoder(source[index], index) for index in range(len(source)))
        return
    dataset: Any = encoder
    for batch in DataLoader(dataset, batch_size, sampler=range(len(source)), num_workers=num_workers, collate_fn=list):
        yield from map(pickle.loads, batch)
