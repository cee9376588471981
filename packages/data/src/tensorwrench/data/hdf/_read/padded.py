"""Read the padded layout, which torchwrench writes, and plain HDF5 files with one dataset per column."""

import json
import logging
import math
from collections.abc import Mapping
from typing import Any

import h5py
import numpy as np

from .._codec.dtypes import convert, storage_dtype
from .._codec.format import FORMS_ATTRIBUTE, HDF_ENCODING, LAYOUT_ATTRIBUTE, SHAPE_SUFFIX, VERSION_ATTRIBUTE
from .._codec.records import Form
from .file import File, HDFFileError, direct_offset
from .stored import Shard, StoredColumn, crop_block

JSON_ATTRIBUTES = ("file_kwds", "info", "load_as_complex", "src_np_dtypes", "user_attrs")

_logger = logging.getLogger(__name__)
_DENSE_WASTE = 1 << 14  # Bytes per wanted row that one long read may spend on rows in between.


def default_attributes() -> dict[str, Any]:
    return {
        "added_columns": [],
        "encoding": HDF_ENCODING,
        "global_hash_value": -1,
        "item_type": "dict",
        "shape_suffix": SHAPE_SUFFIX,
        "store_complex_as_real": False,
        "store_str_as_vlen": False,
        "user_attrs": "None",
        **{name: {} for name in ("file_kwds", "info", "load_as_complex", "src_np_dtypes")},
        **dict.fromkeys(("creation_date", "pre_transform", "source_dataset", "torchwrench_version"), "unknown"),
    }


class PaddedColumn(StoredColumn):
    pads = True

    def __init__(
        self, file: File, name: str, values: h5py.Dataset, attrs: Mapping[str, Any], form: Form | None
    ) -> None:
        super().__init__()
        self.name, self.encoding, self._file = name, attrs["encoding"], file
        self._storage, self._shape = values.dtype, values.shape[1:]
        self._start = direct_offset(values.id, self._storage, values.size)
        self._row_bytes = math.prod(self._shape) * self._storage.itemsize
        self._complex = bool(attrs["load_as_complex"].get(name))
        source = attrs["src_np_dtypes"].get(name)
        self.dtype = "|u1"
        if string := h5py.check_string_dtype(self._storage):
            self.plain_text, self.string_dtype = string.length is None, self._storage
            self.kind = "text" if self.plain_text or (source is not None and source.kind == "U") else "bytes"
        elif self._storage.kind in "biufc":
            self.kind = "number"
            self.dtype = storage_dtype(
                (np.result_type(self._storage, "c8") if self._complex else self._storage).str
            ).str
            if source is not None and source.kind in "biufc" and storage_dtype(source.str).str != self.dtype:
                self.source_dtype = storage_dtype(source.str)
        elif not self._row_bytes:
            self.kind = "empty"
        else:
            raise HDFFileError(f"{str(file.path)!r}: column {name!r} has dtype {self._storage}, which is not supported")
        shape = np.array(self._shape[:-1] if self._complex else self._shape, np.int64)
        self.stored_shapes = np.broadcast_to(shape, (len(values), len(shape)))
        self.forms = [form or self._plausible_form(len(shape))]

    def _plausible_form(self, rank: int) -> Form:
        if self.kind == "number":
            return Form("number", "array" if rank else "python", (self.source_dtype or np.dtype(self.dtype)).str)
        return Form(self.kind, "str" if self.kind == "text" else self.kind, "", ("list",) * rank)

    def _fetch(self, start: int, stop: int, limit: int | None = None) -> np.ndarray:
        """Return rows `start` to `stop`. With `limit`, return only that much of a single row's first axis."""
        shape = (stop - start, *self._shape) if limit is None else (1, limit, *self._shape[1:])
        if not math.prod(shape):
            return np.empty(shape, self._storage)
        if self._start is not None:
            data = self._file.read(self._start + start * self._row_bytes, math.prod(shape) * self._storage.itemsize)
            return np.ndarray(shape, self._storage, data)
        return self._file.read_slice(self.name, np.s_[start:stop] if limit is None else np.s_[start:stop, :limit])

    def _decode(self, block: np.ndarray) -> np.ndarray:
        if self._complex:
            return np.ascontiguousarray(block, np.finfo(self.dtype).dtype).view(self.dtype)[..., 0]
        if self.kind == "number":
            return convert(block, storage_dtype(self.dtype))
        if self.kind == "text":
            with self._file.blame():
                strings = [each.decode(self.encoding) for each in block.reshape(-1).tolist()]
            return np.array(strings, object).reshape(block.shape)
        return block.astype(object) if self.kind == "bytes" else block

    def read(self, row: int, cropped: bool) -> Any:
        shape = self.true_shape(row) if cropped and self.crop is not None else []
        block = self._decode(self._fetch(row, row + 1, shape[0] if shape else None))[0, ...]
        return block.item() if block.dtype == object and not block.ndim else crop_block(block, shape)

    def read_dense(self, rows: np.ndarray) -> np.ndarray | None:
        start, stop = (int(rows.min()), int(rows.max()) + 1) if len(rows) else (0, 0)
        if (stop - start - len(rows)) * self._row_bytes > _DENSE_WASTE * len(rows):
            return None
        block = self._fetch(start, stop)
        return self._decode(block if np.array_equal(rows, np.arange(start, stop)) else block[rows - start])

    def string_lengths(self) -> np.ndarray:
        strings = self._decode(self._fetch(0, len(self.stored_shapes)))
        return np.array([len(each) for each in strings], np.int64)


