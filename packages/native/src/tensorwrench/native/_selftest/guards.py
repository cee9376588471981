"""Buffers with a band on each side, which shows a write that strays, and turns a read that strays into NaN."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

_BAND = 4096  # Bytes. It keeps the alignment of torch's allocators.
_FILL = 0xFF  # NaN in every floating type.


class GuardedMemory:
    """The inputs of one call, and an allocator for a `Target`."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._buffers: list[Tensor] = []
        self._inputs: list[tuple[Tensor, Tensor]] = []  # Each input's bytes, and a copy of them.

    def empty_strided(self, shape: Sequence[int], strides: Sequence[int], *, dtype: torch.dtype, **_: object) -> Tensor:
        return self._allocate(shape, strides, 0, dtype)

    def empty_like(self, like: Tensor) -> Tensor:
        return self._allocate(like.shape, torch.empty_like(like, device="meta").stride(), 0, like.dtype)

    def place(self, tensor: Tensor) -> Tensor:
        """Return a copy of an input on the device, laid out alike."""
        offset = int(tensor.storage_offset())
        placed = self._allocate(tensor.shape, tensor.stride(), offset, tensor.dtype)
        inside = self._buffers[-1][_BAND:-_BAND]
        inside.copy_(tensor.as_strided((len(inside) // tensor.element_size(),), (1,), 0).view(torch.uint8))
        self._inputs.append((inside, inside.clone()))
        return placed

    def erase_inputs(self) -> None:
        for inside, _ in self._inputs:
            inside.zero_()

    def restore_inputs(self) -> None:
        for inside, copy in self._inputs:
            inside.copy_(copy)

    def problems(self) -> list[str]:
        found = []
        bands = [band for buffer in self._buffers for band in (buffer[:_BAND], buffer[-_BAND:])]
        if (torch.cat(bands) != _FILL).any():
            found.append("it wrote outside a buffer")
        if not all(torch.equal(inside, copy) for inside, copy in self._inputs):
            found.append("it changed an input")
        return found

    def _allocate(self, shape: Sequence[int], strides: Sequence[int], offset: int, dtype: torch.dtype) -> Tensor:
        last = offset + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
        size = (last + 1) * dtype.itemsize if math.prod(shape) else 0
        buffer = torch.full((size + 2 * _BAND,), _FILL, dtype=torch.uint8, device=self._device)
        self._buffers.append(buffer)
        tensor = torch.empty(0, dtype=dtype, device=self._device)
        return tensor.set_(buffer.untyped_storage(), _BAND // dtype.itemsize + offset, tuple(shape), tuple(strides))
