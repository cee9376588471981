"""Read the ragged layout.

The manifest holds the CRC-32 of each index, and an index the checksum of each item. Both are loaded on opening, so
every later read is checked against the file as it was then.
"""

import json
import zlib
from collections.abc import Callable, Mapping
from typing import Any

import h5py
import numpy as np

from .._codec.dtypes import storage_dtype
from .._codec.format import MANIFEST, MANIFEST_CRC_ATTRIBUTE, as_bytes, checksum, group_name
from .._codec.records import Form, decode_strings
from .._codec.trees import decode_tree
from .file import File, direct_offset
from .stored import Shard, StoredColumn, crop_block


class RaggedColumn(StoredColumn):
    def __init__(self, file: File, parent: h5py.Group, entry: Mapping[str, Any], prefix: str = "") -> None:
        super().__init__()
        group = parent[group_name(entry["key"])]
        self.name, self.kind, self.dtype = prefix + entry["key"], entry["kind"], entry["dtype"]
        self.forms = [Form.from_json(form) for form in entry["forms"]]
        self._file, self._crcs, self._storage = file, entry["crc32"], storage_dtype(self.dtype)
        index = {name: self._verified(name, group[name][()]) for name in self._crcs if name != "values"}
        self._offsets, self._checksums = index["offsets"], index["checksums"]
        self.stored_shapes, self.form_ids, self._lengths = index["shapes"], index.get("forms"), index.get("lengths")
        self._values = group["values"]
        if self._values.dtype != self._storage or self._values.shape != (self._offsets[-1],):
            raise file.error(f"the values of column {self.name!r} do not match its offsets")
        self._start = direct_offset(self._values)
        self.direct = self._start is not None or not self._values.size
        self._small = "values" in self._crcs
        self._loaded: np.ndarray | None = None
        self.children = {e["key"]: RaggedColumn(file, group["fields"], e, f"{self.name}/") for e in entry["fields"]}

    def _verified(self, name: str, array: np.ndarray) -> np.ndarray:
        if zlib.crc32(as_bytes(array).data) != self._crcs[name]:
            raise self._file.error(f"the {name} of column {self.name!r} fail their checksum")
        return array

    def _fetch(self, start: int, stop: int) -> np.ndarray:
        size = self._storage.itemsize
        if self._start is not None:
            return self._file.read(self._start + start * size, (stop - start) * size)
        if start == stop:
            return np.empty(0, np.uint8)
        return as_bytes(self._file.read_slice(self._values, slice(start, stop)))

    def _all(self) -> np.ndarray:
        if self._loaded is None:
            self._loaded = self._verified("values", self._fetch(0, self._offsets.item(-1))).view(self._storage)
        return self._loaded

    def _data(self, row: int) -> np.ndarray:
        start, stop = self._offsets.item(row), self._offsets.item(row + 1)
        if self._small:
            return self._all()[start:stop].copy()
        data = self._fetch(start, stop)
        if checksum(data) != self._checksums.item(row):
            raise self._file.error(f"item {row} of column {self.name!r} fails its checksum")
        return data

    def _numbers(self, row: int) -> np.ndarray:
        return np.ndarray(self.stored_shapes[row].tolist(), self._storage, self._data(row))

    def read(self, row: int, cropped: bool) -> Any:
        if self.form(row).kind == "none":
            return None
        if self.kind == "tree":
            return decode_tree(self._data(row))
        if self.kind == "number":
            block = self._numbers(row)
        elif self.kind == "empty":
            block = np.empty(self.stored_shapes[row].tolist(), "V1")
        else:
            block = decode_strings(self._data(row), self.stored_shapes[row].tolist(), self.kind)
        return crop_block(block, self.crop[row].tolist()) if cropped and self.crop is not None else block

    def reader(self) -> Callable[[int], Any]:
        single = self._small and not self.stored_shapes.shape[1]
        if self.crop is None and self.kind == "number":
            return self._all().__getitem__ if single else self._numbers
        if single and self.kind == "text":
            data, offsets = self._all().data, self._offsets.data.cast("B").cast("q")
            return lambda row: str(data[offsets[row] : offsets[row + 1]], "utf-8", "surrogatepass")
        return super().reader()

    def read_dense(self, rows: np.ndarray) -> np.ndarray | None:
        if not self._small:
            return None
        if self.kind == "number":
            return self._all().reshape(len(self.stored_shapes), *self.stored_shapes[0])[rows]
        if self.kind in ("text", "bytes") and not self.stored_shapes.shape[1]:
            data = self._all().data
            spans = zip(self._offsets[rows].tolist(), self._offsets[rows + 1].tolist(), strict=True)
            return np.array([decode_strings(data[start:stop], (), self.kind) for start, stop in spans], object)
        return None

    def string_lengths(self) -> np.ndarray:
        return super().string_lengths() if self._lengths is None else self._lengths


def open_ragged(file: File) -> Shard:
    text = file.h5[MANIFEST][()].tobytes()
    if zlib.crc32(text) != file.h5.attrs[MANIFEST_CRC_ATTRIBUTE]:
        raise file.error("its manifest fails its checksum")
    attrs = json.loads(text)
    entries = attrs.pop("columns")
    columns: dict[str, StoredColumn] = {entry["key"]: RaggedColumn(file, file.h5, entry) for entry in entries}
    for name, column in columns.items():
        if shape_column := columns.get(name + attrs["shape_suffix"]):
            column.crop_by(shape_column)
    contents = json.dumps([attrs["length"], attrs["item_type"], entries]).encode()
    attrs["global_hash_value"] = zlib.crc32(contents) % 2**31
    return Shard(file, attrs, columns, bool(attrs["file_kwds"].get("track_order")), (attrs.pop("id"), contents))
