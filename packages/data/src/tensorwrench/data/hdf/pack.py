"""Pack a dataset into one HDF5 file."""

import codecs
import contextlib
import dataclasses
import datetime
import errno
import io
import json
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, get_args

import h5py
from tqdm.auto import tqdm

from ...core import identity
from ...core._checks import as_int, check_choice
from ...core.paths import PathLike, as_path
from ._codec.format import HDF_ENCODING as HDF_ENCODING, SHAPE_SUFFIX as SHAPE_SUFFIX, ExistsMode as ExistsMode
from ._positioned import without_driver
from ._write.fields import Field, add_to_fields
from ._write.items import Encoder, Item, as_source, draw, known_length
from ._write.padded import PaddedWriter
from ._write.ragged import RaggedWriter
from ._write.spool import Scratch
from .dataset import HDFDataset


def pack_to_hdf(
    dataset: Any,
    hdf_fpath: PathLike,
    pre_transform: Callable[[Any], Any] | None = identity,
    *,
    batch_size: int = 32,
    num_workers: int | Literal["auto"] = "auto",
    skip_scan: bool = False,
    encoding: str = HDF_ENCODING,
    file_kwds: Mapping[str, Any] | None = None,
    col_kwds: Mapping[str, Any] | None = None,
    shape_suffix: str = SHAPE_SUFFIX,
    store_str_as_vlen: bool = False,
    user_attrs: Any = None,
    exists: ExistsMode = "error",
    ds_kwds: Mapping[str, Any] | None = None,
    verbose: int = 0,
    layout: Literal["ragged", "padded"] = "ragged",
    allow_empty: bool = False,
) -> HDFDataset:
    """Write every item of `dataset` to `hdf_fpath` in one pass, and open the result.

    The file appears whole or not at all: an error or a kill leaves the old one in place.

    Args:
        dataset: a sized dataset, any iterable, a DataFrame, a mapping of columns, or a mapping whose values are dict
            items. Items are dicts with the same text keys, or tuples of one length.
        hdf_fpath: where to write. Missing folders are made.
        pre_transform: applied once to each item before it is stored.
        batch_size: how many items a worker hands over at a time.
        num_workers: processes that load and transform items. Iterables are always read in this process. `"auto"`
            is 0, since only you know whether the dataset works in several processes.
        skip_scan: has no effect, since there is only one pass.
        encoding: of text in the padded layout. Ragged text is always UTF-8.
        file_kwds: passed to `h5py.File`.
        col_kwds: passed to h5py's `create_dataset` for the values, as in `{"compression": "gzip"}`.
        shape_suffix: names the column that gives the shapes of a column whose items differ in shape.
        store_str_as_vlen: in the padded layout, store text as variable-length strings.
        user_attrs: anything JSON can hold; read back as `HDFDataset.user_attrs`.
        exists: if the file exists, raise ValueError (`"error"`), open it (`"skip"`) or replace it (`"overwrite"`).
        ds_kwds: passed to the returned `HDFDataset`.
        verbose: 1 or more shows a progress bar.
        layout: `"ragged"` stores no padding; `"padded"` is what torchwrench reads.
        allow_empty: accept a dataset without items, as one shard among several may be.

    Example:
        >>> items = ({"samples": [0.5] * n, "text": "la" * n} for n in (1, 3))
        >>> pack_to_hdf(items, "songs.h5", ds_kwds={"cast": "source"})[1]
        {'samples': [0.5, 0.5, 0.5], 'text': 'lalala'}
    """
    path, col_kwds, ds_kwds = as_path(hdf_fpath), dict(col_kwds or {}), dict(ds_kwds or {})
    check_choice("exists", exists, get_args(ExistsMode))
    check_choice("layout", layout, ("ragged", "padded"))
    as_int("batch_size", batch_size, 1)
    workers = 0 if num_workers == "auto" else as_int("num_workers", num_workers, 0)
    if not isinstance(shape_suffix, str) or not shape_suffix:
        raise ValueError(f"shape_suffix must be non-empty text, got {shape_suffix!r}")
    codecs.lookup(encoding)
    HDFDataset(path, **{**ds_kwds, "open_hdf": False})  # Bad options should fail now, not after hours of packing.
    _check_storage_options(file_kwds or {}, col_kwds, layout)
    if path.is_dir():
        raise IsADirectoryError(f"hdf_fpath must name a file, but {str(path)!r} is a folder")
    if path.exists() and exists != "overwrite":
        if exists == "skip":
            return HDFDataset(path, **ds_kwds)
        raise _already_exists(path)

    attributes = {
        "creation_date": datetime.datetime.now().isoformat(timespec="seconds"),
        "encoding": encoding if layout == "padded" else HDF_ENCODING,
        "file_kwds": json.loads(json.dumps(dict(file_kwds or {}), default=str)),
        "info": _info_of(dataset),
        "pre_transform": _dotted_name(pre_transform),
        "shape_suffix": shape_suffix,
        "source_dataset": type(dataset).__name__,
        "store_str_as_vlen": bool(store_str_as_vlen) and layout == "padded",
        "user_attrs": _checked_json(user_attrs),
    }
    options = without_driver(file_kwds), col_kwds
    writer = RaggedWriter(*options) if layout == "ragged" else PaddedWriter(*options, encoding, store_str_as_vlen)
    encoder = Encoder(as_source(dataset, keep_nan=layout == "padded"), pre_transform)
    folder = path.resolve().parent
    folder.mkdir(parents=True, exist_ok=True)
    for place in (folder, *([path] if path.exists() else [])):
        if not os.access(place, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(place))

    with contextlib.ExitStack() as stack:
        scratch = stack.enter_context(contextlib.closing(Scratch(folder, writer.head)))
        fields: dict[str, Field] = {}
        length, item_type = 0, "dict"
        items: Iterable[Item] = stack.enter_context(contextlib.closing(draw(encoder, batch_size, workers)))
        if verbose > 0:
            bar = tqdm(items, f"Packing {path.name}", known_length(encoder.source), unit="item")
            stack.callback(bar.close)
            items = bar
        for this_type, values in items:
            if length == 0:
                item_type = this_type
                fields = {key: Field((key,), scratch) for key in values}
            elif this_type != item_type:
                raise ValueError(f"item {length} is a {this_type}, but earlier items are {item_type}s")
            add_to_fields(fields, writer.admit(values, length), length)
            length += 1
        if length == 0 and not allow_empty:
            raise ValueError("dataset is empty; pass allow_empty=True to write a file without items")
        for field in fields.values():
            field.settle()
        attributes |= {"length": length, "item_type": item_type}
        try:
            writer.write(path, exists == "overwrite", fields, attributes)
        except FileExistsError:  # Another process finished first.
            if exists != "skip":
                raise _already_exists(path) from None
    return HDFDataset(path, **ds_kwds)


