"""Softmax over several dimensions at once."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from ._checks import as_dims, check_tensor
from ._dtypes import float_result


def softmax_multidim(x: Tensor, *, dims: int | Iterable[int] | None = (-1,)) -> Tensor:
    """Return a softmax that sums to 1 over all of `dims` together. None means every dimension.

    >>> softmax_multidim(torch.full((2, 2), 100.0), dims=(0, 1))
    tensor([[0.2500, 0.2500],
            [0.2500, 0.2500]])
    """
    return _jointly(torch.softmax, x, dims)


def log_softmax_multidim(x: Tensor, *, dims: int | Iterable[int] | None = (-1,)) -> Tensor:
    """Return the logarithm of `softmax_multidim`, computed stably."""
    return _jointly(torch.log_softmax, x, dims)


def _jointly(function: Callable[[Tensor, int], Tensor], x: Tensor, dims: int | Iterable[int] | None) -> Tensor:
    check_tensor(x, "x")
    x = x.to(float_result(x.dtype))
    chosen = sorted([] if dims is None else as_dims(dims, x.shape)) or list(range(x.ndim))
    if len(chosen) < 2:
        return function(x, chosen[0] if chosen else 0)
    last = list(range(x.ndim - len(chosen), x.ndim))
    moved = x.movedim(chosen, last)
    return function(moved.flatten(last[0]), -1).view(moved.shape).movedim(last, chosen).contiguous()
