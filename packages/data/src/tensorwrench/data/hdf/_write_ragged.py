"""Write the ragged layout."""

import json
import math
import zlib
from collections.abc import Mapping
from typing import IO, Any

import h5py
import numpy as np

from ._dtypes import storage_dtype
from ._fields import Field
from ._format import LAYOUT_ATTRIBUTE, VERSION, VERSION_ATTRIBUTE, as_bytes, group_name
from ._spool import Spool

_CHUNK_BYTES = 1 << 16
# A column within both bounds gets one CRC-32 too, which lets a reader keep it all in memory.
_SMALL_ITEM, _SMALL_COLUMN = 256, 1 << 26


def write_ragged(
    stream: IO[bytes],
    fields: Mapping[str, Field],
    attributes: Mapping[str, Any],
    file_kwds: Mapping[str, Any],
    col_kwds: Mapping[str, Any],
) -> None:
    moves: list[tuple[Spool, int]] = []

    def write_field(parent: h5py.Group, key: str, field: Field) -> dict[str, Any]:
        group = parent.create_group(group_name(key))
        entry = {"key": key, "kind": field.kind, "dtype": field.dtype}
        crcs = {name: _write_index(group, name, array) for name, array in _index(field).items()}
        if field.spool.size <= min(_SMALL_COLUMN, _SMALL_ITEM * len(field)):
            crcs["values"] = 0
            for block in field.spool.blocks():
                crcs["values"] = zlib.crc32(block, crcs["values"])
        if col_kwds and field.spool.size:
            _write_filtered(group, field, col_kwds)
        elif (offset := _reserve(group, field)) is not None:
            moves.append((field.spool, offset))
        children = (field.children or {}).items()
        return entry | {
            "forms": [variant.form.to_json() for variant in field.variants],
            "crc32": crcs,
            "fields": [write_field(group.require_group("fields"), *child) for child in children],
        }

    # From 1.8 on, HDF5 checksums its own structures, and with them attributes of fixed size.
    with h5py.File(stream, "w", **{"libver": ("v108", "v108"), **file_kwds}) as file:
        columns = [write_field(file, key, field) for key, field in fields.items()]
        file.attrs[LAYOUT_ATTRIBUTE] = np.bytes_("ragged")
        file.attrs[VERSION_ATTRIBUTE] = VERSION
        manifest = json.dumps({**attributes, "columns": columns}).encode()
        file.create_dataset("%manifest", data=np.frombuffer(manifest, np.uint8))
        file.attrs["manifest_crc32"] = zlib.crc32(manifest)
    stream.flush()
    for spool, offset in moves:
        spool.move_to(stream.fileno(), offset)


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
    return zlib.crc32(as_bytes(array))


def _reserve(group: h5py.Group, field: Field) -> int | None:
    """Set aside contiguous space for the values, and return where it starts in the file."""
    dtype = storage_dtype(field.dtype)
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    properties.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    properties.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
    properties.set_obj_track_times(False)
    space = h5py.h5s.create_simple((field.spool.size // dtype.itemsize,))
    values = h5py.h5d.create(group.id, b"values", h5py.h5t.py_create(dtype, logical=True), space, dcpl=properties)
    return values.get_offset() if field.spool.size else None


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
