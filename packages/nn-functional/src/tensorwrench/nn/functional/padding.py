"""Pad tensors, and build and join padded batches."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ...core.make import DeviceLike, DTypeLike, GeneratorLike, as_device, as_dtype, as_generator
from ._align import ALIGNS, Align
from ._checks import as_dim, check_between, check_choice, check_tensor
from ._dtypes import Number, is_exact
from ._nested import Nested, Stacker
from ._pad import PadMode as PadMode, PadValue as PadValue, as_pad_value, pad_dim as pad_dim, pad_dims as pad_dims
from .mask import tensors_list_to_lengths

PadAlign = Align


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
    check_choice(align, ALIGNS, "align")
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
    first, second = x1.movedim(dims, (0, 1)), x2.movedim(dims, (0, 1))
    lengths = _checked_lengths(x1_lens, first, "x1") + _checked_lengths(x2_lens, second, "x2")
    both = torch.cat([first, second], 1)
    batch, room = both.shape[:2]
    width: Any = lengths.max().item() if batch else 0
    torch._check(width >= 0)
    if both.numel() == 0:
        return both.new_empty((batch, width, *both.shape[2:])).movedim((0, 1), dims), lengths

    # Rows of `flat` are gathered; padding comes from one more row, after those of the inputs.
    flat = both.flatten(0, 1)
    heads, totals = x1_lens.to(both.device)[:, None], lengths.to(both.device)[:, None]
    starts = torch.arange(batch, device=both.device)[:, None] * room
    if pad_value is None:
        padded = totals < room
        spots = starts + torch.where(heads < first.shape[1], heads, totals).clamp(max=room - 1)
        spot = spots.flatten().index_select(0, padded.flatten().byte().argmax()[None])
        fill = flat.detach().index_select(0, spot).flatten()[0]
    else:
        fill = as_pad_value(pad_value, both.dtype)
    flat = torch.cat([flat, flat.new_empty((1, *flat.shape[1:])).fill_(fill)])
    steps = torch.arange(width, device=both.device)
    sources = starts + torch.where(steps < heads, steps, steps - heads + first.shape[1])
    sources = torch.where(steps < totals, sources, batch * room)
    joined = flat.index_select(0, sources.flatten()).view(batch, width, *flat.shape[1:])
    return joined.movedim((0, 1), dims).contiguous(), lengths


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
