"""The safetensors format."""

import io
import json
import struct
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any

import numpy as np
import torch

from .. import core
from ..core._optional import require
from ..core.make import DeviceLike, as_device
from ..core.paths import as_path
from ._files import File, is_path, name_of, open_expanded, peek, write_binary
from ._magic import HEAD_SIZE, unreadable

# Widest first, which keeps every tensor aligned. This is also the order in which the library lays tensors out.
_DTYPE_CODES = {
    getattr(torch, name): code
    for name, code in {
        "uint64": "U64",
        "int64": "I64",
        "float64": "F64",
        "complex64": "C64",
        "float32": "F32",
        "uint32": "U32",
        "int32": "I32",
        "bfloat16": "BF16",
        "float16": "F16",
        "uint16": "U16",
        "int16": "I16",
        "float8_e5m2fnuz": "F8_E5M2FNUZ",
        "float8_e4m3fnuz": "F8_E4M3FNUZ",
        "float8_e8m0fnu": "F8_E8M0",
        "float8_e4m3fn": "F8_E4M3",
        "float8_e5m2": "F8_E5M2",
        "int8": "I8",
        "uint8": "U8",
        "float4_e2m1fn_x2": "F4",  # torch counts pairs along the last axis, and the file single values.
        "bool": "BOOL",
    }.items()
    if hasattr(torch, name)
}
_DTYPES = {code: dtype for dtype, code in _DTYPE_CODES.items()}
_METADATA = "__metadata__"
_COPY_BYTES = 2 << 20
_SMALL_BYTES, _SLAB_BYTES = 128 << 10, 32 << 20


def dump_safetensors(
    tensors: Mapping[str, Any],
    fpath: File | None = None,
    metadata: Mapping[str, str] | None = None,
    *,
    overwrite: bool = True,
    make_parents: bool = True,
    convert_to_tensor: bool = False,
    return_content: bool = True,
) -> Any:
    """Encode named tensors, write them atomically to `fpath` if given, and return the bytes.

    Tensors may be transposed, sliced or tied; tied ones are stored under each name, and load as separate tensors.
    With `return_content=False` they go straight to the file and None is returned.

    >>> weight = torch.ones(2, 3)
    >>> dump_safetensors({"embed": weight, "head": weight.T}, "w.safetensors", return_content=False)
    >>> load_safetensors("w.safetensors")["head"].shape
    torch.Size([3, 2])
    """
    if not isinstance(tensors, Mapping):
        raise TypeError(f"tensors must be a mapping from names to tensors, got {type(tensors).__name__}")
    if metadata is not None and not all(isinstance(part, str) for pair in metadata.items() for part in pair):
        raise TypeError(f"metadata must map str to str, got {metadata!r:.200}")
    checked = {name: _checked(name, value, convert_to_tensor) for name, value in tensors.items()}
    rank = {dtype: index for index, dtype in enumerate(_DTYPE_CODES)}
    ordered = dict(sorted(checked.items(), key=lambda item: (rank[item[1].dtype], item[0])))

    # The library's writers cannot stream. For 400 MiB of tensors they take 410 MiB more if those are tied or
    # transposed, and 806 MiB for an open file, where this takes at most about 20.
    def encode(stream: IO[bytes]) -> None:
        stream.write(_header(ordered, metadata))
        for tensor in ordered.values():
            for block in _blocks(tensor.detach()):
                stream.write(block.view(torch.uint8).numpy().data)

    return write_binary(encode, fpath, overwrite=overwrite, make_parents=make_parents, return_content=return_content)


def load_safetensors(
    fpath: File, *, device: DeviceLike = "cpu", return_metadata: bool = False, mmap: bool = False
) -> Any:
    """Return the tensors of a safetensors file, or with `return_metadata` the pair of tensors and metadata.

    With `mmap=True` the values of a path are read on first use, so the file must not be rewritten in place meanwhile.
    """
    library = require("safetensors", "load_safetensors")
    target = as_device(device) or torch.device("cpu")
    with open_expanded(fpath) as stream:
        head = peek(stream, HEAD_SIZE)
        try:
            if is_path(fpath) and not isinstance(stream, io.BytesIO):
                with library.safe_open(as_path(fpath), framework="pt") as opened:
                    names, metadata = opened.keys(), opened.metadata()
                    tensors = {name: opened.get_tensor(name).to(target) for name in names}
                if target.type == "cpu" and not mmap:
                    tensors = dict(zip(names, _copies(tensors.values()), strict=True))
            else:
                content = stream.read()
                tensors = {name: _tensor(**entry).to(target) for name, entry in sorted(library.deserialize(content))}
                metadata = json.loads(content[8 : 8 + struct.unpack_from("<Q", content)[0]]).get(_METADATA)
        except library.SafetensorError as error:
            if head[8:9] == b"{":
                raise ValueError(f"{name_of(fpath)}: the file is cut short or damaged ({error})") from error
            raise unreadable(name_of(fpath), "safetensors", head, error) from error
    return (tensors, metadata) if return_metadata else tensors


