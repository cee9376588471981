"""Read packed HDF5 files as a dataset."""

import copy
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, get_args

import numpy as np
import torch

from ...core import identity
from ...core._checks import check_choice
from ...core.paths import PathLike, as_path
from .._indexing import IndexLike as IndexLike, as_position, as_positions, is_single
from ..dataset.slicer import DatasetSlicer
from ._codec.format import HDFItemType as HDFItemType
from ._read.casts import CastMode as CastMode
from ._read.columns import Column
from ._read.file import HDFFileError
from ._read.lengths import lengths_of
from ._read.regroup import regroup
from ._read.table import Table

ColumnLike = str | Iterable[str] | None


class HDFDataset(DatasetSlicer[Any]):
    """The items of one packed file, or of several shards end to end. It also reads torchwrench's files.

    Index it with rows (an integer, a slice, None, integers or a mask), with a column name or a list of them, or with
    `[rows, columns]`. Several rows come as a dict of columns, and a column whose items differ in shape as a list.

    Args:
        hdf_fpath: a file, or a list of shards with the same columns. A shard may be empty.
        transform: applied to each whole item, but not when columns are named.
        keep_padding: columns whose items come padded with zeros to the largest shape.
        return_added_columns: include the shape columns in items.
        open_hdf: open the files now.
        cast: `"none"` gives numpy values (a tensor for dtypes that numpy lacks), `"source"` the types that were
            packed, `"as_builtin"` Python values. `"to_torch_or_builtin"` and `"to_torch_or_numpy"` give tensors for
            numbers. `"to_numpy_src"` and `"to_torch_src"` also restore the dtype that a padded file records.
        file_kwds: passed to `h5py.File`.

    Example:
        >>> import h5py
        >>> with h5py.File("toy.h5", "w") as file:
        ...     file.update(x=[[1, 2, 3], [4, 0, 0]], x__shape=[[3], [1]], y=[0, 1])
        >>> dataset = HDFDataset("toy.h5")
        >>> dataset[1, "x"], dataset["y"], dataset.lengths("x")
        (array([4]), array([0, 1]), array([3, 1]))
    """

    def __init__(
        self,
        hdf_fpath: PathLike | Iterable[PathLike],
        *,
        transform: Callable[[Any], Any] | None = identity,
        keep_padding: Iterable[str] = (),
        return_added_columns: bool = False,
        open_hdf: bool = True,
        cast: CastMode = "none",
        file_kwds: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__()
        check_choice("cast", cast, get_args(CastMode))
        one = isinstance(hdf_fpath, str | bytes | os.PathLike) or not isinstance(hdf_fpath, Iterable)
        paths: Any = [hdf_fpath] if one else hdf_fpath
        self._paths = [as_path(path).absolute() for path in paths]
        if not self._paths:
            raise ValueError("hdf_fpath is an empty list; pass at least one file")
        self._transform, self._cast, self._file_kwds = transform, cast, dict(file_kwds or {})
        self._keep_padding = [keep_padding] if isinstance(keep_padding, str) else list(keep_padding)
        self._return_added_columns = return_added_columns
        self._opened: Table | None = None
        self._identities: list[str] | None = None  # Set while open. An unpickled copy must find the same data.
        if open_hdf:
            self.open()

    def open(self, ignore_if_opened: bool = False) -> None:
        """Open the files, as they are now."""
        if self.is_closed():
            self._opened = Table(self._paths, self._file_kwds, self._cast, self._keep_padding)
            self._identities = self._opened.identities
        elif not ignore_if_opened:
            raise RuntimeError(f"{self!r} is already open")

    def close(self, ignore_if_closed: bool = False, remove_file: bool = False) -> None:
        """Close the files, and delete them if `remove_file`."""
        if self.is_closed() and not ignore_if_closed:
            raise RuntimeError(f"{self!r} is already closed")
        if self._opened is not None:
            self._opened.close()
        self._opened = self._identities = None
        if remove_file:
            for path in self._paths:
                path.unlink(missing_ok=True)

    def is_open(self) -> bool:
        return self._identities is not None

    def is_closed(self) -> bool:
        return self._identities is None

    @property
    def _table(self) -> Table:
        if self._opened is None:
            if self._identities is None:
                raise RuntimeError(f"{self!r} is closed; call open() first")
            table = Table(self._paths, self._file_kwds, self._cast, self._keep_padding)
            for path, before, now in zip(self._paths, self._identities, table.identities, strict=True):
                if before != now:
                    table.close()
                    raise HDFFileError(f"{str(path)!r} was replaced or changed since this dataset was opened")
            self._opened = table
        return self._opened

    @property
    def _columns(self) -> dict[str, Column]:
        return self._table.columns if self._return_added_columns else self._table.own

    def __len__(self) -> int:
        return self._table.length

    def __getitem__(self, index: Any) -> Any:
        if type(index) is int:
            return self.get_item(index)
        if _is_names(index):
            return self.get_item(None, index)
        if isinstance(index, tuple) and len(index) > 1:
            if len(index) > 2 or not (index[1] is None or _is_names(index[1])):
                raise TypeError(f"dataset[rows, columns] needs column names, such as '0' in a tuple, got {index!r:.80}")
            return self.get_item(*index)
        return self.get_item(index)

    def __getitems__(self, indices: Sequence[int]) -> list[Any]:
        """Return a list of items, as DataLoader asks for a batch."""
        return [self[index] for index in indices]

    def get_item(self, index: IndexLike, column: ColumnLike = None, raw: bool = False) -> Any:
        """Return `self[index, column]`. With `raw`, values come padded and encoded, with no cast or transform."""
        table = self._table
        single = type(index) is int or is_single(index)
        whole = column is None and not raw
        transform = self._transform if whole and self._transform is not identity else None
        if single and whole:
            item = table.item(as_position(index, table.length), self._return_added_columns)
            return item if transform is None else transform(item)

        if column is None:
            columns = self._columns
        else:
            columns = {name: table.column(name) for name in ([column] if isinstance(column, str) else column)}
        if single:
            shard, row = table.locate(as_position(index, table.length))
            values = {name: each.get(shard, row, raw) for name, each in columns.items()}
        else:
            positions = as_positions(index, table.length)
            if transform is not None and len(positions):
                dense = [name for name, each in columns.items() if each.dense]
                return regroup([self.get_item(position) for position in positions.tolist()], dense)
            rows = table.runs(positions)
            values = {name: each.gather(rows, raw) for name, each in columns.items()}
        if column is None and table.item_type == "tuple":
            return tuple(values.values())
        return values[column] if isinstance(column, str) else values

    def at(self, *args: Any, **kwargs: Any) -> Any:
        """The same as `get_item`."""
        return self.get_item(*args, **kwargs)

    def _get_many(self, positions: np.ndarray, *args: Any) -> Any:
        return self.get_item(positions, *args)

    def to_dict(self, raw: bool = False) -> dict[str, Any]:
        """Return every column in full, without the transform."""
        return self.get_item(None, self.column_names, raw)

    def lengths(self, column: str, dim: int | None = None) -> np.ndarray:
        """Return each item's length in `column`, without reading values.

        `dim` defaults to the one axis along which items differ, or to the last if none does. The length of a text is
        its number of characters, and that of None is 0.
        """
        return lengths_of(self._table.column(column), dim) if len(self) else np.zeros(0, np.int64)

    def describe(self) -> dict[str, tuple[tuple[int, ...], str]]:
        """Return the largest shape and the type of each column, without reading values.

        The type is a dtype's name, or `"text"`, `"bytes"` or `"object"`. Nested keys appear as `"outer/inner"`.
        """
        return {
            leaf.name: ((len(self), *leaf.largest), leaf.type_name)
            for column in self._columns.values()
            for leaf in column.leaves()
        }

    def get_column_shape(self, column_name: str) -> tuple[int, ...]:
        """Return the number of items, followed by the largest size on each axis."""
        return (len(self), *self._table.column(column_name).largest)

    def get_columns_shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: self.get_column_shape(name) for name in self.column_names}

    def get_column_dtype(self, column_name: str) -> np.dtype | torch.dtype:
        """Return a column's numpy dtype, or its torch dtype where numpy has none."""
        return self._table.column(column_name).dtype

    def get_attrs(self) -> dict[str, Any]:
        return self.attrs

    def get_hdf_fpath(self) -> Path:
        """Return the path of the only file. `paths` lists those of several shards."""
        if len(self._paths) > 1:
            raise ValueError(f"this dataset has {len(self._paths)} shards; use its paths property")
        return self._paths[0]

    def get_hdf_keys(self) -> tuple[str, ...]:
        return tuple(self._table.columns)

    def keys(self) -> tuple[str, ...]:
        return self.column_names

    @property
    def paths(self) -> tuple[Path, ...]:
        return tuple(self._paths)

    @property
    def added_columns(self) -> list[str]:
        """The shape columns, one for each column whose items differ in shape."""
        return list(self._table.added)

    @property
    def all_columns(self) -> list[str]:
        return list(self._table.columns)

    @property
    def column_names(self) -> tuple[str, ...]:
        """The columns that an item holds."""
        return tuple(self._columns)

    @property
    def attrs(self) -> dict[str, Any]:
        """A copy of the file's metadata. For shards, that of the first one with items, with the total length."""
        return copy.deepcopy(self._table.attrs)

    @property
    def info(self) -> dict[str, Any]:
        return self.attrs["info"]

    @property
    def user_attrs(self) -> Any:
        return self.attrs["user_attrs"]

    @property
    def item_type(self) -> HDFItemType:
        return self._table.item_type

    @property
    def keep_padding(self) -> list[str]:
        return list(self._keep_padding)

    @property
    def transform(self) -> Callable[[Any], Any] | None:
        return self._transform

    @property
    def num_columns(self) -> int:
        return len(self._columns)

    @property
    def num_rows(self) -> int:
        return len(self)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.num_columns

    def __enter__(self) -> Self:
        self.open(ignore_if_opened=True)
        return self

    def __exit__(self, *error: object) -> None:
        self.close(ignore_if_closed=True)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_opened": None}

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, HDFDataset):
            return NotImplemented
        return self.__getstate__() == other.__getstate__()

    def __hash__(self) -> int:
        return hash((*self._paths, self._cast))

    def __repr__(self) -> str:
        files = f"file={self._paths[0].name}" if len(self._paths) == 1 else f"shards={len(self._paths)}"
        return f"{type(self).__name__}({files}{'' if self._opened is None else f', shape={self.shape}'})"


def _is_names(index: Any) -> bool:
    return isinstance(index, str) or (
        isinstance(index, list | tuple) and len(index) > 0 and all(isinstance(name, str) for name in index)
    )
