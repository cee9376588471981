"""Split a padded batch into its sequences."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ._checks import as_dim, check_between
from ._dtypes import is_exact
from ._rows import nest


def split_by_lengths(x: Tensor, lengths: Tensor | Sequence[Any], dim: int) -> list[Any]:
    """Cut `x` along `dim`. The lengths index the first of the other dimensions, and each gives a level of lists."""
    lengths = torch.as_tensor(lengths, device="cpu")
    batch = x.shape[:dim] + x.shape[dim + 1 :]
    if lengths.ndim == 0 or lengths.shape != batch[: lengths.ndim]:
        raise ValueError(
            f"lengths must have the shape {tuple(batch)} or a start of it, for x of shape {tuple(x.shape)} "
            f"and dim={dim}, got {tuple(lengths.shape)}"
        )
    if not is_exact(lengths.dtype) and (lengths != lengths.round()).any():
        raise ValueError(f"lengths must be whole numbers, got {lengths.tolist()}")
    lengths = lengths.long()
    check_between(lengths, 0, x.shape[dim], f"lengths must be from 0 to {x.shape[dim]}, the size of x along dim")
    inner = max(dim - lengths.ndim, 0)

    def split(block: Tensor, sizes: Any) -> Any:
        if isinstance(sizes, list):
            return [split(row, size) for row, size in zip(block.unbind(), sizes, strict=True)]
        return block.narrow(inner, 0, sizes)

    return split(x.movedim(dim, lengths.ndim + inner), lengths.tolist())


def split_by_mask(x: Tensor, mask: Tensor, dim: int) -> list[Any]:
    """Keep the positions along `dim` where `mask` is true. A mask with fewer dimensions than `x` has time last."""
    given = tuple(mask.shape)
    mask = mask.bool().movedim(as_dim(dim, mask.shape), -1) if mask.ndim == x.ndim else mask.bool()
    batch = x.shape[:dim] + x.shape[dim + 1 :]
    while 2 < mask.ndim <= x.ndim and mask.shape[-2] == 1 and batch[mask.ndim - 2] != 1:
        mask = mask.squeeze(-2)
    levels = mask.ndim - 1
    if levels < 1 or mask.shape != (*batch[:levels], x.shape[dim]):
        raise ValueError(
            f"non_pad_mask must have the shape of x, {tuple(x.shape)}, or the shape {(batch[0], x.shape[dim])}, "
            f"got {given}"
        )
    inner = max(dim - levels, 0)
    kept = x.movedim(dim, levels)[mask].movedim(0, inner)
    return nest(
        list(kept.split(mask.sum(-1).flatten().tolist(), inner)) if 0 not in batch[:levels] else [], batch[:levels]
    )
