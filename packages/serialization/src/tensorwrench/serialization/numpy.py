"""numpy's `.npy` and `.npz` files."""

import io
import zipfile
from collections.abc import Mapping
from types import SimpleNamespace
from typing import IO, Any, Literal, TypeAlias

import numpy as np
import torch

from .. import core
from ..core._checks import check_choice
from ..core._deprecation import deprecated_alias
from ..core.paths import as_path
from ._files import File, is_path, name_of, open_expanded, peek, suffix_of, write_binary
from ._magic import HEAD_SIZE, is_torch_archive, unreadable

NumpyFormat: TypeAlias = Literal["npy", "npz"]


def dump_ndarray(
    obj: Any,
    fpath: File | None = None,
    *args: Any,
    np_format: NumpyFormat | None = "npy",
    overwrite: bool = True,
    make_parents: bool = True,
    return_content: bool = True,
    **kwargs: Any,
) -> Any:
    """Encode an array or a mapping of arrays, write it atomically to `fpath` if given, and return the bytes.

    A mapping is always written as npz. `np_format=None` follows the extension. Other arguments are those of `np.save`
    or `np.savez`, except that Python objects need `allow_pickle=True`.

    >>> _ = dump_ndarray({"mean": np.zeros(2)}, "stats.npz")
    >>> load_ndarray("stats.npz")["mean"]
    array([0., 0.])
    """
    check_choice("np_format", np_format, ("npy", "npz", None))
    if np_format is None:
        np_format = "npz" if suffix_of(fpath) == ".npz" else "npy"
    zipped = np_format == "npz" or isinstance(obj, Mapping)
    if args and not zipped:
        kwargs["allow_pickle"], *args = args  # type: ignore[assignment]
    allow_pickle = kwargs.pop("allow_pickle", False)
    if not zipped and (args or kwargs):
        raise TypeError(f"an npy file holds one array, so {list(kwargs) or 'more arguments'} need np_format='npz'")

    def encode(stream: IO[bytes]) -> None:
        if not zipped:
            _write_array(stream, obj, allow_pickle)
            return
        named = obj if isinstance(obj, Mapping) else {}
        unnamed = args if isinstance(obj, Mapping) else (obj, *args)
        entries = [*named.items(), *((f"arr_{index}", value) for index, value in enumerate(unnamed)), *kwargs.items()]
        keys = [key for key, _ in entries]
        if not all(isinstance(key, str) for key in keys) or len(set(keys)) < len(keys):
            raise ValueError(f"the names in an npz file must be distinct strings, got {keys!r:.200}")
        # np.savez takes names as keywords, so it cannot store "file" and silently drops "allow_pickle".
        with zipfile.ZipFile(stream, "w") as archive:
            for key, value in entries:
                with archive.open(f"{key}.npy", "w", force_zip64=True) as entry:
                    _write_array(entry, value, allow_pickle)

    return write_binary(encode, fpath, overwrite=overwrite, make_parents=make_parents, return_content=return_content)


def load_ndarray(fpath: File, *args: Any, **kwargs: Any) -> Any:
    """Return the array of an npy file, or the `NpzFile` mapping of an npz file, whatever the extension.

    Other arguments are those of `np.load`. Arrays of Python objects need `allow_pickle=True`, which can run code.
    """
    with open_expanded(fpath) as stream:
        head = peek(stream, HEAD_SIZE)
        if is_torch_archive(head):  # numpy would list its entries as if they were arrays.
            raise unreadable(name_of(fpath), "a numpy file", head, "")
        source: Any = stream
        if is_path(fpath) and not isinstance(stream, io.BytesIO):
            source = as_path(fpath)
        elif head.startswith(b"PK"):  # Its arrays are read later, when the caller may have closed the file.
            source = io.BytesIO(stream.read())
        try:
            return np.load(source, *args, **kwargs)
        except (ValueError, EOFError, zipfile.BadZipFile) as error:
            if head.startswith((b"\x93NUMPY", b"PK")):
                raise ValueError(f"{name_of(fpath)}: {error}") from error
            raise unreadable(name_of(fpath), "a numpy file", head, "it does not start like one") from error


def _write_array(stream: IO[bytes], value: Any, allow_pickle: bool) -> None:
    array = core.tensor_to_ndarray(value) if isinstance(value, torch.Tensor) else np.asanyarray(value)
    if isinstance(array, np.ma.MaskedArray):
        raise TypeError("numpy files cannot hold a masked array: save its data and its mask apart")
    if array.dtype.hasobject and not allow_pickle:
        raise ValueError(
            f"cannot save {type(value).__name__} of dtype {array.dtype}, which holds Python objects: "
            "convert it, or pass allow_pickle=True both here and when loading"
        )
    # Given a real file, numpy writes through C's stdio and misses a failure in the last block. Given another stream,
    # it copies 16 MiB at a time, which takes 31 ms of CPU for 64 MiB where the plain write below takes 20.
    if array.dtype.kind in "biufc" and array.flags.c_contiguous and array.size:
        np.lib.format.write_array_header_1_0(stream, np.lib.format.header_data_from_array_1_0(array))
        stream.write(np.asarray(array).reshape(-1).view(np.uint8).data)
    else:
        np.lib.format.write_array(SimpleNamespace(write=stream.write), array, allow_pickle=allow_pickle)


dumps_ndarray = save_ndarray = dump_ndarray
loads_ndarray = read_ndarray = load_ndarray
dump_numpy = deprecated_alias(dump_ndarray, "dump_numpy")
load_numpy = deprecated_alias(load_ndarray, "load_numpy")
