"""HDF5 datasets, through the distribution tensorwrench-data."""

import errno
import os
import shutil
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from ..core._lazy import import_sibling
from ..core.paths import as_path
from ._files import File, is_path, open_binary, write_binary


def dump_hdf(
    dataset: Any,
    hdf_fpath: File,
    *args: Any,
    overwrite: bool | None = None,
    make_parents: bool = True,
    return_content: bool = True,
    **kwargs: Any,
) -> Any:
    """Pack `dataset` with `pack_to_hdf`, which takes the other arguments, and return it as an open `HDFDataset`.

    An existing file is an error unless `overwrite` is true or `exists` says otherwise. With `return_content=False`
    the file is left closed and None is returned.
    """
    pack = _data("dump_hdf").pack_to_hdf
    if overwrite is not None and "exists" in kwargs:
        raise ValueError(f"pass overwrite or exists, not both: got {overwrite} and {kwargs['exists']!r}")
    if is_path(hdf_fpath):
        path = as_path(hdf_fpath)
        if not make_parents and not path.parent.is_dir():
            raise FileNotFoundError(errno.ENOENT, "The folder is missing, and make_parents is False", str(path.parent))
        if overwrite is False and path.exists():
            raise FileExistsError(errno.EEXIST, "File exists, and overwrite is False", str(path))
        packed = pack(dataset, path, *args, **{"exists": "overwrite" if overwrite else "error", **kwargs})
    else:
        packed = _in_temporary_file(lambda path: _pack_and_copy(pack(dataset, path, *args, **kwargs), path, hdf_fpath))
    if return_content:
        return packed
    packed.close()
    return None


def load_hdf(hdf_fpath: File, **kwargs: Any) -> Any:
    """Open a file as an `HDFDataset`, which takes the keywords. An open file is first copied to a temporary one."""
    dataset = _data("load_hdf").HDFDataset
    if is_path(hdf_fpath):
        return dataset(as_path(hdf_fpath), **kwargs)

    def copy_and_open(path: Path) -> Any:
        with open_binary(hdf_fpath) as source, path.open("wb") as copy:
            shutil.copyfileobj(source, copy)
        return dataset(path, **kwargs)

    return _in_temporary_file(copy_and_open)


def _data(feature: str) -> Any:
    return import_sibling("..data", __package__, feature)


def _pack_and_copy(packed: Any, path: Path, file: File) -> Any:
    def copy(stream: IO[bytes]) -> None:
        with path.open("rb") as source:
            shutil.copyfileobj(source, stream)

    write_binary(copy, file, overwrite=True, make_parents=False, return_content=False)
    return packed


def _in_temporary_file(make: Callable[[Path], Any]) -> Any:
    """Return the dataset that `make` opens at a temporary path, which lasts as long as the dataset does."""
    folder, owner = tempfile.mkdtemp(), os.getpid()

    def remove() -> None:
        if os.getpid() == owner:  # Not in a forked worker.
            shutil.rmtree(folder, ignore_errors=True)

    try:
        dataset = make(Path(folder, "dataset.hdf"))
    except BaseException:
        remove()
        raise
    weakref.finalize(dataset, remove)
    return dataset


read_hdf = load_hdf
