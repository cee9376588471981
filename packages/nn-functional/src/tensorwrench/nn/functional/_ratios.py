"""Lengths as fractions of the padded length, and back without loss."""

import math

import torch
from torch import Tensor

from ...core.make import DTypeLike, as_dtype
from ._checks import as_count, check_tensor, check_values, is_readable

_FLOAT32_SPAN = 1 << 22  # Up to this length, float32 ratios survive the division and the product.


def lengths_to_ratios(lengths: Tensor, max_len: int | None = None) -> Tensor:
    """Divide `lengths` by `max_len`, or else by the greatest length. A divisor of 0 gives ratios of 0.

    `ratios_to_lengths` undoes this exactly. To that end the result is float64 if the divisor exceeds 2**22,
    or if only a wait for the GPU could tell.

    >>> lengths_to_ratios(torch.tensor([1, 4]))
    tensor([0.2500, 1.0000])
    """
    check_tensor(lengths, "lengths")
    if max_len is not None:
        if not max_len >= 0:
            raise ValueError(f"max_len must be at least 0, got {max_len}")
    elif lengths.numel() == 0:
        max_len = 0
    elif is_readable(lengths) and not lengths.is_floating_point():
        max_len = max(int(lengths.max()), 0)
    else:
        return _divide_by_longest(lengths)
    ratios = lengths.to(_precision(lengths, max_len))
    return ratios / max_len if max_len > 0 else torch.zeros_like(ratios)


def ratios_to_lengths(ratios: Tensor, max_len: int, dtype: DTypeLike = None) -> Tensor:
    """Return `ratios * max_len` rounded to the nearest integer, as int64 unless `dtype` says otherwise.

    >>> ratios_to_lengths(torch.tensor([0.25, 1.0], dtype=torch.bfloat16), 1001)
    tensor([ 250, 1001])
    """
    check_tensor(ratios, "ratios")
    max_len = as_count(max_len, "max_len")
    precision = _precision(ratios, max_len)
    if ratios.dtype != precision or ratios.requires_grad:  # Calls that change nothing cost as much as the rest.
        ratios = ratios.detach().to(precision)
    scaled = (ratios * max_len).round_()
    if not (is_readable(scaled) and math.isfinite(scaled.sum().item())):
        check_values(scaled.isfinite(), "ratios must be finite", ratios)
    if dtype is None:
        return scaled.long()
    lengths = scaled.to(as_dtype(dtype) or torch.int64)
    check_values(lengths.to(scaled.dtype) == scaled, f"each length must fit in dtype={lengths.dtype}", scaled)
    return lengths


def _precision(x: Tensor, max_len: int) -> torch.dtype:
    wide = max_len > _FLOAT32_SPAN or torch.float64 in (x.dtype, torch.get_default_dtype())
    return torch.float64 if wide else torch.float32


def _divide_by_longest(lengths: Tensor) -> Tensor:
    """Divide by a greatest length that is not known when the dtype is chosen."""
    lengths = lengths.to(torch.float64 if lengths.is_cuda else _precision(lengths, 0))
    longest = lengths.max()
    if lengths.dtype != torch.float64:
        check_values(longest <= _FLOAT32_SPAN, "lengths above 2**22 need max_len here, to get float64 ratios")
    return lengths / torch.where(longest > 0, longest, 1)
