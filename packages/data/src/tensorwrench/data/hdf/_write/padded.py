"""Write the padded layout, which torchwrench reads."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ....core import checksum_any
from .._codec.dtypes import is_torch_only, storage_dtype
from .._codec.format import FORMS_ATTRIBUTE, LAYOUT_ATTRIBUTE, VERSION, VERSION_ATTRIBUTE
from .._codec.records import Record, decode, decode_strings
from .._positioned import create_hdf
from .._read.padded import JSON_ATTRIBUTES
from .fields import Encoded, Field, misfit
from .publish import publish

_BATCH_BYTES = 1 << 22


class PaddedWriter:
    head = 0

    def __init__(self, file_kwds: Mapping[str, Any], col_kwds: Mapping[str, Any], encoding: str, vlen: bool) -> None:
        self._file_kwds, self._col_kwds, self._encoding, self._vlen = file_kwds, col_kwds, encoding, vlen
        self._hash = 0
        self._widths: dict[str, tuple[int, int]] = {}  # The longest string of a column, in characters and in bytes.

    def admit(self, values: Mapping[str, Encoded], item: int) -> dict[str, Encoded]:
        """Return the item's records, after refusing what this layout would not give back."""
        admitted: dict[str, Encoded] = {}
        for key, value in values.items():
            try:
                admitted[key] = self._admit(key, value)
            except ValueError as error:
                raise misfit(item, (key,), f"the padded layout cannot hold {error}; use layout='ragged'") from None
        return admitted

    def _admit(self, key: str, record: Encoded) -> Record:
        if key in ("", ".") or any(c in "/\0" or "\ud800" <= c <= "\udfff" for c in key):
            raise ValueError("such a key")
        if isinstance(record, dict):
            raise ValueError("a nested dict")
        form = record.form
        if form.kind in ("none", "tree") or is_torch_only(form.dtype):
            raise ValueError({"none": "None", "tree": "an irregular value"}.get(form.kind, form.dtype))
        if form.kind in ("text", "bytes"):
            strings = np.array(decode(record), object)
            encoded = [self._admit_string(key, string) for string in strings.flat]
            self._hash += checksum_any(np.array(encoded, object).reshape(record.shape).tolist())
        else:
            self._hash += checksum_any(decode(record) if form.kind == "number" else np.empty(record.shape))
        return record._replace(form=form._replace(ints=())) if form.ints else record

    def _admit_string(self, key: str, string: str | bytes) -> bytes:
        data = self._encode(string)
        if data.endswith(b"\0") or (self._vlen and isinstance(string, str) and b"\0" in data):
            raise ValueError(f"the NUL in {data!r:.60}")
        characters, size = self._widths.get(key, (1, 1))
        self._widths[key] = max(characters, len(string)), max(size, len(data))
        return data

    def _encode(self, string: str | bytes) -> bytes:
        try:
            return string.encode(self._encoding) if isinstance(string, str) else string
        except UnicodeError:
            raise ValueError(f"{string!r:.60} in {self._encoding}") from None

    def write(self, path: Path, overwrite: bool, fields: Mapping[str, Field], attributes: Mapping[str, Any]) -> None:
        added, dtypes, forms = [], {}, {}
        with (
            publish(path, None, overwrite=overwrite) as descriptor,
            create_hdf(descriptor, self._file_kwds) as file,
        ):
            for key, field in fields.items():
                shapes, shape_key = field.shapes(), key + attributes["shape_suffix"]
                source, stored = self._dtypes(key, field)
                shape = (len(field), *shapes.max(0).tolist())
                _fill(file.create_dataset(key, shape, stored, **self._options(shape)), field, self)
                if shape_key in fields:
                    _check_own_shapes(fields[shape_key], shapes)
                elif (shapes != shapes[0]).any():
                    dtype = "<i4" if shapes.max() < 2**31 else "<i8"
                    file.create_dataset(shape_key, data=shapes, dtype=dtype, fillvalue=-1)
                    added.append(shape_key)
                dtypes[key] = str(source)
                distinct = {variant.form for variant in field.variants if variant.form.kind == field.kind}
                if len(distinct) == 1:
                    forms[key] = distinct.pop().to_json()
            written = {
                **attributes,
                "added_columns": added,
                "global_hash_value": self._hash % 2**31,
                "load_as_complex": {},
                "src_np_dtypes": dtypes,
                "store_complex_as_real": False,
                "torchwrench_version": "unknown",
                FORMS_ATTRIBUTE: json.dumps(forms),
                LAYOUT_ATTRIBUTE: "padded",
                VERSION_ATTRIBUTE: VERSION,
            }
            for name, value in written.items():
                file.attrs[name] = json.dumps(value) if name in JSON_ATTRIBUTES else value

    def _options(self, shape: tuple[int, ...]) -> Mapping[str, Any]:
        return self._col_kwds if math.prod(shape) else {}

    def _dtypes(self, key: str, field: Field) -> tuple[np.dtype, np.dtype]:
        """Return the column's dtype before and after encoding."""
        characters, size = self._widths.get(key, (1, 1))
        if field.kind == "text":
            return np.dtype(f"U{characters}"), h5py.string_dtype() if self._vlen else np.dtype(f"S{size}")
        dtype = np.dtype({"bytes": f"S{size}", "empty": "V1"}.get(field.kind) or storage_dtype(field.dtype))
        return dtype, dtype

    def block(self, record: Record, dtype: np.dtype) -> np.ndarray:
        if record.form.kind == "number":
            return np.ndarray(record.shape, dtype, record.payload)
        strings = np.array(decode_strings(record.payload, record.shape, record.form.kind), object)
        return np.array([self._encode(each) for each in strings.flat], dtype).reshape(record.shape)


def _fill(dataset: h5py.Dataset, field: Field, writer: PaddedWriter) -> None:
    if not dataset.size:
        return
    dtype, records = dataset.dtype, field.records()
    step = max(1, _BATCH_BYTES * len(field) // dataset.nbytes)
    for start in range(0, len(field), step):
        shape = (min(step, len(field) - start), *dataset.shape[1:])
        batch = np.full(shape, b"" if dtype.kind in "OS" else dataset.fillvalue, dtype)
        for row, record in zip(range(len(batch)), records, strict=False):
            if math.prod(record.shape):
                corner: Any = (row, *map(slice, record.shape), ...)
                batch[corner] = writer.block(record, dtype)
        dataset[start : start + len(batch)] = batch


def _check_own_shapes(field: Field, shapes: np.ndarray) -> None:
    """Readers crop by any column with the shape suffix, so one that the items bring must make sense."""
    if not shapes.shape[1]:
        return
    dtype = storage_dtype(field.dtype)
    for item, (record, limit) in enumerate(zip(field.records(), shapes, strict=True)):
        own = np.frombuffer(record.payload, dtype)
        fits = field.kind == "number" and dtype.kind in "iu" and record.shape == limit.shape
        if not (fits and ((own >= 0) & (own <= limit)).all()):
            raise misfit(item, field.keys, f"with that name, it must hold a shape within {tuple(limit.tolist())}")
