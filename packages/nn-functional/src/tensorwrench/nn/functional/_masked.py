"""Reductions that ignore what lies under a mask, be it NaN or infinite."""

import cmath
from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from ...core import ndarray_to_tensor
from ._checks import as_dims, check_tensor, is_readable
from ._dtypes import float_result, is_exact, widened

TensorOrArray = TypeVar("TensorOrArray", Tensor, np.ndarray)

_LARGE = 1 << 15  # From this many elements, a product and a look at its sum beat `where` on the CPU.


def masked_sum(
    x: TensorOrArray, non_pad_mask: TensorOrArray, *, dim: int | Iterable[int] | None = None
) -> TensorOrArray:
    """Sum the values of `x` where `non_pad_mask` is true.

    The mask broadcasts against `x`. One that is not boolean gives weights, and hides the values where it is 0.

    >>> masked_sum(torch.tensor([1.0, 2.0, -torch.inf]), torch.tensor([True, True, False]))
    tensor(3.)
    """
    if isinstance(x, np.ndarray):
        return masked_sum(ndarray_to_tensor(x), _as_tensor(non_pad_mask), dim=dim).numpy()[()]
    values, mask, dims = _prepare(x, _as_tensor(non_pad_mask), dim)
    total = _weighted_sum(values, mask, dims)
    return total if is_exact(values.dtype) else total.to(values.dtype)


def masked_mean(
    x: TensorOrArray,
    non_pad_mask: TensorOrArray,
    *,
    dim: int | Iterable[int] | None = None,
    min_div: float | None = 1.0,
) -> TensorOrArray:
    """Average the values of `x` where `non_pad_mask` is true, summing in at least float32.

    The mask is read as in `masked_sum`. The divisor is at least `min_div`, so the mean of no values is 0,
    or NaN if `min_div` is None.

    >>> x = torch.tensor([[1.0, 3.0, torch.nan], [5.0, 5.0, 5.0]])
    >>> masked_mean(x, torch.tensor([[True, True, False], [False, False, False]]), dim=1)
    tensor([2., 0.])
    """
    if isinstance(x, np.ndarray):
        values = ndarray_to_tensor(x if x.dtype.kind in "fc" else x.astype(np.float64))
        return masked_mean(values, _as_tensor(non_pad_mask), dim=dim, min_div=min_div).numpy()[()]
    values, mask, dims = _prepare(x, non_pad_mask, dim)
    wide = widened(values.dtype)
    count = mask.sum(dims, dtype=None if is_exact(mask.dtype) else widened(mask.dtype))
    repeats = 1
    for axis in dims:
        repeats *= values.shape[axis] if mask.shape[axis] == 1 else 1
    if repeats != 1:
        count = count * repeats
    if min_div is not None:
        count = count.clamp(min=min_div) if wide == torch.float32 else count.double().clamp(min=min_div)
    return (_weighted_sum(values, mask, dims) / count).to(float_result(values.dtype))


def masked_equal(x1: Tensor, x2: Tensor, mask: Tensor) -> bool:
    """Tell whether `x1` and `x2` have one shape, and equal values wherever `mask` is true."""
    if x1.shape != x2.shape:
        return False
    return not ((x1 != x2) & mask.bool()).any()


def _as_tensor(x: Any) -> Any:
    return ndarray_to_tensor(x) if isinstance(x, np.ndarray) else x


def _prepare(x: Tensor, mask: Any, dim: int | Iterable[int] | None) -> tuple[Tensor, Tensor, list[int]]:
    """Return `x` in the broadcast shape and common dtype, the mask with as many dimensions, and those to reduce."""
    check_tensor(x, "x")
    check_tensor(mask, "non_pad_mask")
    if mask.shape != x.shape:
        pairs = zip(reversed(x.shape), reversed(mask.shape), strict=False)
        if any(a != b and a != 1 and b != 1 for a, b in pairs):
            raise ValueError(
                f"non_pad_mask of shape {tuple(mask.shape)} does not broadcast to x of shape {tuple(x.shape)}; "
                "give it a dimension of size 1 for each dimension it lacks"
            )
        x = torch.broadcast_tensors(x, mask)[0]
        if mask.ndim < x.ndim:
            mask = mask[(None,) * (x.ndim - mask.ndim)]
    if mask.dtype != torch.bool:
        x = x.to(torch.promote_types(x.dtype, mask.dtype))
    dims = [] if dim is None else as_dims(dim, x.shape, "dim")
    return x, mask, dims or list(range(x.ndim))


def _weighted_sum(x: Tensor, mask: Tensor, dims: list[int]) -> Tensor:
    wide = torch.int64 if is_exact(x.dtype) else widened(x.dtype)
    if is_readable(x) and is_readable(mask) and x.numel() >= _LARGE and x.dtype == wide and not mask.requires_grad:
        total = (x * mask.to(wide)).sum(dims)
        if cmath.isfinite(total.detach().sum().item()):  # Anything non-finite under the mask would have left a NaN.
            return total
    if mask.dtype == torch.bool:
        return torch.where(mask, x, 0).sum(dims, dtype=wide)
    return (torch.where(mask != 0, x, 0).to(wide) * mask).sum(dims)
