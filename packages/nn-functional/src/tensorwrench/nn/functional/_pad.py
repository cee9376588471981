"""Pad one tensor to a given length."""

from collections.abc import Callable, Iterable
from typing import Any, Literal

import torch
from torch import Tensor

from ...core._checks import check_choice
from ...core.make import GeneratorLike, as_generator
from ._align import ALIGNS, Align, draw_offset, plan_dims
from ._checks import as_count, as_dim, check_tensor
from ._dtypes import Number, as_fill

PadMode = Literal["constant", "reflect", "replicate", "circular"]
PadValue = Number | Tensor | Callable[[Tensor], Number | Tensor]

_MODES = ("constant", "reflect", "replicate", "circular")


def pad_dim(
    x: Tensor,
    target_length: int,
    *,
    dim: int = -1,
    align: Align = "left",
    pad_value: PadValue = 0.0,
    mode: PadMode = "constant",
    generator: GeneratorLike = None,
) -> Tensor:
    """Return a copy of `x` that is at least `target_length` long along `dim`.

    Args:
        x: of any rank and dtype.
        target_length: a longer `x` is not cropped; see `pad_and_crop_dim`.
        dim: the dimension to pad.
        align: where the values of `x` go. `"center"` puts the odd position before them.
        pad_value: a number, a tensor of one value, or a function of `x` such as `torch.min`. It must fit the dtype.
        mode: as in `torch.nn.functional.pad`, but for any dimension and any amount of padding.
        generator: a generator or seed for `align="random"`.

    >>> pad_dim(torch.tensor([1, 2, 3]), 7, mode="reflect")
    tensor([1, 2, 3, 2, 1, 2, 3])
    """
    check_tensor(x, "x")
    check_choice("align", align, ALIGNS)
    plan = [(as_count(target_length, "target_length"), as_dim(dim, x.shape), align)]
    return pad_as_planned(x, plan, pad_value, mode, as_generator(generator))


def pad_dims(
    x: Tensor,
    target_lengths: Iterable[int],
    *,
    dims: Iterable[int] | Literal["auto"] | None = None,
    aligns: Align | Iterable[Align] = "left",
    pad_value: PadValue = 0.0,
    mode: PadMode = "constant",
    generator: GeneratorLike = None,
) -> Tensor:
    """Apply `pad_dim` along several dimensions, by default the last ones.

    >>> pad_dims(torch.ones(1, 1), [2, 3], aligns=["left", "right"])
    tensor([[0., 0., 1.],
            [0., 0., 0.]])
    """
    check_tensor(x, "x")
    plan = plan_dims(x.shape, target_lengths, dims, aligns)
    return pad_as_planned(x, plan, pad_value, mode, as_generator(generator))


def pad_as_planned(
    x: Tensor, plan: list[tuple[int, int, Align]], pad_value: PadValue, mode: str, generator: torch.Generator | None
) -> Tensor:
    """Pad `x` for each checked `(target length, dim, align)`."""
    check_choice("mode", mode, _MODES)
    steps = [
        (dim, length, draw_offset(length - x.shape[dim], align, generator))
        for length, dim, align in plan
        if length > x.shape[dim]
    ]
    if not steps:
        return x.clone()
    if mode != "constant":
        for dim, length, offset in steps:
            x = x.index_select(dim, _sources(x, dim, length, offset, mode))
        return x
    fill = as_pad_value(pad_value(x) if callable(pad_value) else pad_value, x.dtype)
    # torch's own pad passes the value as a double, and in torch 2.6 refuses an empty batch.
    suits_torch = isinstance(fill, (int, float)) and not abs(fill) > 2**53 and x.numel() > 0
    if suits_torch and all(isinstance(step[2], int) for step in steps):
        widths: list[Any] = [0] * (2 * x.ndim)
        for dim, length, offset in steps:
            widths[-2 * dim - 2], widths[-2 * dim - 1] = offset, length - x.shape[dim] - offset
        return torch.constant_pad_nd(x, widths, fill)
    for dim, length, offset in steps:
        canvas = filled((*x.shape[:dim], length, *x.shape[dim + 1 :]), fill, x.dtype, x.device)
        x = canvas.index_copy(dim, torch.arange(x.shape[dim], device=x.device) + offset, x)
    return x


def as_pad_value(value: Any, dtype: torch.dtype) -> Any:
    """Return `value` as a number or 0-d tensor that `dtype` holds."""
    if isinstance(value, Tensor):
        if value.numel() != 1:
            raise ValueError(f"pad_value must be a single value, got a tensor of shape {tuple(value.shape)}")
        value = value.reshape(())
    return as_fill(value, dtype, "pad_value")


def filled(shape: Iterable[int], fill: Any, dtype: torch.dtype, device: torch.device | None) -> Tensor:
    """Return `torch.full`, for a `fill` that may be a tensor."""
    if isinstance(fill, Tensor):
        return torch.empty(tuple(shape), dtype=dtype, device=device).fill_(fill)
    return torch.full(tuple(shape), fill, dtype=dtype, device=device)


def _sources(x: Tensor, dim: int, length: int, offset: int | Tensor, mode: str) -> Tensor:
    """Return, for each position of the padded dimension, the position of `x` that it repeats."""
    size = x.shape[dim]
    if size == 0:
        raise ValueError(f"mode={mode!r} needs values to repeat, but x of shape {tuple(x.shape)} is empty along {dim}")
    positions = torch.arange(length, device=x.device) - offset
    if mode == "circular":
        return positions % size
    if mode == "replicate" or size == 1:
        return positions.clamp(0, size - 1)
    return size - 1 - (positions % (2 * size - 2) - (size - 1)).abs()
