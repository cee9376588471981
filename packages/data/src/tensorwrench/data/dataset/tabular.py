"""One view of tables, whatever holds them."""

import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Generic, Self, TypeVar

import numpy as np
import torch
from torch.utils.data import Dataset

from ...core import ndarray_to_tensor
from ...core._lazy import import_sibling
from ...core._optional import require
from ...core.paths import PathLike
from .._indexing import as_position, as_positions, is_single
from ._cells import Cells, Computed, Moved, Pick, as_matrix, columns_of, read_columns, read_row

T_RowIndex = TypeVar("T_RowIndex")
T_ColIndex = TypeVar("T_ColIndex")


class TabularDataset(Dataset[Any], Generic[T_RowIndex, T_ColIndex]):
    """A table, indexed as `table[rows]`, `table["column"]` or `table[rows, columns]`.

    A row is a dict and several rows are a list. Several columns are a list with an entry for each. A table made from
    an array or a tensor, with no computed column, gives slices of it instead.

    Args:
        data: a dict of columns, a sequence of dict rows, a DataFrame, an array, a tensor or another table.
        row_mapper: the rows to show, as a mapping from new name to position in `data`. Rows are then indexed by name.
        col_mapper: the columns to show, as a mapping from new name to name in `data` or `fns_list`.
        fns_list: computed columns, as `(requires, provides, fn)`; see `add_dynamic_column`.

    Example:
        >>> table = TabularDataset({"text": ["yes", "no"], "label": [1, 0]})
        >>> table.add_dynamic_column(len, ("text",), "size")
        >>> table[1], table["size"]
        ({'text': 'no', 'label': 0, 'size': 2}, [3, 2])
    """

    def __init__(
        self,
        data: Any,
        row_mapper: Mapping[Any, Any] | None = None,
        col_mapper: Mapping[Any, Any] | None = None,
        fns_list: Iterable[tuple[Any, Any, Callable[..., Any]]] = (),
    ) -> None:
        self._array: Any = data if isinstance(data, torch.Tensor | np.ndarray) else None
        self._cells: dict[Any, Cells]  # Shown or not.
        self._shown: list[Any]
        self._rows: dict[Any, int] | None = None  # Positions by name, where rows have names.
        if isinstance(data, TabularDataset):
            self._cells, self._length, self._rows = {n: data._cells[n] for n in data._shown}, len(data), data._rows
            self._array = data._array
        else:
            self._cells, self._length = columns_of(data)
        self._shown = list(self._cells)
        for requires, provides, fn in fns_list:
            self.add_dynamic_column(fn, requires, provides)
        for name, mapper in (("row_mapper", row_mapper), ("col_mapper", col_mapper)):
            if not isinstance(mapper, Mapping | None):
                raise TypeError(f"{name} must map new names to old ones, got {type(mapper).__name__}")
        if row_mapper is not None:
            positions = [self._position(old) for old in row_mapper.values()]
            self._cells = {name: Moved(cells, positions) for name, cells in self._cells.items()}
            self._rows, self._length = {name: row for row, name in enumerate(row_mapper)}, len(positions)
            self._array = None if self._array is None else self._array[positions]
        if col_mapper is not None:
            renamed = {new: self._column(old) for new, old in col_mapper.items()}
            if self._array is not None:
                self._array = self._array[:, [self._shown.index(old) for old in col_mapper.values()]]
            self._cells, self._shown = renamed, list(renamed)

    @classmethod
    def from_csv(cls, fpath: PathLike, **kwds: Any) -> Self:
        """Read a table with `serialization.load_csv`. Cells stay text, unless `backend="pandas"`."""
        return cls(_serialization("from_csv").load_csv(fpath, **{"orient": "dict", **kwds}))

    @classmethod
    def from_json(cls, fpath: PathLike, **kwds: Any) -> Self:
        """Read a JSON object of columns, or an array of rows."""
        return cls(_serialization("from_json").load_json(fpath, **kwds))

    def add_dynamic_column(
        self, fn: Callable[..., Any], requires: Any, provides: Any, add_to_output_keys: bool = True
    ) -> None:
        """Add the column `provides`, computed on each read as `fn(*values of the columns in requires)`.

        If `provides` is a tuple, `fn` returns one value for each name. A column that is not added to the output keys
        stays out of rows, but can be named and required.
        """
        arguments = [self._column(name) for name in (requires if isinstance(requires, list | tuple) else [requires])]
        names = tuple(provides) if isinstance(provides, list | tuple) else None
        computed = Computed(fn, arguments, names)
        added: dict[Any, Cells] = {name: Pick(computed, index) for index, name in enumerate(names or ())}
        added = {provides: computed} if names is None else added
        self._cells, self._array = self._cells | added, None
        if add_to_output_keys:
            self._shown += [name for name in added if name not in self._shown]

    def concat_columns_with(self, other: "TabularDataset[Any, Any]") -> "TabularDataset[Any, Any]":
        """Return a table with the columns of both. They must have the same rows and no column in common."""
        if list(self.row_names) != list(other.row_names):
            raise ValueError(f"both tables need the same rows, got {self.row_names!r:.60} and {other.row_names!r:.60}")
        if common := [name for name in other._shown if name in self._shown]:
            raise ValueError(f"both tables have the columns {common}; rename them with col_mapper")
        table: TabularDataset[Any, Any] = TabularDataset(self)
        table._cells |= {name: other._cells[name] for name in other._shown}
        table._shown, table._array = list(table._cells), None
        return table

    def _column(self, name: Any) -> Cells:
        name = int(name) if is_single(name) else name
        if name not in self._cells:
            raise KeyError(f"no column {name!r}; the columns are {self._shown}")
        return self._cells[name]

    def _position(self, name: Any) -> int:
        if self._rows is None:
            return as_position(operator.index(name), self._length)
        name = int(name) if is_single(name) else name
        if name not in self._rows:
            raise KeyError(f"no row {name!r} in row_mapper")
        return self._rows[name]

    def _select_rows(self, rows: Any) -> int | list[int]:
        if is_single(rows) or (self._rows is not None and isinstance(rows, str)):
            return self._position(rows)
        if self._rows is not None and isinstance(rows, Iterable):
            rows = rows.tolist() if isinstance(rows, torch.Tensor | np.ndarray) else list(rows)
            if not all(isinstance(each, bool | np.bool_) for each in rows):
                return [self._position(name) for name in rows]
        return as_positions(rows, self._length).tolist()

    def _select_columns(self, columns: Any) -> Any:
        """Return one name, or a list of them."""
        if columns is None or isinstance(columns, slice):
            return self._shown[columns or slice(None)]
        if is_single(columns):
            return as_position(columns, len(self._shown)) if self._numbered else int(columns)
        if isinstance(columns, str) or not isinstance(columns, Iterable):
            return columns
        names = columns.tolist() if isinstance(columns, torch.Tensor | np.ndarray) else list(columns)
        if self._numbered or (names and all(isinstance(name, bool) for name in names)):
            return [self._shown[position] for position in as_positions(names, len(self._shown))]
        return names

    @property
    def _numbered(self) -> bool:
        return self._array is not None and self._shown == list(range(len(self._shown)))

    def _names_columns(self, index: Any) -> bool:
        names = index if isinstance(index, list) and index else [index]
        return all(isinstance(name, str) and (name in self._cells or name not in (self._rows or ())) for name in names)

    def __getitem__(self, index: Any) -> Any:
        parts = index if isinstance(index, tuple) else None
        has_ellipsis = any(part is Ellipsis for part in parts or [index])
        if self._numbered and self._rows is None and (has_ellipsis or (parts is not None and len(parts) != 2)):
            return self._array[index]  # Only the array has further axes.
        if isinstance(index, tuple):
            if len(index) != 2:
                raise IndexError(f"a table takes [rows] or [rows, columns], got {len(index)} indices")
            rows, columns = index
        else:
            rows, columns = (None, index) if self._names_columns(index) else (index, None)
        rows = self._select_rows(rows)
        if columns is None:
            if self._array is not None:
                return self._array[rows]
            return self._row(rows) if isinstance(rows, int) else [self._row(row) for row in rows]
        selected = self._select_columns(columns)
        names = selected if isinstance(selected, list) else [selected]
        cells = [self._column(name) for name in names]
        if self._array is not None:
            places = [self._shown.index(name) for name in names]
            place = places if isinstance(selected, list) else places[0]
            return self._array[rows][place] if isinstance(rows, int) else self._array[rows][:, place]
        values = read_row(cells, rows) if isinstance(rows, int) else read_columns(cells, rows)
        return values if isinstance(selected, list) else values[0]

    def _row(self, row: int) -> dict[Any, Any]:
        return dict(zip(self._shown, read_row([self._cells[name] for name in self._shown], row), strict=True))

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Any]:
        return map(self._row, range(len(self))) if self._array is None else iter(self._array)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(shape={self.shape})"

    @property
    def row_names(self) -> Sequence[Hashable]:
        return range(self._length) if self._rows is None else tuple(self._rows)

    @property
    def column_names(self) -> Sequence[Hashable]:
        return range(len(self._shown)) if self._numbered else tuple(self._shown)

    @property
    def num_rows(self) -> int:
        return self._length

    @property
    def num_columns(self) -> int:
        return len(self._shown)

    @property
    def shape(self) -> tuple[int, int]:
        return self.num_rows, self.num_columns

    @property
    def ndim(self) -> int:
        return 2

    def keys(self) -> Sequence[Hashable]:
        return self.column_names

    def values(self) -> list[Any]:
        """Return the columns."""
        return self[:, :] if self._array is None else [self[:, name] for name in self._shown]

    def to_dict_list(self) -> dict[Any, list[Any]]:
        """Return a list for each column."""
        columns = read_columns([self._cells[name] for name in self._shown], range(len(self)))
        return dict(zip(self._shown, columns, strict=True))

    def to_list_dict(self) -> list[dict[Any, Any]]:
        """Return a dict for each row."""
        return [self._row(row) for row in range(len(self))]

    def to_dataframe(self) -> Any:
        pandas = require("pandas", "TabularDataset.to_dataframe")
        columns = self.to_dict_list()
        if self._array is not None and self._array.ndim == 2:
            columns = dict(zip(self._shown, self.to_numpy().T, strict=True))
        for name, cells in columns.items():
            if {type(cell) for cell in cells} == {int, type(None)}:  # pandas would round them to floats.
                columns[name] = pandas.array(cells)
        return pandas.DataFrame(columns, index=self.row_names)

    def to_numpy(self) -> np.ndarray:
        """Return an array of rows. Its dtype is object where a common one would change values."""
        if self._array is not None:
            return self._array.numpy(force=True) if isinstance(self._array, torch.Tensor) else self._array
        return as_matrix([list(row.values()) for row in self.to_list_dict()], self.num_columns)

    def to_tensor(self) -> torch.Tensor:
        """Return a tensor of rows. All cells must be numbers, or arrays of one shape."""
        if isinstance(self._array, torch.Tensor):
            return self._array
        array = self.to_numpy()
        if array.dtype.kind not in "biufc":
            raise TypeError(f"the columns {self._shown} do not all hold numbers that fit one dtype and shape")
        return ndarray_to_tensor(array)

    def to_csv(self, fpath: PathLike, *args: Any, **kwargs: Any) -> None:
        """Write the table with `serialization.dump_csv`."""
        _serialization("to_csv").dump_csv(self.to_dict_list(), fpath, *args, **{"to_builtins": True, **kwargs})

    def to_json(self, fpath: PathLike, *args: Any, **kwargs: Any) -> None:
        """Write a JSON object of columns."""
        _serialization("to_json").dump_json(self.to_dict_list(), fpath, *args, **{"to_builtins": True, **kwargs})


def _serialization(method: str) -> Any:
    return import_sibling("...serialization", __name__.rpartition(".")[0], f"TabularDataset.{method}")
