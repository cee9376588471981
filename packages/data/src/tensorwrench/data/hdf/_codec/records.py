"""Take a value apart into flat bytes, a shape and a form, and put it back together."""

import contextlib
import itertools
import math
from collections.abc import Callable, Collection, Mapping
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np
import torch

from ..._pandas import is_missing
from .dtypes import convert, from_tensor, is_number, storage_dtype, to_tensor
from .format import as_bytes


class Form(NamedTuple):
    """What a value was in Python, which its bytes and shape do not tell."""

    kind: str  # number, text, bytes, empty, tree, dict or none
    leaf: str = ""  # The type inside the containers.
    dtype: str = ""
    containers: tuple[str, ...] = ()  # "list" or "tuple", for each leading axis.
    ints: tuple[int, ...] = ()  # Where a list of floats held ints.

    @classmethod
    def from_json(cls, entry: Mapping[str, Any]) -> "Form":
        fields: dict[str, Any] = {key: tuple(v) if isinstance(v, list) else v for key, v in entry.items()}
        return cls(**fields)

    def to_json(self) -> dict[str, Any]:
        return {key: value for key, value in self._asdict().items() if value}


def shares_tree(forms: Collection[Form]) -> bool:
    """Tell whether values that make no regular column may still share one: tuples and irregular lists hold anything."""
    return all(form.containers for form in forms) and any(f.kind == "tree" or f.containers[0] == "tuple" for f in forms)


class Record(NamedTuple):
    """One value, ready to store."""

    form: Form
    shape: tuple[int, ...] = ()
    payload: Any = b""  # bytes or a flat uint8 array
    length: int = 0  # Of a single text or bytes value.


NONE = Record(Form("none"))

_PYTHON_DTYPES: dict[type, str] = {bool: "|b1", int: "<i8", float: "<f8", complex: "<c16"}
_PYTHON_FORMS = {kind: Form("number", "python", dtype) for kind, dtype in _PYTHON_DTYPES.items()}
_STR = Form("text", "str")
# In the order they are tried, subclasses first: name, type, kind.
_STRING_TYPES: list[tuple[str, type, str]] = [
    ("scalar", np.str_, "text"),
    ("scalar", np.bytes_, "bytes"),
    ("str", str, "text"),
    ("bytes", bytes, "bytes"),
    ("bytearray", bytearray, "bytes"),
    ("path", Path, "text"),
    ("posix_path", PurePosixPath, "text"),
    ("windows_path", PureWindowsPath, "text"),
]
_STRING_MAKERS: dict[tuple[str, str], Callable[[Any], Any]] = {(kind, name): t for name, t, kind in _STRING_TYPES}


def flatten(value: Any) -> Record | None:
    """Return the record of `value`, or None unless it is a regular block of numbers, of text or of bytes."""
    if type(value) is str:
        return Record(_STR, (), value.encode("utf-8", "surrogatepass"), len(value))
    if type(value) is int and -(2**63) <= value < 2**63:
        return Record(_PYTHON_FORMS[int], (), value.to_bytes(8, "little", signed=True))
    if value is None or is_missing(value):
        return NONE

    leaves, types = [value], {type(value)}
    shape: tuple[int, ...] = ()
    containers: tuple[str, ...] = ()
    while container := _container_name(types):
        sizes = set(map(len, leaves))
        if len(sizes) > 1:
            return None
        if len(shape) >= 64:
            raise ValueError("a list holds itself, or is nested more than 64 deep")
        shape, containers = (*shape, *sizes), (*containers, container)
        leaves = leaves[0] if len(leaves) == 1 else list(itertools.chain.from_iterable(leaves))
        types = set(map(type, leaves))

    if not types:
        return Record(Form("empty", containers=containers), shape)
    if len(types) > 1:
        return _flatten_mixed(leaves, shape, containers) if types == {int, float} else None
    (leaf_type,) = types
    for name, string_type, kind in _STRING_TYPES:
        if issubclass(leaf_type, string_type):
            return _flatten_strings(leaves, shape, Form(kind, name, "", containers))
    if issubclass(leaf_type, torch.Tensor | np.ndarray | np.generic):
        return _flatten_arrays(leaves, shape, containers)
    for number_type, dtype in _PYTHON_DTYPES.items():
        if issubclass(leaf_type, number_type):
            if number_type is int and max(leaves) >= 2**63 and min(leaves) >= 0:
                dtype = "<u8"
            with contextlib.suppress(OverflowError):
                return Record(Form("number", "python", dtype, containers), shape, np.array(leaves, dtype).tobytes())
    return None


def _container_name(types: set[type]) -> str | None:
    for container in (list, tuple):
        if types and all(issubclass(each, container) for each in types):
            return container.__name__
    return None


