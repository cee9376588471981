"""Read the ragged layout.

The manifest holds the CRC-32 of each index, and an index the checksum of each item. Both are loaded on opening, so
every later read is checked against the file as it was then.
"""

import contextlib
import functools
import json
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import h5py
import numpy as np

from .._codec.dtypes import storage_dtype
from .._codec.format import MANIFEST, MANIFEST_CRC_ATTRIBUTE, as_bytes, checksum, group_name
from .._codec.records import Form, decode_strings
from .._codec.trees import decode_tree
from .file import File, HDFFileError, direct_offset
from .stored import Shard, StoredColumn, crop_block

Places = Mapping[str, Sequence[int]]  # Where a dataset lies in the file, and its size in bytes.


class RaggedColumn(StoredColumn):
    def __init__(
        self, file: File, entry: Mapping[str, Any], length: int, places: Places, parent: str = "", prefix: str = ""
    ) -> None:
        super().__init__()
        group = parent + group_name(entry["key"])
        self.name, self.kind, self.dtype = prefix + entry["key"], entry["kind"], entry["dtype"]
        self.forms = [Form.from_json(form) for form in entry["forms"]]
        self._file, self._crcs, self._storage = file, entry["crc32"], storage_dtype(self.dtype)
        index = {n: self._verified(n, _bytes_of(file, f"{group}/{n}", places)) for n in self._crcs if n != "values"}
        self._offsets, self._checksums = index["offsets"].view("<i8"), index["checksums"].view("<u4")
        self.stored_shapes = index["shapes"].view("<i8").reshape(length, -1)
        self.form_ids = index["forms"].view(f"<u{len(index['forms']) // length}") if "forms" in index else None
        self._lengths = index["lengths"].view("<i8") if "lengths" in index else None
        self._values = f"{group}/values"
        self._start = places[self._values][0] if self._values in places else self._find_values()
        self.children = {
            field["key"]: RaggedColumn(file, field, length, places, f"{group}/fields/", f"{self.name}/")
            for field in entry["fields"]
        }

    def _find_values(self) -> int | None:
        values, count = h5py.h5d.open(self._file.h5.id, self._values.encode()), self._offsets.item(-1)
        start = direct_offset(values, self._storage, count)
        if start is None and (values.dtype != self._storage or values.shape != (count,)):
            raise self._file.error(f"the values of column {self.name!r} do not match its offsets")
        return start

    def _verified(self, name: str, data: np.ndarray) -> np.ndarray:
        if zlib.crc32(data.data) != self._crcs[name]:
            raise self._file.error(f"the {name} of column {self.name!r} fail their checksum")
        return data

    def _fetch(self, start: int, stop: int) -> np.ndarray:
        size = self._storage.itemsize
        if self._start is not None:
            return self._file.read(self._start + start * size, (stop - start) * size)
        if start == stop:
            return np.empty(0, np.uint8)
        return as_bytes(self._file.read_slice(self._values, slice(start, stop)))

    @functools.cached_property
    def _all(self) -> np.ndarray | None:
        """The values of a small column. If any is damaged there are none, and each item is checked by itself."""
        if "values" in self._crcs:
            with contextlib.suppress(HDFFileError):
                return self._verified("values", self._fetch(0, self._offsets.item(-1))).view(self._storage)
        return None

    def _data(self, row: int) -> np.ndarray:
        start, stop = self._offsets.item(row), self._offsets.item(row + 1)
        if self._all is not None:
            return self._all[start:stop].copy()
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
        return crop_block(block, self.true_shape(row)) if cropped and self.crop is not None else block

    def reader(self) -> Callable[[int], Any]:
        singles = None if self.stored_shapes.shape[1] else self._all
        if self.crop is None and self.kind == "number":
            return self._numbers if singles is None else singles.__getitem__
        if singles is not None and self.kind == "text":
            data, offsets = singles.data, self._offsets.data.cast("B").cast("q")
            return lambda row: str(data[offsets[row] : offsets[row + 1]], "utf-8", "surrogatepass")
        return super().reader()

    def read_dense(self, rows: np.ndarray) -> np.ndarray | None:
        if self._all is None:
            return None
        if self.kind == "number":
            return self._all.reshape(len(self.stored_shapes), *self.stored_shapes[0])[rows]
        if self.kind in ("text", "bytes") and not self.stored_shapes.shape[1]:
            data = self._all.data
            spans = zip(self._offsets[rows].tolist(), self._offsets[rows + 1].tolist(), strict=True)
            return np.array([decode_strings(data[start:stop], (), self.kind) for start, stop in spans], object)
        return None

    def string_lengths(self) -> np.ndarray:
        return super().string_lengths() if self._lengths is None else self._lengths


def _bytes_of(file: File, name: str, places: Places) -> np.ndarray:
    if name in places:
        return file.read(*places[name])
    dataset = h5py.h5d.open(file.h5.id, name.encode())  # h5py's own objects would take thrice as long.
    start, size = dataset.get_offset(), dataset.get_storage_size()
    if start is None and dataset.get_space().get_simple_extent_npoints():
        return as_bytes(file.read_slice(name, ()))
    return file.read(start or 0, size)


def open_ragged(file: File) -> Shard:
    text = _bytes_of(file, MANIFEST, {}).tobytes()
    if zlib.crc32(text) != file.attribute(MANIFEST_CRC_ATTRIBUTE):
        raise file.error("its manifest fails its checksum")
    attrs = json.loads(text)
    entries, places = attrs.pop("columns"), attrs.pop("places", {})

    def read_columns(places: Places) -> dict[str, StoredColumn]:
        return {entry["key"]: RaggedColumn(file, entry, attrs["length"], places) for entry in entries}

    try:
        columns = read_columns(places)
    except HDFFileError:  # Another program may have moved the datasets, as h5repack does.
        columns = read_columns({})
    for name, column in columns.items():
        if shape_column := columns.get(name + attrs["shape_suffix"]):
            column.crop_by(shape_column)
    contents = json.dumps([attrs["length"], attrs["item_type"], entries]).encode()
    attrs["global_hash_value"] = zlib.crc32(contents) % 2**31
    return Shard(file, attrs, columns, bool(attrs["file_kwds"].get("track_order")), (attrs.pop("id"), contents))
