"""Merge a list of dict items into one batch."""

import contextlib
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, get_args

import numpy as np
import torch

from ..core._checks import check_choice
from ..nn.functional.padding import pad_and_stack_rec

KeyMode = Literal["same", "intersect", "union"]
Patterns = str | re.Pattern[str] | Iterable[str | re.Pattern[str]] | None


class CollateDict:
    """Turn a list of dicts into a dict of lists, without padding.

    Args:
        key_mode: `"same"` needs the same keys in all items, `"intersect"` keeps the keys that all have, and
            `"union"` fills in None.
        return_lengths: keys whose lengths to add as an int64 tensor under `"<key>_lengths"`. True means every key
            that holds sequences of numbers.
        length_dim: the axis of an item that is measured, for all keys or by key. By default it is the last, and
            items that differ only along another are an error.

    Example:
        >>> CollateDict(return_lengths=True)([{"x": [1, 2], "id": "a"}, {"x": [3], "id": "b"}])
        {'x': [[1, 2], [3]], 'id': ['a', 'b'], 'x_lengths': tensor([2, 1])}
    """

    def __init__(
        self,
        key_mode: KeyMode = "same",
        *,
        return_lengths: bool | str | Iterable[str] = False,
        length_dim: int | Mapping[str, int] | None = None,
    ) -> None:
        check_choice("key_mode", key_mode, get_args(KeyMode))
        self.key_mode = key_mode
        self.return_lengths = return_lengths if isinstance(return_lengths, bool) else _as_list(return_lengths)
        self.length_dim = length_dim

    def __call__(self, batch_lst: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        columns = self._columns(batch_lst)
        return columns | self._lengths(columns, columns)

    def _keeps(self, key: str) -> bool:
        return True

    def _columns(self, batch: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
        if isinstance(batch, Mapping):
            raise TypeError("a collate takes a list of dict items, got one dict")
        batch = list(batch)
        for position, item in enumerate(batch):
            if not isinstance(item, Mapping):
                raise TypeError(f"item {position} of the batch is of type {type(item).__name__}; it must be a dict")
        columns = {}
        for key in filter(self._keeps, dict.fromkeys(key for item in batch for key in item)):
            lacking = [position for position, item in enumerate(batch) if key not in item]
            if lacking and self.key_mode == "same":
                raise ValueError(
                    f"item {lacking[0]} of the batch lacks key {key!r}; key_mode='union' or 'intersect' allows it"
                )
            if not lacking or self.key_mode == "union":
                columns[key] = [item.get(key) for item in batch]
        return columns

    def _lengths(self, columns: Mapping[str, list[Any]], candidates: Iterable[str]) -> dict[str, torch.Tensor]:
        if self.return_lengths is False or not columns:
            return {}
        lengths = {}
        for key in candidates if self.return_lengths is True else self.return_lengths:
            if key not in columns:
                raise ValueError(f"return_lengths names {key!r}, but the batch has the keys {list(columns)}")
            shapes = [_extent(value) for value in columns[key]]
            numeric = (value is None or _is_numeric(value) for value in columns[key])
            if self.return_lengths is True and not (all(shapes) and all(numeric)):
                continue
            if f"{key}_lengths" in columns:
                raise ValueError(f"the items already have a key '{key}_lengths', which return_lengths would overwrite")
            dim = self.length_dim.get(key) if isinstance(self.length_dim, Mapping) else self.length_dim
            lengths[f"{key}_lengths"] = _measure(key, shapes, dim)
        return lengths


class AdvancedCollateDict(CollateDict):
    """Turn a list of dicts into a dict of tensors, padding the keys in `pad_values`.

    Values may be tensors, arrays, numbers or nested lists. Other keys are stacked where they hold numbers of one
    shape, and stay lists otherwise.

    Args:
        pad_values: the padding value of each key to pad. A key that no item has is an error.
        include_keys: names or regular expressions of the keys to keep; all by default.
        exclude_keys: names or regular expressions of the keys to drop.
        key_mode: as in `CollateDict`. In a padded key, None stands for an empty item.
        return_lengths: keys whose lengths before padding to add as an int64 tensor under `"<key>_lengths"`. True
            means every padded key.
        length_dim: the axis of an item that is measured, for all keys or by key. By default it is the last, and
            items that differ only along another are an error.

    Example:
        >>> collate = AdvancedCollateDict({"x": -1}, return_lengths=True)
        >>> collate([{"x": np.array([1, 2]), "y": 0}, {"x": np.array([3]), "y": 1}])
        {'x': tensor([[ 1,  2], [ 3, -1]]), 'y': tensor([0, 1]), 'x_lengths': tensor([2, 1])}
    """

    def __init__(
        self,
        pad_values: Mapping[str, Any] | None = None,
        include_keys: Patterns = None,
        exclude_keys: Patterns = None,
        key_mode: KeyMode = "same",
        *,
        return_lengths: bool | str | Iterable[str] = False,
        length_dim: int | Mapping[str, int] | None = None,
    ) -> None:
        super().__init__(key_mode, return_lengths=return_lengths, length_dim=length_dim)
        if not isinstance(pad_values, Mapping | None):
            raise TypeError(f"pad_values must map keys to padding values, as in {{'audio': 0.0}}, got {pad_values!r}")
        self.pad_values = dict(pad_values or {})
        self.include_keys = None if include_keys is None else _as_list(include_keys)
        self.exclude_keys = None if exclude_keys is None else _as_list(exclude_keys)

    def _keeps(self, key: str) -> bool:
        included = self.include_keys is None or _matches(key, self.include_keys)
        return included and not _matches(key, self.exclude_keys or ())

    def __call__(self, batch_lst: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        columns = self._columns(batch_lst)
        for key in self.pad_values.keys() - columns.keys():
            if batch_lst and not any(key in item for item in batch_lst):
                raise ValueError(f"pad_values names {key!r}, which no item has; the keys are {list(batch_lst[0])}")
        batch = {key: self._merge(key, values) for key, values in columns.items()}
        return batch | self._lengths(columns, [key for key in self.pad_values if key in columns])

    def _merge(self, key: str, values: list[Any]) -> Any:
        if key in self.pad_values:
            try:
                return pad_and_stack_rec([[] if _is_void(value) else value for value in values], self.pad_values[key])
            except (TypeError, ValueError) as error:
                kind = TypeError if isinstance(error, TypeError) else ValueError
                raise kind(f"cannot pad key {key!r}: {error}") from error
        if all(map(_is_numeric, values)) and _is_regular(values):
            with contextlib.suppress(OverflowError, TypeError, ValueError):  # Such as identifiers beyond int64.
                return pad_and_stack_rec(values)
        return values


def _as_list(keys: Any) -> list[Any]:
    return [keys] if isinstance(keys, str | re.Pattern) else list(keys)


def _matches(key: str, patterns: Iterable[str | re.Pattern[str]]) -> bool:
    """A plain name matches only itself, and an expression the start of a key."""
    for pattern in patterns:
        plain = isinstance(pattern, str) and not set(pattern) & set("^$*+?{[(|\\")
        with contextlib.suppress(re.error):  # A name need not be a valid expression.
            if key == pattern or (not plain and isinstance(key, str) and re.match(pattern, key)):
                return True
    return False


def _is_void(value: Any) -> bool:
    """Tell whether `value` is None, or comes from an HDF5 column whose lists are all empty."""
    return value is None or (isinstance(value, np.ndarray) and value.dtype.kind == "V" and not value.size)


def _is_numeric(value: Any) -> bool:
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "biufc"
    if isinstance(value, list | tuple):
        return set(map(type, value)) <= {int, float} or all(map(_is_numeric, value))
    return isinstance(value, torch.Tensor | int | float | complex)


def _extent(value: Any) -> tuple[int, ...]:
    """Return the largest size of `value` on each axis."""
    if isinstance(value, torch.Tensor | np.ndarray):
        return tuple(value.shape)
    if not isinstance(value, list | tuple):
        return (0,) if value is None else ()
    if set(map(type, value)) <= {int, float, str}:
        return (len(value),)
    return (len(value), *map(max, itertools.zip_longest(*map(_extent, value), fillvalue=0)))


def _is_regular(value: Any) -> bool:
    if not isinstance(value, list | tuple) or set(map(type, value)) <= {int, float}:
        return True
    return len(set(map(_extent, value))) == 1 and all(map(_is_regular, value))


def _measure(key: str, shapes: list[tuple[int, ...]], chosen: int | None) -> torch.Tensor:
    rank, dim = max(map(len, shapes)), -1 if chosen is None else chosen
    full = [shape for shape in shapes if len(shape) == rank and any(shape)]
    if not -rank <= dim < rank or any(len(shape) != rank and shape != (0,) for shape in shapes):
        raise ValueError(
            f"key {key!r} has no length along length_dim={dim}: its items have shapes {sorted(set(shapes))}"
        )
    varying = [axis for axis, sizes in enumerate(zip(*full, strict=True)) if len(set(sizes)) > 1]
    if chosen is None and varying and rank - 1 not in varying:
        raise ValueError(
            f"items of key {key!r} differ along axis {varying[0]}, not along the last; "
            f"pass length_dim={{{key!r}: {varying[0]}}}"
        )
    return torch.tensor([shape[dim] if len(shape) == rank else 0 for shape in shapes], dtype=torch.int64)
