"""Nearest-neighbour resampling, with positions computed in integers so that long signals do not drift."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...core import tensor_to_ndarray
from ._checks import as_count, as_dim, as_dims, check_tensor, one_each

RoundFn = Callable[[Tensor], Tensor]

_MAX_DENOMINATOR = 10**9


def resample_nearest_freqs(
    x: Tensor, orig_freq: int, new_freq: int, *, dims: int | Iterable[int] = -1, round_fn: RoundFn = torch.floor
) -> Tensor:
    """Resample so that position `i` of the result is position `round_fn(i * orig_freq / new_freq)` of `x`.

    A dimension of size `n` gets the size `ceil(n * new_freq / orig_freq)`. No filter is applied.

    >>> resample_nearest_freqs(torch.arange(6), 3, 2)
    tensor([0, 1, 3, 4])
    """
    check_tensor(x, "x")
    (a, b), (c, d) = _as_fraction(orig_freq, "orig_freq"), _as_fraction(new_freq, "new_freq")
    for dim in as_dims(dims, x.shape):
        x = _resample(x, dim, a * d, b * c, round_fn)
    return x


def resample_nearest_rates(
    x: Tensor, rates: float | Iterable[float], *, dims: int | Iterable[int] = -1, round_fn: RoundFn = torch.floor
) -> Tensor:
    """Resample as `resample_nearest_freqs` does, by one factor or one for each of `dims`: 0.5 halves the size."""
    for dim, (numerator, denominator) in _plan(x, rates, dims, "rates"):
        x = _resample(x, dim, denominator, numerator, round_fn)
    return x


def resample_nearest_steps(
    x: Tensor, steps: float | Iterable[float], *, dims: int | Iterable[int] = -1, round_fn: RoundFn = torch.floor
) -> Tensor:
    """Resample as `resample_nearest_freqs` does, by one stride or one for each of `dims`: 2 halves the size."""
    for dim, (numerator, denominator) in _plan(x, steps, dims, "steps"):
        x = _resample(x, dim, numerator, denominator, round_fn)
    return x


def repeat_interleave_nd(x: Tensor, repeats: int, dim: int = 0) -> Tensor:
    """Repeat each position along `dim` `repeats` times in a row.

    >>> repeat_interleave_nd(torch.tensor([1, 2]), 2)
    tensor([1, 1, 2, 2])
    """
    check_tensor(x, "x")
    return x.repeat_interleave(as_count(repeats, "repeats"), as_dim(dim, x.shape))


def _plan(x: Tensor, factors: Any, dims: int | Iterable[int], name: str) -> list[tuple[int, tuple[int, int]]]:
    check_tensor(x, "x")
    chosen = as_dims(dims, x.shape)
    each: list[float] = one_each(
        tensor_to_ndarray(factors)[()] if isinstance(factors, Tensor) else factors, len(chosen), name
    )
    return [(dim, _as_fraction(factor, name)) for dim, factor in zip(chosen, each, strict=True)]


def _as_fraction(value: float, name: str) -> tuple[int, int]:
    """Return the simple fraction that a float stands for, such as 3/10 for 0.3, from its continued fraction."""
    if not 0 < value < float("inf"):
        raise ValueError(f"{name} must be positive and finite, got {value}")
    if isinstance(value, int):
        return value, 1
    if isinstance(value, np.floating):
        value = float(str(value))  # A float32 0.3 stands for 0.3 as well.
    top, bottom = float(value).as_integer_ratio()
    before, best = (0, 1), (1, 0)
    while bottom:
        term = top // bottom
        following = (term * best[0] + before[0], term * best[1] + before[1])
        if following[1] > _MAX_DENOMINATOR and best[0]:
            break
        before, best, top, bottom = best, following, bottom, top % bottom
    return best


def _resample(x: Tensor, dim: int, numerator: int, denominator: int, round_fn: RoundFn) -> Tensor:
    """Take positions `numerator / denominator` apart."""
    size = x.shape[dim]
    scaled = torch.arange(0, size * denominator, min(numerator, 2**62), device=x.device)
    if round_fn is torch.floor:
        positions = scaled.div_(denominator, rounding_mode="trunc")
    else:
        # A divisor in a tensor is divided by. CUDA would multiply by the reciprocal of a number, which is inexact.
        exact = scaled.double() / scaled.new_full((), denominator, dtype=torch.float64)
        positions = round_fn(exact).long().clamp(0, size - 1)
    return take(x, dim, positions)


def take(x: Tensor, dim: int, positions: Tensor) -> Tensor:
    """Return `x.index_select(dim, positions)`, which is slow along the last of several dimensions on the CPU."""
    if dim < x.ndim - 1 or x.ndim == 1:
        return x.index_select(dim, positions)
    return x.gather(dim, positions.expand(*x.shape[:-1], -1))
