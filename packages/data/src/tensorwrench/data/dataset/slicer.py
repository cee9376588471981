"""Datasets that take slices, lists of indices and masks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np
import torch
from torch.utils.data import Dataset

from .._checks import as_array
from .._indexing import as_position, as_positions, is_single
from .wrapper import SizedDatasetLike, Wrapper

T = TypeVar("T")
MultiIndexer = Iterable[bool] | Iterable[int] | slice | torch.Tensor | np.ndarray | None


class DatasetSlicer(Dataset[T], ABC):
    """A dataset for which `__len__` and `get_item` are enough to take slices, indices, masks and None (all items).

    Several items come as a list. In `dataset[index, a, b]`, `a` and `b` are passed on to `get_item`.

    Example:
        >>> class Squares(DatasetSlicer):
        ...     def __len__(self):
        ...         return 5
        ...     def get_item(self, idx):
        ...         return idx**2
        >>> Squares()[1:3], Squares()[[-1, 0]]
        ([1, 4], [16, 0])
    """

    def __init__(
        self,
        *,
        add_slice_support: bool = True,
        add_indices_support: bool = True,
        add_mask_support: bool = True,
        add_none_support: bool = True,
    ) -> None:
        self._add_slice_support = add_slice_support
        self._add_indices_support = add_indices_support
        self._add_mask_support = add_mask_support
        self._add_none_support = add_none_support

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def get_item(self, idx: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Return one item. It also gets, unchanged, each kind of index whose support is turned off."""

    def __getitem__(self, index: Any) -> Any:
        index, *args = index if isinstance(index, tuple) and len(index) > 1 else (index,)
        if is_single(index):
            return self.get_item(as_position(index, len(self)), *args)
        get: Callable[..., Any]
        if index is None:
            supported, get = self._add_none_support, self.get_items_none
        elif isinstance(index, slice):
            supported, get = self._add_slice_support, self.get_items_slice
        elif isinstance(index, Iterable) and not isinstance(index, str | bytes):
            index = list(index) if isinstance(index, Iterator) else index
            if as_array(index).dtype == bool:
                supported, get = self._add_mask_support, self.get_items_mask
            else:
                supported, get = self._add_indices_support, self.get_items_indices
        else:
            raise TypeError(f"index must be an integer, a slice, None, integers or a mask, got {index!r:.80}")
        return get(index, *args) if supported else self.get_item(index, *args)

    def __iter__(self) -> Iterator[T]:
        # Python's fallback would take an IndexError from inside a transform for the end of the data.
        return (self[index] for index in range(len(self)))

    def _get_many(self, positions: np.ndarray, *args: Any) -> Any:
        return [self.get_item(position, *args) for position in positions.tolist()]

    def get_items_indices(self, indices: Iterable[int], *args: Any) -> Any:
        """Return the items at `indices`, which may repeat or be negative."""
        return self._get_many(as_positions(indices, len(self)), *args)

    def get_items_mask(self, mask: Iterable[bool], *args: Any) -> Any:
        """Return the items where `mask` is true."""
        return self.get_items_indices(as_positions(as_array(mask).astype(bool), len(self)).tolist(), *args)

    def get_items_slice(self, slice_: slice, *args: Any) -> Any:
        """Return the items in a slice."""
        return self.get_items_indices(range(len(self))[slice_], *args)

    def get_items_none(self, none: None, *args: Any) -> Any:
        """Return all items."""
        return self.get_items_slice(slice(None), *args)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(length={len(self)})"


class DatasetSlicerWrapper(DatasetSlicer[T], Wrapper[T]):
    """Give any sized dataset the indexing of `DatasetSlicer`.

    Example:
        >>> DatasetSlicerWrapper("abc")[[True, False, True]]
        ['a', 'c']
    """

    def __init__(
        self,
        dataset: SizedDatasetLike[T],
        *,
        add_slice_support: bool = True,
        add_indices_support: bool = True,
        add_mask_support: bool = True,
        add_none_support: bool = True,
    ) -> None:
        DatasetSlicer.__init__(
            self,
            add_slice_support=add_slice_support,
            add_indices_support=add_indices_support,
            add_mask_support=add_mask_support,
            add_none_support=add_none_support,
        )
        Wrapper.__init__(self, dataset)

    def __len__(self) -> int:
        return len(self.dataset)

    def get_item(self, idx: Any, *args: Any) -> Any:
        return self.dataset[(idx, *args) if args else idx]
