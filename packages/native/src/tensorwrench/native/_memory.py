"""Tell whether a tensor's memory can be read, and bring it where a kernel reads it."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from ..core._checks import check_storage_size
from ._torch_private import INCOMPLETE, has_storage, is_intercepted, is_tracing, is_zero_tensor, without_transforms

_PLAIN_TYPES = (Tensor, torch.nn.Parameter)


def is_plain(tensors: tuple[Any, ...]) -> bool:
    """Whether these are ordinary tensors, or None after the first, and nobody needs to see an operator on them."""
    if is_intercepted() or INCOMPLETE:
        return False
    for tensor in tensors:
        if tensor is not None and (type(tensor) not in _PLAIN_TYPES or not has_storage(tensor)):
            return False
    return not tensors[0].is_meta


def has_memory(tensor: Tensor) -> bool:
    """Whether `tensor` is an ordinary one that no compiler or tracer is following."""
    if torch.compiler.is_compiling() or is_tracing():
        return False
    return type(tensor) in _PLAIN_TYPES and (INCOMPLETE or has_storage(tensor)) and not tensor.is_meta


def check_storage(name: str, tensor: Tensor | None) -> None:
    """Raise unless the storage holds every element. A tensor that is being traced has none to check."""
    if tensor is not None and has_memory(tensor) and not is_zero_tensor(tensor):
        check_storage_size(name, tensor)


def readable(names: Iterable[str], tensors: Iterable[Tensor | None]) -> tuple[Any, ...]:
    """Check the storage of each of `tensors`, and return them with real zeros in place of those that have none."""
    results = []
    for name, tensor in zip(names, tensors, strict=False):
        check_storage(name, tensor)
        results.append(
            tensor.clone() if tensor is not None and has_memory(tensor) and is_zero_tensor(tensor) else tensor
        )
    return tuple(results)


def host_values(name: str, tensor: Tensor) -> list[Any] | None:
    """Return the values of a tensor that has them on the CPU. Reading a GPU's would stall it."""
    if not (tensor.is_cpu and has_memory(tensor)):
        return None
    (tensor,) = readable([name], [tensor])
    with without_transforms():  # Under a transform, torch 2.6 cannot read even a plain tensor.
        return tensor.tolist()


def upload(name: str, tensor: Tensor, device: torch.device) -> Tensor:
    """Copy a tensor from the CPU to `device` without waiting for it."""
    on_gpu = device.type == "cuda"
    if on_gpu and torch.cuda.is_current_stream_capturing():
        raise ValueError(f"{name} must be on {device} while a CUDA graph is captured, got the CPU")
    # A fresh copy is not pinned, so the driver has read it when `to` returns, and the caller may reuse its own memory.
    return tensor.clone().to(device, non_blocking=on_gpu)