def open_padded(file: File) -> Shard:
    attrs = _read_attributes(file)
    forms = json.loads(attrs.pop(FORMS_ATTRIBUTE, "{}"))
    columns: dict[str, StoredColumn] = {}
    for name in file.h5["/"]:  # In older h5py, only the group heeds track_order.
        node = file.h5[name] if isinstance(file.h5.get(name, getlink=True), h5py.HardLink | h5py.SoftLink) else None
        if not isinstance(node, h5py.Dataset) or not node.shape or node.is_virtual:
            raise HDFFileError(
                f"{str(file.path)!r} is not a packed dataset: {name!r} is not an array with a row per item"
            )
        columns[name] = PaddedColumn(file, name, node, attrs, Form.from_json(forms[name]) if name in forms else None)
    lengths = {name: len(column.stored_shapes) for name, column in columns.items()}
    length = attrs.setdefault("length", next(iter(lengths.values()), 0))
    if set(lengths.values()) - {length}:
        raise file.error(f"it should have {length} items, but its columns have {lengths}")
    if missing := {*attrs["added_columns"], *attrs["src_np_dtypes"]} - set(columns):
        raise file.error(f"it lacks the columns {sorted(missing)}")

    for name, column in list(columns.items()):
        shape_name = name + attrs["shape_suffix"]
        if shape_name in columns and (column.stored_shapes.shape[1] or shape_name in attrs["added_columns"]):
            if not column.crop_by(columns[shape_name]):
                raise file.error(f"column {shape_name!r} does not hold shapes that fit column {name!r}")
            if shape_name in attrs["added_columns"]:
                del columns[shape_name]
    file.check_unchanged()
    return Shard(file, attrs, columns, True, (file.stamp, attrs["global_hash_value"], attrs["creation_date"]))


def _read_attributes(file: File) -> dict[str, Any]:
    attrs = default_attributes()
    for name, value in file.h5.attrs.items():
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, bytes) and name in attrs:
            value = value.decode()
        if name in JSON_ATTRIBUTES:
            try:
                value = json.loads(value)
            except (ValueError, TypeError):
                if name in ("load_as_complex", "src_np_dtypes"):  # Values would be misread without these.
                    raise file.error(f"its attribute {name!r} is not JSON") from None
                _logger.warning("The attribute %r of %s is not JSON, and is kept as it is.", name, file.path)
        if name not in (LAYOUT_ATTRIBUTE, VERSION_ATTRIBUTE):
            attrs[name] = value
    attrs["added_columns"] = [
        name.decode() if isinstance(name, bytes) else str(name) for name in attrs["added_columns"]
    ]
    attrs["src_np_dtypes"] = {name: np.dtype(dtype) for name, dtype in attrs["src_np_dtypes"].items()}
    if attrs["item_type"] not in ("dict", "tuple"):
        raise file.error(f"its item_type is {attrs['item_type']!r}")
    return attrs