def _flatten_mixed(leaves: list[Any], shape: tuple[int, ...], containers: tuple[str, ...]) -> Record | None:
    ints = tuple(index for index, leaf in enumerate(leaves) if type(leaf) is int)
    if any(abs(leaves[index]) > 2**53 for index in ints):
        return None
    return Record(Form("number", "python", "<f8", containers, ints), shape, np.array(leaves, "<f8").tobytes())


def _flatten_strings(leaves: list[Any], shape: tuple[int, ...], form: Form) -> Record:
    if form.kind == "text":
        leaves = [str(leaf) if isinstance(leaf, PurePath) else leaf for leaf in leaves]
        pieces = [str.encode(leaf, "utf-8", "surrogatepass") for leaf in leaves]
    else:
        pieces = [bytes(memoryview(leaf)) if isinstance(leaf, bytearray) else leaf[:] for leaf in leaves]
    if not shape:
        return Record(form, (), pieces[0], len(leaves[0]))
    return Record(form, shape, b"".join([np.array([len(piece) for piece in pieces], "<u4").tobytes(), *pieces]))


def _flatten_arrays(leaves: list[Any], shape: tuple[int, ...], containers: tuple[str, ...]) -> Record | None:
    if isinstance(leaves[0], torch.Tensor):
        leaf, pairs = "tensor", [from_tensor(each) for each in leaves]
    elif type(leaves[0]).__name__ in ("MaskedArray", "MaskedConstant"):
        raise TypeError("a masked array would lose its mask; store its data and its mask under two keys")
    else:
        leaf = "array" if isinstance(leaves[0], np.ndarray) else "scalar"
        pairs = [(np.asarray(each), each.dtype.str) for each in leaves]
    first, dtype = pairs[0]
    if any(array.shape != first.shape or name != dtype for array, name in pairs[1:]):
        return None
    block = first if len(pairs) == 1 else np.stack([array for array, _ in pairs])
    shape = (*shape, *first.shape)
    if first.dtype.kind in "US":
        kind = "text" if first.dtype.kind == "U" else "bytes"
        return _flatten_strings(block.reshape(-1).tolist(), shape, Form(kind, leaf, dtype, containers))
    if first.dtype == "V1" and not block.size:  # How a column of empty lists reads back.
        return Record(Form("empty", leaf, "", containers), shape)
    if not is_number(first.dtype):
        return None
    payload = as_bytes(convert(block, storage_dtype(dtype)))
    return Record(Form("number", leaf, dtype, containers), shape, payload)


def decode_strings(payload: Any, shape: tuple[int, ...], kind: str) -> Any:
    """Return the str or bytes in `payload`, or an object array of them if `shape` has axes."""
    if not shape:
        return str(payload, "utf-8", "surrogatepass") if kind == "text" else bytes(payload)
    data, count = bytes(payload), math.prod(shape)
    ends = itertools.accumulate(np.frombuffer(data, "<u4", count).tolist(), initial=4 * count)
    pieces = [data[start:end] for start, end in itertools.pairwise(ends)]
    strings = [piece.decode("utf-8", "surrogatepass") for piece in pieces] if kind == "text" else pieces
    return np.array(strings, object).reshape(shape)


def decode(record: Record) -> Any:
    """Return the block in a record made by `flatten`: an array that owns its memory, a str, bytes or None."""
    kind = record.form.kind
    if kind == "number":
        return np.ndarray(record.shape, storage_dtype(record.form.dtype), record.payload).copy()
    if kind == "empty":
        return np.empty(record.shape, "V1")
    return None if kind == "none" else decode_strings(record.payload, record.shape, kind)


def rebuild(block: Any, form: Form) -> Any:
    """Return the value that was flattened into `block` and `form`. The block may have been promoted since."""
    if form.kind == "number":
        dtype = np.dtype(form.dtype) if form.leaf == "array" else storage_dtype(form.dtype)
        if block.dtype != dtype:
            block = (block if dtype.kind == "c" else block.real).astype(dtype)
        if form.ints:
            block = block.astype(object)
            for index in form.ints:
                block.flat[index] = int(block.flat[index])
    elif form.kind != "empty":
        if not form.containers and form.leaf != "array":
            return _STRING_MAKERS[form.kind, form.leaf](block)
        block = np.array(block, form.dtype or object)
    return _nest(block, form, form.containers)


def _nest(block: np.ndarray, form: Form, containers: tuple[str, ...]) -> Any:
    if form.leaf in ("python", "str", "bytes") and "tuple" not in containers:
        return block.tolist()
    if containers:
        parts = [_nest(block[index, ...], form, containers[1:]) for index in range(len(block))]
        return tuple(parts) if containers[0] == "tuple" else parts
    if form.leaf == "tensor":
        return to_tensor(block, form.dtype)
    if form.leaf == "array":
        return block
    return block[()] if form.kind == "number" else _STRING_MAKERS[form.kind, form.leaf](block[()])
