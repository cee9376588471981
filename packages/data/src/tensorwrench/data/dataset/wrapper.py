"""Datasets that wrap another."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from typing import Any, Generic, Protocol, TypeVar, runtime_checkable

import torch.utils.data
from torch.utils.data import Dataset, IterableDataset

from .._checks import as_integers
from .._indexing import as_position, as_positions, is_single

T = TypeVar("T")
U = TypeVar("U")
T_co = TypeVar("T_co", covariant=True)


@runtime_checkable
class SizedDatasetLike(Protocol[T_co]):
    """Anything with a length that can be indexed."""

    def __getitem__(self, idx: Any, /) -> T_co: ...

    def __len__(self) -> int: ...


class EmptyDataset(Dataset[Any]):
    """A placeholder with no items."""

    def __getitem__(self, idx: Any) -> Any:
        raise IndexError(f"index {idx!r} is out of range for an empty dataset")

    def __len__(self) -> int:
        return 0


class _Wrapping(Dataset[T_co]):
    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset

    def __len__(self) -> int:
        return len(self.dataset)

    def unwrap(self, recursive: bool = True) -> Any:
        """Return the wrapped dataset; if `recursive`, the one inside all wrappers and subsets."""
        dataset = self.dataset
        while recursive and isinstance(dataset, _Wrapping | torch.utils.data.Subset):
            dataset = dataset.dataset
        return dataset

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.dataset!r})"


class Wrapper(_Wrapping[T_co]):
    """A base class that passes length and items through from `dataset`."""

    def __getitem__(self, idx: Any) -> T_co:
        return self.dataset[idx]

    def __iter__(self) -> Iterator[T_co]:
        # Python's fallback would take an IndexError from inside a transform for the end of the data.
        return (self[index] for index in range(len(self)))


class IterableWrapper(_Wrapping[T_co], IterableDataset[T_co]):
    """A base class that passes iteration through from `dataset`."""

    def __iter__(self) -> Iterator[T_co]:
        return self._get_dataset_iter()

    def _get_dataset_iter(self) -> Iterator[Any]:
        dataset = self.dataset
        if not isinstance(dataset, Iterable) and isinstance(dataset, SizedDatasetLike):
            return (dataset[index] for index in range(len(dataset)))  # It may never raise IndexError.
        return iter(dataset)


class _Transforming(_Wrapping[U], Generic[T, U]):
    def __init__(
        self, dataset: Any, transform: Callable[[T], U] | None, condition: Callable[[T, int], bool] | None = None
    ) -> None:
        super().__init__(dataset)
        self._transform, self._condition = transform, condition

    @property
    def transform(self) -> Callable[[T], U] | None:
        return self._transform

    @property
    def condition(self) -> Callable[[T, int], bool] | None:
        return self._condition

    def _apply(self, item: Any, index: int) -> U:
        if self._transform is not None and (self._condition is None or self._condition(item, index)):
            return self._transform(item)
        return item


class TransformWrapper(_Transforming[T, U], Wrapper[U]):
    """Apply `transform` to each item, or only where `condition(item, index)` holds.

    Example:
        >>> list(TransformWrapper([1, 2, 3], str, lambda item, index: index > 0))
        [1, '2', '3']
    """

    def __getitem__(self, idx: Any) -> Any:
        if not is_single(idx):
            return [self[position] for position in as_positions(idx, len(self)).tolist()]
        position = as_position(idx, len(self))
        return self._apply(self.dataset[position], position)


class IterableTransformWrapper(_Transforming[T, U], IterableWrapper[U]):
    """Apply `transform` to each item of an iterable, or only where `condition(item, index)` holds."""

    def __iter__(self) -> Iterator[U]:
        return (self._apply(item, index) for index, item in enumerate(self._get_dataset_iter()))


class Subset(torch.utils.data.Subset[T_co], Wrapper[T_co]):
    """The items of `dataset` at `indices`. It is torch's Subset, with `unwrap`, slices and masks.

    Example:
        >>> Subset("abcd", [3, 0, 1])[:2]
        ['d', 'a']
    """

    def __init__(self, dataset: Any, indices: Iterable[int]) -> None:
        positions = as_integers("indices", indices)
        if isinstance(dataset, Sized) and not isinstance(dataset, Mapping):
            positions = as_positions(positions, len(dataset))
        super().__init__(dataset, positions.tolist())

    def __getitem__(self, idx: Any) -> Any:
        if is_single(idx):
            return self.dataset[self.indices[int(idx)]]
        return self.__getitems__(as_positions(idx, len(self)).tolist())

    def __getitems__(self, indices: list[int]) -> list[T_co]:
        return [self[index] for index in indices]


class IterableSubset(IterableWrapper[T_co]):
    """The items of an iterable at `indices`, which must not decrease.

    Example:
        >>> list(IterableSubset(iter("abcd"), [0, 3]))
        ['a', 'd']
    """

    def __init__(self, dataset: Any, indices: Iterable[int]) -> None:
        super().__init__(dataset)
        self._indices: list[int] = as_integers("indices", indices).tolist()
        for before, index in itertools.pairwise([0, *self._indices]):
            if index < before:
                raise ValueError(f"indices must be non-negative and sorted, but {index} comes after {before}")

    def __iter__(self) -> Iterator[T_co]:
        items, position, item = self._get_dataset_iter(), 0, []
        for index in self._indices:
            if index >= position:
                item, position = list(itertools.islice(items, index - position, index - position + 1)), index + 1
            if not item:
                raise IndexError(f"index {index} is out of range: the dataset ended before it")
            yield item[0]

    def __len__(self) -> int:
        return len(self._indices)
