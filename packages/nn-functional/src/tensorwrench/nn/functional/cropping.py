"""Crop tensors to a given length."""

from collections.abc import Iterable
from typing import Literal

import torch
from torch import Tensor

from ...core._checks import check_choice
from ...core.make import GeneratorLike, as_generator
from ._align import ALIGNS, Align, draw_offset, plan_dims
from ._checks import as_count, as_dim, check_tensor
from ._pad import PadMode, PadValue, pad_dim

CropAlign = Align


def crop_dim(
    x: Tensor, target_length: int, *, dim: int = -1, align: CropAlign = "left", generator: GeneratorLike = None
) -> Tensor:
    """Return at most `target_length` consecutive positions of `x` along `dim`, as a view where possible.

    `align` says which are kept. `"center"` drops the odd position at the start, and `"random"` draws every
    offset with the same chance.

    >>> crop_dim(torch.arange(5), 2, align="right")
    tensor([3, 4])
    """
    check_tensor(x, "x")
    check_choice("align", align, ALIGNS)
    return _crop(x, as_count(target_length, "target_length"), as_dim(dim, x.shape), align, as_generator(generator))


def crop_dims(
    x: Tensor,
    target_lengths: Iterable[int],
    *,
    dims: Iterable[int] | Literal["auto"] | None = "auto",
    aligns: CropAlign | Iterable[CropAlign] = "left",
    generator: GeneratorLike = None,
) -> Tensor:
    """Apply `crop_dim` along several dimensions, by default the last ones."""
    check_tensor(x, "x")
    source = as_generator(generator)
    for length, dim, align in plan_dims(x.shape, target_lengths, dims, aligns):
        x = _crop(x, length, dim, align, source)
    return x


def pad_and_crop_dim(
    x: Tensor,
    target_length: int,
    *,
    align: Align = "left",
    pad_value: PadValue = 0.0,
    dim: int = -1,
    mode: PadMode = "constant",
    generator: GeneratorLike = None,
) -> Tensor:
    """Return a copy of `x` that is exactly `target_length` long along `dim`, by `crop_dim` or `pad_dim`.

    >>> pad_and_crop_dim(torch.arange(2), 3, pad_value=-1), pad_and_crop_dim(torch.arange(5), 3)
    (tensor([ 0,  1, -1]), tensor([0, 1, 2]))
    """
    source = as_generator(generator)
    x = crop_dim(x, target_length, dim=dim, align=align, generator=source)
    return pad_dim(x, target_length, dim=dim, align=align, pad_value=pad_value, mode=mode, generator=source)


def _crop(x: Tensor, length: int, dim: int, align: str, generator: torch.Generator | None) -> Tensor:
    slack = x.shape[dim] - length
    if slack <= 0:
        return x
    offset = draw_offset(slack, align, generator)
    if isinstance(offset, Tensor):
        return x.index_select(dim, torch.arange(length, device=x.device) + offset)
    return x.narrow(dim, offset, length)
