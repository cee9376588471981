"""Convert between the ways to say where padding starts: lengths, masks, ratios and marker values."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from ...core.make import DeviceLike, DTypeLike, as_device, as_dtype
from ...types import LongTensor, LongTensor1D
from ._checks import as_count, as_dim, check_tensor, check_values
from ._dtypes import matches
from ._masked import (
    TensorOrArray,
    masked_equal as masked_equal,
    masked_mean as masked_mean,
    masked_sum as masked_sum,
)
from ._ratios import lengths_to_ratios as lengths_to_ratios, ratios_to_lengths as ratios_to_lengths
from ._rows import extent
from ._unpad import split_by_lengths, split_by_mask


def lengths_to_non_pad_mask(
    lengths: Tensor, max_len: int | None = None, include_end: bool = False, *, dtype: DTypeLike = None
) -> Tensor:
    """Return a mask of shape `(*lengths.shape, max_len)` that is true before each length.

    Args:
        lengths: of any shape. A length beyond `max_len` gives a row with no padding.
        max_len: the greatest length by default. Give it to spare a wait for the GPU.
        include_end: whether the position at each length, where an end token sits, is true as well.
        dtype: bool by default.

    >>> lengths_to_non_pad_mask(torch.tensor([1, 3]))
    tensor([[ True, False, False],
            [ True,  True,  True]])
    """
    positions, ends = _positions_and_ends(lengths, max_len)
    return _cast(positions <= ends if include_end else positions < ends, dtype)


def lengths_to_pad_mask(
    lengths: Tensor, max_len: int | None = None, include_end: bool = True, *, dtype: DTypeLike = None
) -> Tensor:
    """Return a mask that is true on padding, which starts at each length, or one later without `include_end`.

    >>> lengths_to_pad_mask(torch.tensor([1, 3]))
    tensor([[False,  True,  True],
            [False, False, False]])
    """
    positions, ends = _positions_and_ends(lengths, max_len)
    return _cast(positions >= ends if include_end else positions > ends, dtype)


def non_pad_mask_to_lengths(mask: TensorOrArray, *, dim: int = -1) -> TensorOrArray:
    """Count the true positions along `dim`, as int64."""
    if isinstance(mask, np.ndarray):
        return (mask != 0).sum(dim)
    check_tensor(mask, "mask")
    return mask.bool().sum(dim)


def pad_mask_to_lengths(mask: TensorOrArray, *, dim: int = -1) -> TensorOrArray:
    """Count the false positions along `dim`, as int64."""
    if isinstance(mask, np.ndarray):
        return (mask == 0).sum(dim)
    check_tensor(mask, "mask")
    return mask.logical_not().sum(dim)


def non_pad_mask_to_ratios(non_pad_mask: Tensor, *, dim: int = -1) -> Tensor:
    """Return the fraction of true positions along `dim`."""
    return lengths_to_ratios(non_pad_mask_to_lengths(non_pad_mask, dim=dim), non_pad_mask.shape[dim])


def pad_mask_to_ratios(pad_mask: Tensor, *, dim: int = -1) -> Tensor:
    """Return the fraction of false positions along `dim`."""
    return lengths_to_ratios(pad_mask_to_lengths(pad_mask, dim=dim), pad_mask.shape[dim])


def ratios_to_non_pad_mask(
    ratios: Tensor, max_len: int, include_end: bool = False, *, dtype: DTypeLike = None
) -> Tensor:
    """Apply `ratios_to_lengths`, then `lengths_to_non_pad_mask`."""
    return lengths_to_non_pad_mask(ratios_to_lengths(ratios, max_len), max_len, include_end, dtype=dtype)


def ratios_to_pad_mask(ratios: Tensor, max_len: int, include_end: bool = True, *, dtype: DTypeLike = None) -> Tensor:
    """Apply `ratios_to_lengths`, then `lengths_to_pad_mask`."""
    return lengths_to_pad_mask(ratios_to_lengths(ratios, max_len), max_len, include_end, dtype=dtype)


def tensor_to_lengths(
    tensor: Tensor, *, pad_value: float | None = None, end_value: float | None = None, dim: int = -1
) -> LongTensor:
    """Count along `dim` the values other than `pad_value`, or else those before the first `end_value`.

    Either may be NaN. `pad_value` wins if both are given.

    >>> tensor_to_lengths(torch.tensor([[5, 6, 2, 0], [5, 6, 7, 8]]), end_value=2)
    tensor([2, 4])
    """
    _check_marker(tensor, pad_value, end_value)
    if pad_value is not None:
        return cast(LongTensor, (~matches(tensor, pad_value)).sum(dim))
    size = tensor.shape[as_dim(dim, tensor.shape)]
    if size == 0:
        return cast(LongTensor, tensor.sum(dim, dtype=torch.int64))
    found, first = matches(tensor, end_value).max(dim)
    return cast(LongTensor, torch.where(found, first, size))


def tensor_to_non_pad_mask(
    tensor: Tensor,
    *,
    pad_value: float | None = None,
    end_value: float | None = None,
    include_end: bool = False,
    dtype: DTypeLike = None,
) -> Tensor:
    """Return a mask that is true where `tensor` is not `pad_value`, or else before each row's first `end_value`.

    With `include_end` it is true on that `end_value` too.
    """
    _check_marker(tensor, pad_value, end_value)
    if pad_value is not None:
        return _cast(~matches(tensor, pad_value), dtype)
    lengths = tensor_to_lengths(tensor, end_value=end_value)
    return lengths_to_non_pad_mask(lengths, tensor.shape[-1], include_end, dtype=dtype)


def tensor_to_pad_mask(
    tensor: Tensor,
    *,
    pad_value: float | None = None,
    end_value: float | None = None,
    include_end: bool = True,
    dtype: DTypeLike = None,
) -> Tensor:
    """Return a mask that is true where `tensor` is `pad_value`, or else from each row's first `end_value` on.

    Without `include_end` it is false on that `end_value`.
    """
    _check_marker(tensor, pad_value, end_value)
    if pad_value is not None:
        return _cast(matches(tensor, pad_value), dtype)
    lengths = tensor_to_lengths(tensor, end_value=end_value)
    return lengths_to_pad_mask(lengths, tensor.shape[-1], include_end, dtype=dtype)


def tensor_to_tensors_list(
    x: Tensor,
    *,
    pad_value: float | None = None,
    end_value: float | None = None,
    non_pad_mask: Tensor | None = None,
    lengths: Tensor | Sequence[int] | None = None,
    dim: int = -1,
) -> list[Any]:
    """Split a padded batch into sequences without their padding, which the first keyword given describes.

    `pad_value` and `non_pad_mask` drop padding wherever it is. For `x` of shape `(B, F, T)`, lengths of shape
    `(B,)` or a mask of shape `(B, T)` give `B` tensors of shape `(F, length)`. A description of each row, as
    the two marker values are, gives nested lists of rows.

    >>> tensor_to_tensors_list(torch.tensor([[0, 0, 1, 2], [3, 0, 0, 0]]), pad_value=0)
    [tensor([1, 2]), tensor([3])]
    """
    check_tensor(x, "x")
    if x.ndim < 2:
        raise ValueError(f"x must have a batch and a sequence dimension, got shape {tuple(x.shape)}")
    dim = as_dim(dim, x.shape)
    if pad_value is not None:
        return split_by_mask(x, ~matches(x, pad_value), dim)
    if end_value is not None:
        return split_by_lengths(x, tensor_to_lengths(x, end_value=end_value, dim=dim), dim)
    if non_pad_mask is not None:
        return split_by_mask(x, non_pad_mask, dim)
    if lengths is not None:
        return split_by_lengths(x, lengths, dim)
    raise ValueError("one of pad_value, end_value, non_pad_mask and lengths is needed, got none")


def tensors_list_to_lengths(tensors: Sequence[Tensor], dim: int = -1) -> LongTensor1D:
    """Return the size of each tensor along `dim`, on the device of the first."""
    sizes = torch.tensor([tensor.shape[dim] for tensor in tensors], dtype=torch.int64)
    return cast(LongTensor1D, sizes.to(tensors[0].device, non_blocking=sizes.is_cpu) if len(tensors) else sizes)


def generate_square_subsequent_mask(
    size: int, diagonal: int = 0, *, device: DeviceLike = None, dtype: DTypeLike = None
) -> Tensor:
    """Return a causal attention mask: -inf where a step would look more than `diagonal` steps ahead, else 0.

    With `dtype=torch.bool` the forbidden positions are true.

    >>> generate_square_subsequent_mask(2)
    tensor([[0., -inf],
            [0., 0.]])
    """
    size = as_count(size, "size")
    dtype = as_dtype(dtype) or torch.get_default_dtype()
    if not (dtype.is_floating_point or dtype == torch.bool):
        raise ValueError(f"dtype must be floating or bool, got {dtype}")
    blocked = True if dtype == torch.bool else -torch.inf
    return torch.full((size, size), blocked, device=as_device(device), dtype=dtype).triu_(diagonal + 1)


def _positions_and_ends(lengths: Tensor, max_len: int | None) -> tuple[Tensor, Tensor]:
    check_tensor(lengths, "lengths")
    if lengths.dtype != torch.int64:
        if lengths.dtype == torch.bool:
            raise TypeError("lengths must hold numbers, got a boolean mask")
        if lengths.is_floating_point():  # Positions would be rounded to the dtype of the lengths.
            check_values(lengths.isfinite(), "lengths must be finite", lengths)
            lengths = lengths.ceil()
        lengths = lengths.long()
    max_len = extent(lengths) if max_len is None else as_count(max_len, "max_len")
    return torch.arange(max_len, device=lengths.device), lengths.unsqueeze(-1)


def _cast(mask: Tensor, dtype: DTypeLike) -> Tensor:
    return mask if dtype is None else mask.to(dtype=as_dtype(dtype))


def _check_marker(tensor: Tensor, pad_value: float | None, end_value: float | None) -> None:
    check_tensor(tensor, "tensor")
    if pad_value is None and end_value is None:
        raise ValueError("one of pad_value and end_value is needed, got neither")
