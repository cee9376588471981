"""List what a dataset or checkpoint holds, without loading its values."""

import json
import math
import os
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch

from .serialization import StandIn, load_torch, open_expanded

Row = tuple[str, str, str]  # Name, shape and dtype.


def describe(path: Path) -> str:
    """Return a table of the file's entries. The format is recognised from the content."""
    kind, rows = _read(path)
    table = [("name", "shape", "dtype"), *rows]
    name_width, shape_width = (max(len(row[column]) for row in table) for column in (0, 1))
    lines = [f"{name:<{name_width}}  {shape:<{shape_width}}  {dtype}" for name, shape, dtype in table]
    return "\n".join([f"{path}: {kind}", *lines])


def _read(path: Path) -> tuple[str, list[Row]]:
    with open_expanded(path) as file:
        start, length = file.read(16), file.seek(0, os.SEEK_END)
        file.seek(0)
        if start.startswith(b"\x93NUMPY"):
            return "numpy array", [_array_row(path.stem, file, length, path)]
        if start[8:9] == b"{" and 0 < (size := int.from_bytes(start[:8], "little")) < length:
            return "safetensors file", _safetensors_rows(file, size, length, path)
        if start.startswith(b"\x89HDF"):
            return _read_dataset(path)
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                if all(name.endswith(".npy") for name in archive.namelist()):
                    rows = [_array_row(m.filename[:-4], archive.open(m), m.file_size, path) for m in archive.infolist()]
                    return "numpy archive", rows
    if start.startswith((b"PK", b"\x80")):
        try:
            content = load_torch(path, map_location="meta", stand_ins=True)
        except NotImplementedError:  # Quantized tensors have no form without values.
            content = load_torch(path, map_location="cpu", mmap=True, stand_ins=True)
        return "torch checkpoint", list(_walk("", content, frozenset()))
    raise ValueError(f"{path} is not an HDF5 dataset, a torch checkpoint, a safetensors file or a numpy file")


def _read_dataset(path: Path) -> tuple[str, list[Row]]:
    from .data import HDFDataset

    with HDFDataset(path) as dataset:
        rows = [(name, str(shape), dtype) for name, (shape, dtype) in dataset.describe().items()]
        return f"HDF5 dataset of {len(dataset)} items (ragged columns show their largest sizes)", rows


def _array_row(name: str, file: IO[bytes], size: int, path: Path) -> Row:
    formats = np.lib.format
    read = formats.read_array_header_1_0 if formats.read_magic(file) == (1, 0) else formats.read_array_header_2_0
    shape, _, dtype = read(file)
    if not dtype.hasobject:
        _check_size(path, size, file.tell() + math.prod(shape) * dtype.itemsize)
    return name, str(shape), str(dtype)


def _check_size(path: Path, size: int, needed: int) -> None:
    if size < needed:
        raise ValueError(f"{path} is cut short: it has {size} of {needed} bytes")


def _safetensors_rows(file: IO[bytes], size: int, length: int, path: Path) -> list[Row]:
    names = {"F": "float", "BF": "bfloat", "I": "int", "U": "uint", "C": "complex", "BOOL": "bool"}
    file.seek(8)
    try:
        entries = {name: entry for name, entry in json.loads(file.read(size)).items() if name != "__metadata__"}
        needed = 8 + size + max((entry["data_offsets"][1] for entry in entries.values()), default=0)
        rows = []
        for name, entry in entries.items():
            family = entry["dtype"].rstrip("0123456789")
            dtype = entry["dtype"].replace(family, names.get(family, family), 1)
            rows.append((name, str(tuple(entry["shape"])), dtype))
    except (ValueError, LookupError, TypeError) as error:
        raise ValueError(f"{path} has a damaged safetensors header: {error}") from None
    _check_size(path, length, needed)
    return rows


def _walk(name: str, value: Any, parents: frozenset[int]) -> Iterator[Row]:
    containers = (Mapping, list, tuple)
    label = name or "(root)"
    if isinstance(value, torch.Tensor | np.ndarray):
        yield label, str(tuple(value.shape)), str(value.dtype).removeprefix("torch.")
    elif isinstance(value, StandIn):
        yield label, "", f"{type(value).__name__} (not loaded)"
        yield from _tensors_inside(name, value, set(parents))
    elif not isinstance(value, containers) or id(value) in parents:
        yield label, "", type(value).__name__
    elif isinstance(value, Mapping) and value:
        for key, child in value.items():
            yield from _walk(f"{name}.{key}" if name else str(key), child, parents | {id(value)})
    elif any(isinstance(child, (torch.Tensor, np.ndarray, StandIn, *containers)) for child in value):
        yield from _walk(name, dict(enumerate(value)), parents | {id(value)})
    else:
        yield label, f"({len(value)},)", type(value).__name__


def _tensors_inside(name: str, value: Any, seen: set[int]) -> Iterator[Row]:
    """List only the tensors of an object that was not loaded. A pickled model's get the names of its state dict."""
    if isinstance(value, torch.Tensor):
        yield from _walk(name, value, frozenset())
    elif isinstance(value, StandIn | Mapping | list | tuple) and id(value) not in seen:
        seen.add(id(value))
        if isinstance(value, StandIn):
            children: Any = [("", part) for part in value.content]
        else:
            children = value.items() if isinstance(value, Mapping) else enumerate(value)
        for key, child in children:
            unnamed = key in ("", "_modules", "_parameters", "_buffers")
            yield from _tensors_inside(name if unnamed else f"{name}.{key}".removeprefix("."), child, seen)
