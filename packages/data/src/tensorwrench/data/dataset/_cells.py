"""The columns behind a TabularDataset. Each gives its cell in a row, and all of them pickle."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from ...core._optional import is_instance
from .._pandas import cells_of, is_pandas_column

Memo = dict[Any, Any]  # What was computed for the row being read, so that no row or function is evaluated twice.
Cells = Callable[[int, Memo], Any]


@dataclass(eq=False)
class Lookup:
    values: Any

    def __call__(self, row: int, memo: Memo) -> Any:
        return self.values[row]


@dataclass(eq=False)
class Pick:
    whole: Cells
    key: Any

    def __call__(self, row: int, memo: Memo) -> Any:
        if self.whole not in memo:
            memo[self.whole] = self.whole(row, memo)
        return memo[self.whole][self.key]


@dataclass(eq=False)
class Moved:
    """A column of another table, whose rows are at `positions`."""

    cells: Cells
    positions: Sequence[int]

    def __call__(self, row: int, memo: Memo) -> Any:
        position = self.positions[row]
        return self.cells(position, memo.setdefault(position, {}))


@dataclass(eq=False)
class Computed:
    function: Callable[..., Any]
    arguments: Sequence[Cells]
    provides: tuple[Hashable, ...] | None  # If the function returns a value for each of several columns.

    def __call__(self, row: int, memo: Memo) -> Any:
        if self not in memo:
            result = self.function(*(argument(row, memo) for argument in self.arguments))
            if self.provides is not None:
                several = isinstance(result, Iterable) and not isinstance(result, str | bytes | Mapping)
                result = tuple(result) if several else (result,)
                if len(result) != len(self.provides):
                    raise ValueError(f"the function for columns {self.provides} returned {len(result)} values")
            memo[self] = result
        return memo[self]


@dataclass(eq=False)
class _DictRows:
    rows: Any
    keys: frozenset[Hashable]

    def __call__(self, row: int, memo: Memo) -> Mapping[Any, Any]:
        item = self.rows[row]
        if not isinstance(item, Mapping):
            raise TypeError(f"row {row} of data must be a dict, got {type(item).__name__}")
        if item.keys() != self.keys:
            raise ValueError(
                f"row {row} of data differs from row 0 in the keys {sorted(map(str, self.keys ^ item.keys()))}"
            )
        return item


def _as_list(column: Any) -> Any:
    return cells_of(column, keep_nan=True, builtin=True) if is_pandas_column(column) else column


def columns_of(data: Any) -> tuple[dict[Any, Cells], int]:
    """Return the columns of `data`, and its number of rows."""
    if is_instance(data, "pandas", "DataFrame"):
        if not data.columns.is_unique:
            raise ValueError(f"data has repeated column names: {list(data.columns)}")
        return {name: Lookup(_as_list(data[name])) for name in data.columns}, len(data)
    if isinstance(data, torch.Tensor | np.ndarray):
        if data.ndim < 2:
            raise ValueError(f"data must have rows and columns, got shape {tuple(data.shape)}")
        return {column: Lookup(data[:, column]) for column in range(data.shape[1])}, len(data)
    if isinstance(data, Mapping):
        sizes = {
            k: len(v) if isinstance(v, Sized) and not isinstance(v, str | bytes) else None for k, v in data.items()
        }
        if None in sizes.values() or len(set(sizes.values())) > 1:
            raise ValueError(f"the columns of data must be sequences of one length, got lengths {sizes}")
        columns = {name: _as_list(v) for name, v in data.items()}
        return {name: Lookup(values) for name, values in columns.items()}, next(iter(sizes.values()), 0) or 0
    if isinstance(data, str | bytes) or not (isinstance(data, Sized) and hasattr(data, "__getitem__")):
        raise TypeError(
            f"data must be a dict of columns, dict rows, a DataFrame or an array, got {type(data).__name__}"
        )
    first = data[0] if len(data) else {}
    keys = list(first) if isinstance(first, Mapping) else []
    rows = _DictRows(data, frozenset(keys))
    for row in range(len(data) if isinstance(data, list | tuple) else min(1, len(data))):  # Others may be lazy.
        rows(row, {})
    return {key: Pick(rows, key) for key in keys}, len(data)


def as_matrix(rows: list[list[Any]], width: int) -> np.ndarray:
    """Return `rows` as an array. numpy alone would turn numbers beside text into text, and round large ints."""
    cells = [cell.numpy(force=True) if isinstance(cell, torch.Tensor) else cell for row in rows for cell in row]
    objects = np.fromiter(cells, object, len(cells)).reshape(len(rows), width)
    try:
        array = np.array(cells)
    except ValueError:
        return objects
    if array.dtype.kind in "US":
        changed = array.tolist() != [np.array(cell, object).tolist() for cell in cells]
    else:
        changed = any(isinstance(c, int | np.integer) and array[at].item() != int(c) for at, c in enumerate(cells))
    return objects if changed else array.reshape(len(rows), width, *array.shape[1:])


def read_row(cells: Iterable[Cells], row: int) -> list[Any]:
    memo: Memo = {}
    return [each(row, memo) for each in cells]


def read_columns(cells: Sequence[Cells], rows: Iterable[int]) -> list[list[Any]]:
    values = [read_row(cells, row) for row in rows]
    return [[row[column] for row in values] for column in range(len(cells))]