def _copies(tensors: Iterable[torch.Tensor]) -> Iterator[torch.Tensor]:
    """Copy large tensors into slabs from numpy, which asks for huge pages. Page faults would triple the time."""
    slab = np.empty(0, np.uint8)
    for tensor in tensors:
        if tensor.nbytes < _SMALL_BYTES:
            yield tensor.clone()
            continue
        if tensor.nbytes > len(slab):
            slab = np.empty(max(tensor.nbytes, _SLAB_BYTES), np.uint8)
        own, slab = torch.from_numpy(slab[: tensor.nbytes]), slab[tensor.nbytes + -tensor.nbytes % 64 :]
        yield own.copy_(tensor.view(-1).view(torch.uint8)).view(tensor.dtype).view(tensor.shape)


def _tensor(dtype: str, shape: list[int], data: bytearray) -> torch.Tensor:
    """Do what `safetensors.torch.load` does for an entry, also for the two dtypes that it lacks."""
    flat = torch.frombuffer(data, dtype=_DTYPES[dtype]) if data else torch.empty(0, dtype=_DTYPES[dtype], device="cpu")
    return flat.view([*shape[:-1], shape[-1] // 2] if dtype == "F4" else shape)


def _checked(name: object, value: Any, convert: bool) -> torch.Tensor:
    if not isinstance(name, str) or name == _METADATA:
        raise TypeError(f"a tensor's name must be a str other than {_METADATA!r}, got {name!r}")
    if not isinstance(value, torch.Tensor):
        if not convert:
            raise TypeError(f"{name!r} must be a tensor, got {type(value).__name__}: try convert_to_tensor=True")
        value = core.ndarray_to_tensor(value) if isinstance(value, np.ndarray) else torch.as_tensor(value)
    if value.dtype not in _DTYPE_CODES:
        raise ValueError(f"{name!r} has dtype {value.dtype}, which safetensors cannot hold")
    if value.layout != torch.strided or value.is_meta or value.is_nested:
        raise ValueError(f"{name!r} must be a dense tensor with values, got layout {value.layout} on {value.device}")
    if _DTYPE_CODES[value.dtype] == "F4" and not value.ndim:
        raise ValueError(f"{name!r} has dtype {value.dtype}, which needs at least one dimension")
    return value


def _header(tensors: dict[str, torch.Tensor], metadata: Mapping[str, str] | None) -> bytes:
    entries: dict[str, Any] = {} if metadata is None else {_METADATA: dict(metadata)}
    end = 0
    for name, tensor in tensors.items():
        start, end = end, end + tensor.nbytes
        code = _DTYPE_CODES[tensor.dtype]
        shape = (*tensor.shape[:-1], 2 * tensor.shape[-1]) if code == "F4" else tensor.shape
        entries[name] = {"dtype": code, "shape": shape, "data_offsets": (start, end)}
    text = json.dumps(entries, separators=(",", ":"), ensure_ascii=False).encode()
    text += b" " * (-len(text) % 8)
    return struct.pack("<Q", len(text)) + text


def _blocks(tensor: torch.Tensor) -> Iterator[torch.Tensor]:
    """Yield the values of `tensor` in order, as contiguous CPU tensors, copying only a little at a time."""
    if tensor.numel() == 0:
        return
    if tensor.is_cpu and tensor.is_contiguous() and not (tensor.is_conj() or tensor.is_neg()):
        yield tensor.as_strided((tensor.numel(),), (1,))
    elif tensor.nbytes <= _COPY_BYTES:
        yield torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu").copy_(tensor).view(-1)
    elif len(tensor) == 1:
        yield from _blocks(tensor[0])
    else:
        for part in tensor.split(max(1, _COPY_BYTES // tensor[0].nbytes)):
            yield from _blocks(part)
