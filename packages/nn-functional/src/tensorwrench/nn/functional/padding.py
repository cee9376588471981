"""Pad tensors, and build and join padded batches."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ...core._checks import check_choice
from ...core.make import DeviceLike, DTypeLike, GeneratorLike, as_device, as_dtype, as_generator
from ._align import ALIGNS, Align
from ._checks import as_dim, can_copy_in_place, check_between, check_tensor, is_readable
from ._convert import send
from ._dtypes import Number, is_exact
from ._nested import Nested, Stacker
from ._pad import (
    PadMode as PadMode,
    PadValue as PadValue,
    as_pad_value,
    filled,
    pad_dim as pad_dim,
    pad_dims as pad_dims,
)
from .mask import lengths_to_pad_mask, tensors_list_to_lengths

PadAlign = Align

_LONG_ROW = 1 << 13  # From this many elements in a sequence, copying row by row beats one gather on the CPU.


class PaddedValue(NamedTuple):
    """A padded batch, and the length of each of its sequences."""

    padded: Tensor
    lengths: Tensor


def pad_and_stack_rec(
    sequence: Any,
    pad_value: Number | Tensor = 0,
    *,
    align: PadAlign = "left",
    device: DeviceLike = None,
    dtype: DTypeLike = None,
    generator: GeneratorLike = None,
) -> Tensor:
    """Stack nested lists of numbers, arrays or tensors, padding every dimension to its longest item.

    Args:
        sequence: its values must all lie at the same depth. An empty list may stand for any item.
        pad_value: it must fit the dtype.
        align: where each item goes within its padding.
        device: by default, that of the tensors.
        dtype: by default, the one that the values promote to. Empty items have no say.
        generator: a generator or seed for `align="random"`.

    >>> pad_and_stack_rec([[1, 2], [3], []], -1)
    tensor([[ 1,  2],
            [ 3, -1],
            [-1, -1]])
    """
    check_choice("align", align, ALIGNS)
    nested = Nested(sequence, "sequence")
    return Stacker(nested, as_dtype(dtype), as_device(device), align, pad_value, as_generator(generator)).build()


def collate_tensors(tensors: Iterable[Tensor], pad_value: float = 0.0, dim: int = -1) -> PaddedValue:
    """Pad tensors that differ only along their `dim`, stack them, and return them with their lengths.

    >>> collate_tensors([torch.tensor([1, 2]), torch.tensor([3])])
    PaddedValue(padded=tensor([[1, 2],
            [3, 0]]), lengths=tensor([2, 1]))
    """
    tensors = list(tensors)
    if not tensors:
        return PaddedValue(torch.empty(0, 0), torch.empty(0, dtype=torch.int64))
    for tensor in tensors:
        check_tensor(tensor, "each of tensors")
    first = tensors[0].shape
    axis = as_dim(dim, first)
    for shape in [tensor.shape for tensor in tensors]:
        if len(shape) != len(first) or any(shape[i] != first[i] for i in range(len(first)) if i != axis):
            raise ValueError(f"tensors may differ only along dim={dim}, got shapes {tuple(first)} and {tuple(shape)}")
    return PaddedValue(pad_and_stack_rec(tensors, pad_value), tensors_list_to_lengths(tensors, dim))


def cat_padded_batch(
    x1: Tensor,
    x1_lens: Tensor,
    x2: Tensor,
    x2_lens: Tensor,
    seq_dim: int = -1,
    batch_dim: int = 0,
    *,
    pad_value: Number | Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Append each sequence of `x2` to that of `x1`, and return the batch, as long as its longest, and its lengths.

    All padding in the result is `pad_value`. By default, that is the first padding value found in the inputs.

    >>> x1, x2 = torch.tensor([[1, -1], [1, 2]]), torch.tensor([[3, -1], [3, 4]])
    >>> cat_padded_batch(x1, torch.tensor([1, 2]), x2, torch.tensor([1, 2]))
    (tensor([[ 1,  3, -1, -1],
            [ 1,  2,  3,  4]]), tensor([2, 4]))
    """
    dims = (as_dim(batch_dim, x1.shape, "batch_dim"), as_dim(seq_dim, x1.shape, "seq_dim"))
    if dims[0] == dims[1]:
        raise ValueError(f"seq_dim={seq_dim} and batch_dim={batch_dim} must be different dimensions")
    if x1.ndim != x2.ndim or any(x1.shape[i] != x2.shape[i] for i in range(x1.ndim) if i != dims[1]):
        raise ValueError(f"x1 and x2 may differ only along seq_dim, got shapes {tuple(x1.shape)} and {tuple(x2.shape)}")
    dtype = torch.promote_types(x1.dtype, x2.dtype)
    first, second = x1.to(dtype).movedim(dims, (0, 1)), x2.to(dtype).movedim(dims, (0, 1))
    heads, tails = _checked_lengths(x1_lens, first, "x1"), _checked_lengths(x2_lens, second, "x2")
    lengths = heads + tails
    shape: list[Any] = list(x1.shape)
    shape[dims[1]] = lengths.max().item() if len(lengths) else 0
    torch._check(shape[dims[1]] >= 0)
    if first.numel() + second.numel() == 0:
        return first.new_empty(shape), lengths
    heads, tails = send(heads, x1.device), send(tails, x1.device)
    fill = _first_padding(first, heads, second, tails) if pad_value is None else as_pad_value(pad_value, dtype)

    is_long = first[0].numel() + second[0].numel() >= _LONG_ROW
    if is_readable(heads) and can_copy_in_place([x1, x2]) and is_long:
        joined = first.new_empty(shape)
        rows = zip(joined.movedim(dims, (0, 1)), first, second, heads.tolist(), tails.tolist(), strict=True)
        for row, start, end, head, tail in rows:
            row[:head], row[head : head + tail], row[head + tail :] = start[:head], end[:tail], fill
        return joined, lengths

    # Gather from both batches side by side, followed by one position of padding.
    spare = filled([1 if dim == dims[1] else size for dim, size in enumerate(x1.shape)], fill, dtype, x1.device)
    steps, heads = torch.arange(shape[dims[1]], device=x1.device), heads[:, None]
    sources = torch.where(steps < heads, steps, steps - heads + first.shape[1])
    sources = torch.where(steps < heads + tails[:, None], sources, first.shape[1] + second.shape[1])
    sources = sources[(..., *[None] * (x1.ndim - 2))].movedim((0, 1), dims).expand(shape)
    return torch.cat([x1, x2, spare], dims[1]).gather(dims[1], sources), lengths


def _first_padding(first: Tensor, heads: Tensor, second: Tensor, tails: Tensor) -> Tensor:
    """Return the first padding value of two batches of shape `(batch, time, ...)`. If none exists, none is needed."""
    corner: Any = (slice(None), slice(None), *[0] * (first.ndim - 2))
    values = torch.cat([first.detach()[corner], second.detach()[corner]], 1)
    masks = [lengths_to_pad_mask(heads, first.shape[1]), lengths_to_pad_mask(tails, second.shape[1])]
    return values.flatten().gather(0, torch.cat(masks, 1).flatten().max(0, keepdim=True).indices)[0]


def _checked_lengths(lengths: Tensor, x: Tensor, name: str) -> Tensor:
    check_tensor(lengths, f"{name}_lens")
    if lengths.shape != x.shape[:1] or not is_exact(lengths.dtype):
        raise ValueError(
            f"{name}_lens must be {x.shape[0]} integers, one for each sequence, "
            f"got {lengths.dtype} of shape {tuple(lengths.shape)}"
        )
    lengths = lengths.long()
    check_between(lengths, 0, x.shape[1], f"{name}_lens must be from 0 to the size of {name} along seq_dim")
    return lengths
