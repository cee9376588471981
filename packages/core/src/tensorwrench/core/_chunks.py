"""Read tensors and arrays in C order, a chunk at a time, so that hashing needs little memory."""

import math
from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np
import numpy.typing as npt
import torch

A = TypeVar("A", torch.Tensor, npt.NDArray[Any])

CHUNK_BYTES = 1 << 20


def iter_chunks(x: A) -> Iterator[A]:
    """Yield views of about `CHUNK_BYTES` at most, which together hold the elements of `x` in C order."""
    size = math.prod(x.shape) * x.itemsize
    if size <= CHUNK_BYTES or x.ndim == 0:
        if size:
            yield x
    elif rows := CHUNK_BYTES // (size // len(x)):
        for start in range(0, len(x), rows):
            yield x[start : start + rows]
    else:
        for index in range(len(x)):
            yield from iter_chunks(x[index, ...])


def raw_bytes(chunk: torch.Tensor | npt.NDArray[Any]) -> memoryview:
    """Return the bytes of a chunk in C order, without a copy where they already lie so."""
    if isinstance(chunk, np.ndarray):
        return np.ascontiguousarray(chunk).reshape(-1).view(np.uint8).data
    dense = chunk.cpu().resolve_conj().resolve_neg().contiguous()
    # A tensor of one element counts as contiguous whatever its stride, which view would reject.
    return dense.as_strided((dense.numel(),), (1,)).view(torch.uint8).numpy().data
