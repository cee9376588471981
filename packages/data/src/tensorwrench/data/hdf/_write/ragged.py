"""Write the ragged layout."""

import io
import json
import math
import os
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from .._codec.dtypes import storage_dtype
from .._codec.format import (
    LAYOUT_ATTRIBUTE,
    MANIFEST,
    MANIFEST_CRC_ATTRIBUTE,
    VERSION,
    VERSION_ATTRIBUTE,
    as_bytes,
    group_name,
)
from .._positioned import create_hdf
from .fields import Encoded, Field
from .publish import publish

_CHUNK_BYTES = 1 << 16
_MIN_ADOPTED = 1 << 20
# A column within both bounds gets one CRC-32 too, which lets a reader keep it all in memory.
_SMALL_ITEM, _SMALL_COLUMN = 256, 1 << 26


class RaggedWriter:
    """The largest column is not copied: the HDF5 file is built around its spool, whose head is left free for that."""

    def __init__(self, file_kwds: Mapping[str, Any], col_kwds: Mapping[str, Any]) -> None:
        # From 1.8 on, HDF5 checksums its own structures, and with them attributes of fixed size.
        self._file_kwds = {"libver": ("v108", "v108"), **file_kwds}
        self._col_kwds = col_kwds
        self.head = 0
        if not file_kwds and not col_kwds:
            self._file_kwds |= {"alignment_threshold": _MIN_ADOPTED, "alignment_interval": 4096}
            with h5py.File(io.BytesIO(), "w", **self._file_kwds) as trial:
                self.head = _reserve(trial, np.dtype(np.uint8), _MIN_ADOPTED).id.get_offset()

    def admit(self, values: Mapping[str, Encoded], item: int) -> Mapping[str, Encoded]:
        return values

    def write(self, path: Path, overwrite: bool, fields: Mapping[str, Field], attributes: Mapping[str, Any]) -> None:
        everything = [each for field in fields.values() for each in field.walk()]
        large = [field for field in everything if field.spool.adoptable and field.spool.size >= _MIN_ADOPTED]
        host = max(large, key=lambda field: field.spool.size, default=None)
        with publish(path, host.spool.adoptable if host else None, overwrite=overwrite) as descriptor:
            with create_hdf(descriptor, self._file_kwds) as file:
                # The host comes first, to get the offset that the trial found.
                plain = [field for field in everything if not (self._col_kwds and field.spool.size)]
                values = {
                    field: _reserve(file, storage_dtype(field.dtype), field.spool.size)
                    for field in sorted(plain, key=lambda field: field is not host)
                }
                offsets = {field: dataset.id.get_offset() for field, dataset in values.items() if field.spool.size}
                if host is not None:
                    host.spool.flush()
                    if offsets.pop(host) != self.head:
                        raise RuntimeError(f"HDF5 {h5py.version.hdf5_version} did not place the values as expected")
                columns = [self._write_field(file, field, values) for field in fields.values()]
                contents = {"id": os.urandom(16).hex(), "columns": columns, "places": _places(file)}
                manifest = json.dumps({**attributes, **contents}).encode()
                file.create_dataset(MANIFEST, data=np.frombuffer(manifest, np.uint8))
                file.attrs[LAYOUT_ATTRIBUTE] = np.bytes_("ragged")
                file.attrs[VERSION_ATTRIBUTE] = VERSION
                file.attrs[MANIFEST_CRC_ATTRIBUTE] = zlib.crc32(manifest)
            for field, offset in offsets.items():
                field.spool.move_to(descriptor, offset)

    def _write_field(self, parent: h5py.Group, field: Field, values: Mapping[Field, h5py.Dataset]) -> dict[str, Any]:
        group = parent.create_group(group_name(field.keys[-1]))
        crcs = {name: _write_index(group, name, array) for name, array in _index(field).items()}
        if field.spool.size <= min(_SMALL_COLUMN, _SMALL_ITEM * len(field)):
            crcs["values"] = 0
            for block in field.spool.blocks():
                crcs["values"] = zlib.crc32(block, crcs["values"])
        if field in values:
            group["values"] = values[field]
        else:
            _write_filtered(group, field, self._col_kwds)
        children = (field.children or {}).values()
        return {
            "key": field.keys[-1],
            "kind": field.kind,
            "dtype": field.dtype,
            "forms": [variant.form.to_json() for variant in field.variants],
            "crc32": crcs,
            "fields": [self._write_field(group.require_group("fields"), child, values) for child in children],
        }


def _places(file: h5py.File) -> dict[str, tuple[int, int]]:
    """Return the start and size of each dataset that lies in one piece. Readers then need not ask HDF5."""
    places = {}

    def note(name: str, node: h5py.HLObject) -> None:
        if isinstance(node, h5py.Dataset) and node.chunks is None:
            places[name] = node.id.get_offset() if node.size else 0, node.nbytes

    file.visititems(note)
    return places


def _index(field: Field) -> dict[str, np.ndarray]:
    shapes = field.shapes()
    index = {
        "offsets": (np.concatenate([[0], field.ends]) // storage_dtype(field.dtype).itemsize).astype("<i8"),
        "shapes": shapes,
        "checksums": np.asarray(field.checksums, "<u4"),
    }
    if len(field.variants) > 1:
        index["forms"] = np.asarray(field.variant_ids, np.min_scalar_type(len(field.variants)))
    if field.kind in ("text", "bytes") and not shapes.shape[1]:
        index["lengths"] = np.asarray(field.lengths, "<i8")
    return index


def _write_index(group: h5py.Group, name: str, array: np.ndarray) -> int:
    group.create_dataset(name, data=array)
    return zlib.crc32(as_bytes(array).data)


def _reserve(file: h5py.File, dtype: np.dtype, size: int) -> h5py.Dataset:
    """Return a dataset, without a name yet, whose `size` bytes are set aside in one piece but not written."""
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    properties.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    properties.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
    properties.set_obj_track_times(False)
    space = h5py.h5s.create_simple((size // dtype.itemsize,))
    return h5py.Dataset(h5py.h5d.create(file.id, None, h5py.h5t.py_create(dtype, logical=True), space, dcpl=properties))


def _write_filtered(group: h5py.Group, field: Field, col_kwds: Mapping[str, Any]) -> None:
    dtype = storage_dtype(field.dtype)
    count = field.spool.size // dtype.itemsize
    chunks = col_kwds.get("chunks")
    chunk = _CHUNK_BYTES // dtype.itemsize if chunks is None or isinstance(chunks, bool) else int(np.prod(chunks))
    chunk = min(chunk, count)
    values = group.create_dataset("values", (count,), dtype, **{**col_kwds, "chunks": (chunk,)})
    step = chunk * math.ceil((1 << 20) / (chunk * dtype.itemsize))
    for number, block in enumerate(field.spool.blocks(step * dtype.itemsize)):
        values[number * step : (number + 1) * step] = np.frombuffer(block, dtype)
