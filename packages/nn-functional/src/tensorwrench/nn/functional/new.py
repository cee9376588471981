"""torch's constructors, with the rank in their type, and with names for dtypes and devices and seeds for generators."""

from collections.abc import Callable, Sequence
from typing import Any, overload

import torch
from torch import Tensor

from ...core.make import DeviceLike, DTypeLike, GeneratorLike, as_device, as_dtype, as_generator
from ...types import Tensor0D, Tensor1D, Tensor2D, Tensor3D
from ._dtypes import Number, as_fill
from ._ranked import from_shape, from_sizes


@from_sizes
def zeros(
    size: int | Sequence[int],
    *sizes: int,
    dtype: DTypeLike = None,
    device: DeviceLike = None,
    out: Tensor | None = None,
    layout: torch.layout | None = None,
    pin_memory: bool | None = False,
    requires_grad: bool | None = False,
) -> Tensor:
    """Return a tensor of zeros.

    >>> zeros((1, 2), dtype="long")
    tensor([[0, 0]])
    """
    return _make(torch.zeros, (size, *sizes), dtype, device, out, layout, pin_memory, requires_grad)


@from_sizes
def ones(
    size: int | Sequence[int],
    *sizes: int,
    dtype: DTypeLike = None,
    device: DeviceLike = None,
    out: Tensor | None = None,
    layout: torch.layout | None = None,
    pin_memory: bool | None = False,
    requires_grad: bool | None = False,
) -> Tensor:
    """Return a tensor of ones."""
    return _make(torch.ones, (size, *sizes), dtype, device, out, layout, pin_memory, requires_grad)


@from_sizes
def empty(
    size: int | Sequence[int],
    *sizes: int,
    memory_format: torch.memory_format | None = None,
    dtype: DTypeLike = None,
    device: DeviceLike = None,
    out: Tensor | None = None,
    layout: torch.layout | None = None,
    pin_memory: bool | None = False,
    requires_grad: bool | None = False,
) -> Tensor:
    """Return a tensor whose values are not initialised."""
    return _make(
        torch.empty, (size, *sizes), dtype, device, out, layout, pin_memory, requires_grad, memory_format=memory_format
    )


@from_sizes
def rand(
    size: int | Sequence[int],
    *sizes: int,
    generator: GeneratorLike = None,
    dtype: DTypeLike = None,
    device: DeviceLike = None,
    out: Tensor | None = None,
    layout: torch.layout | None = None,
    pin_memory: bool | None = False,
    requires_grad: bool | None = False,
) -> Tensor:
    """Return uniform random values from 0 up to 1."""
    return _make(torch.rand, (size, *sizes), dtype, device, out, layout, pin_memory, requires_grad, generator)


@from_sizes
def randn(
    size: int | Sequence[int],
    *sizes: int,
    generator: GeneratorLike = None,
    dtype: DTypeLike = None,
    device: DeviceLike = None,
    out: Tensor | None = None,
    layout: torch.layout | None = None,
    pin_memory: bool | None = False,
    requires_grad: bool | None = False,
) -> Tensor:
    """Return standard normal random values."""
    return _make(torch.randn, (size, *sizes), dtype, device, out, layout, pin_memory, requires_grad, generator)


@from_shape
def full(
    size: Sequence[int],
    fill_value: Number,
    *,
    dtype: DTypeLike = None,
    device: DeviceLike = None,
    out: Tensor | None = None,
    layout: torch.layout | None = None,
    pin_memory: bool | None = False,
    requires_grad: bool | None = False,
) -> Tensor:
    """Return a tensor of `fill_value`, which must fit `dtype`."""
    dtype = as_dtype(dtype)
    if dtype is not None:
        fill_value = as_fill(fill_value, dtype, "fill_value")
    return _make(torch.full, (size, fill_value), dtype, device, out, layout, pin_memory, requires_grad)


@overload
def randint(low: int, high: int, size: tuple[()], **options: Any) -> Tensor0D: ...
@overload
def randint(low: int, high: int, size: tuple[int], **options: Any) -> Tensor1D: ...
@overload
def randint(low: int, high: int, size: tuple[int, int], **options: Any) -> Tensor2D: ...
@overload
def randint(low: int, high: int, size: tuple[int, int, int], **options: Any) -> Tensor3D: ...
@overload
def randint(low: int, high: int, size: Sequence[int], **options: Any) -> Tensor: ...
def randint(  # type: ignore[misc]
    low: int,
    high: int,
    size: Sequence[int],
    *,
    generator: GeneratorLike = None,
    dtype: DTypeLike = None,
    device: DeviceLike = None,
    out: Tensor | None = None,
    layout: torch.layout | None = None,
    pin_memory: bool | None = False,
    requires_grad: bool | None = False,
) -> Tensor:
    """Return uniform random integers from `low` up to `high`, which is left out."""
    return _make(torch.randint, (low, high, size), dtype, device, out, layout, pin_memory, requires_grad, generator)


def randperm(
    n: int,
    *,
    generator: GeneratorLike = None,
    dtype: DTypeLike = "long",
    device: DeviceLike = None,
    out: Tensor | None = None,
    layout: torch.layout | None = None,
    pin_memory: bool | None = False,
    requires_grad: bool | None = False,
) -> Tensor1D:
    """Return the integers below `n` in random order.

    >>> randperm(3, generator=0)
    tensor([2, 0, 1])
    """
    return _make(torch.randperm, (n,), dtype, device, out, layout, pin_memory, requires_grad, generator)


def arange(
    *args: float,
    dtype: DTypeLike = None,
    device: DeviceLike = None,
    out: Tensor | None = None,
    layout: torch.layout | None = None,
    pin_memory: bool | None = False,
    requires_grad: bool | None = False,
    **kwargs: float,
) -> Tensor1D:
    """Return evenly spaced values, given `end`, `start, end` or `start, end, step`, by position or by name."""
    return _make(torch.arange, args, dtype, device, out, layout, pin_memory, requires_grad, None, **kwargs)


def _make(
    constructor: Callable[..., Tensor],
    args: tuple[Any, ...],
    dtype: DTypeLike,
    device: DeviceLike,
    out: Tensor | None,
    layout: torch.layout | None,
    pin_memory: bool | None,
    requires_grad: bool | None,
    generator: GeneratorLike = None,
    **options: Any,
) -> Any:
    if dtype is not None:
        options["dtype"] = as_dtype(dtype)
    if device is not None:
        options["device"] = as_device(device)
    if out is not None:
        options["out"] = out
    if layout is not None:
        options["layout"] = layout
    if pin_memory:
        options["pin_memory"] = True
    if generator is not None:
        source = options["generator"] = as_generator(generator)
        target = options.get("device")
        if (
            source is not None
            and target is not None
            and out is None
            and target.type not in (source.device.type, "meta")
        ):
            # A seed makes a CPU generator: draw there, so that it gives the same values for every device.
            drawn = constructor(*args, **{**options, "device": source.device})
            return drawn.to(target, non_blocking=drawn.is_cpu).requires_grad_(bool(requires_grad))
    if requires_grad:
        options["requires_grad"] = True
    return constructor(*args, **options)
