"""What an operator brings to the selftest."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .._kernels import Kernels


@dataclass(frozen=True)
class Case:
    """One call, with its gradients.

    Args:
        name: says which route through the kernels it takes.
        inputs: draws named tensors on the CPU. They reach the device with their strides and storage offsets.
        ours: returns the results for those tensors, by the public functions. It must not wait for a GPU.
        exact: returns the same results from the definition, in float64, for the tensors on the CPU.
        tolerance: the error allowed besides the rounding to a result's dtype, relative to its largest value.
        fallback_tolerance: the same for the fallback, relative to 1 if all values are smaller.
        on_host: the inputs that stay on the CPU.
        capturable: whether a CUDA graph can hold the call.
        large: whether it would take the emulator too long.
    """

    name: str
    inputs: Callable[[torch.Generator], dict[str, Tensor]]
    ours: Callable[..., Sequence[Tensor]]
    exact: Callable[..., Sequence[Tensor]]
    tolerance: float
    fallback_tolerance: float
    on_host: tuple[str, ...] = ()
    capturable: bool = True
    large: bool = False


@dataclass(frozen=True)
class Timing:
    """The same work, by us and by torch."""

    name: str
    ours: Callable[[], Any]
    torch: Callable[[], Any]


@dataclass(frozen=True)
class Entry:
    name: str
    kernels: Kernels
    cases: Callable[[], Iterable[Case]]
    timings: Callable[[torch.device], Iterable[Timing]] = lambda _: ()


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def misaligned(tensor: Tensor) -> Tensor:
    """Return a contiguous copy that starts one element into its storage."""
    return tensor.new_empty(tensor.numel() + 1)[1:].view(tensor.shape).copy_(tensor)