def _already_exists(path: Path) -> ValueError:
    return ValueError(
        f"{str(path)!r} already exists; pass exists='overwrite' to replace it or exists='skip' to open it"
    )


def _check_storage_options(file_kwds: Mapping[str, Any], col_kwds: Mapping[str, Any], layout: str) -> None:
    for key in ("dtype", "shape", "data", "external", *(["scaleoffset"] if layout == "ragged" else [])):
        if col_kwds.get(key) is not None:
            raise ValueError(f"col_kwds cannot set {key!r}; to change the values, use pre_transform")
    with h5py.File(io.BytesIO(), "w", **without_driver(file_kwds)) as file:
        filters = {key: value for key, value in col_kwds.items() if key not in ("chunks", "maxshape")}
        file.create_dataset("trial", (1024,), "f4", **filters)


def _checked_json(user_attrs: Any) -> Any:
    try:
        return json.loads(json.dumps(user_attrs))
    except (TypeError, ValueError) as error:
        raise TypeError(f"user_attrs must be something JSON can hold: {error}") from None


def _info_of(dataset: Any) -> Any:
    info = getattr(dataset, "info", None)
    if dataclasses.is_dataclass(info) and not isinstance(info, type):
        info = dataclasses.asdict(info)
    return json.loads(json.dumps(dict(info), default=str, skipkeys=True)) if isinstance(info, Mapping) else {}


def _dotted_name(function: Callable[[Any], Any] | None) -> str:
    function = identity if function is None else function
    named: Any = function if hasattr(function, "__qualname__") else type(function)
    return f"{getattr(named, '__module__', 'builtins')}.{named.__qualname__}"
