"""Permutations, and insertion and removal by position."""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor

from ...core.make import DeviceLike, DTypeLike, GeneratorLike, as_device, as_dtype, as_generator
from ...types import LongTensor, LongTensor1D, Tensor1D
from ._checks import as_count, as_dim, check_between, check_tensor, check_values
from ._convert import as_indices, as_tensor, send
from ._dtypes import Number, as_fill, holds, matches

_TRACED_DRAWS = 16


def get_inverse_perm(indices: Tensor, dim: int = -1) -> Tensor:
    """Return the permutations that undo those along `dim` of `indices`.

    >>> get_inverse_perm(torch.tensor([1, 2, 0]))
    tensor([2, 0, 1])
    """
    check_tensor(indices, "indices")
    order = as_indices(indices, "indices")
    size = order.shape[as_dim(dim, order.shape)]
    message = "indices must hold each position along dim exactly once"
    check_between(order, 0, size - 1, message)
    inverse = invert(order, dim)
    check_between(inverse, 0, size - 1, message, quote=False)
    return inverse.to(indices.dtype)


def invert(order: Tensor, dim: int) -> Tensor:
    """Invert permutations without checking them. A position that never occurs gets -1."""
    dim = as_dim(dim, order.shape)
    positions = torch.arange(order.shape[dim], device=order.device).view([-1] + [1] * (order.ndim - 1 - dim))
    return torch.full_like(order, -1).scatter_(dim, order, positions.expand_as(order))


def get_perm_indices(x1: Tensor, x2: Tensor) -> LongTensor:
    """Return the permutation of the last dimension for which `x2.gather(-1, permutation)` is `x1`.

    >>> get_perm_indices(torch.tensor([5, 5, 9]), torch.tensor([9, 5, 5]))
    tensor([1, 2, 0])
    """
    if x1.shape != x2.shape:
        raise ValueError(f"x1 and x2 must have one shape, got {tuple(x1.shape)} and {tuple(x2.shape)}")
    (sorted1, order1), (sorted2, order2) = x1.sort(stable=True), x2.sort(stable=True)
    check_values(matches(sorted1, sorted2), "x1 must be a permutation of x2")
    return cast(LongTensor, torch.empty_like(order1).scatter_(-1, order1, order2))


def randperm_diff(
    size: int, generator: GeneratorLike = None, device: DeviceLike = None, *, dtype: DTypeLike = torch.int64
) -> LongTensor1D:
    """Return a random permutation of at least 2 positions that leaves none in its place."""
    size = as_count(size, "size", 2)
    source, dtype = as_generator(generator), as_dtype(dtype) or torch.int64
    if not holds(dtype, size - 1):
        raise ValueError(f"dtype={dtype} cannot hold the positions below size={size}")
    positions = torch.arange(size, device="cpu" if source is None else source.device)

    def draw() -> Tensor:
        return torch.randperm(size, generator=source, device=positions.device)

    order = draw()
    if torch.compiler.is_compiling() or not positions.is_cpu:
        # No loop may depend on values here. Where every draw fails, one time in a thousand, take a random cycle.
        for _ in range(_TRACED_DRAWS):
            order = torch.where((order == positions).any(), draw(), order)
        cycle = draw()
        order = torch.where((order == positions).any(), cycle.scatter(0, cycle, cycle.roll(1)), order)
    else:
        while (order == positions).any():
            order = draw()
    return cast(LongTensor1D, send(order.to(dtype), as_device(device) or torch.empty(0).device))


def insert_at_indices(
    x: Tensor, indices: Tensor | Sequence[int] | int, values: Number | Sequence[Number] | Tensor
) -> Tensor1D:
    """Return the vector `x` with `values[i]`, or the single value, put before `x[indices[i]]`, as `numpy.insert`.

    >>> insert_at_indices(torch.tensor([10, 11, 12]), [2, 0], [1, 2])
    tensor([ 2, 10, 11,  1, 12])
    """
    places = _as_places(x, indices, end_allowed=True)
    if isinstance(values, (int, float, complex)):
        new = x.new_full((1,), as_fill(values, x.dtype, "values"))
    else:
        given = as_tensor(values, x.dtype if x.is_floating_point() else None)
        new = send(as_fill(given, x.dtype, "values"), x.device).flatten()
    if len(places) == 1:
        places = places.expand(len(new))
    if len(new) not in (1, len(places)):
        raise ValueError(f"values must hold 1 value or {len(places)}, one for each index, got {len(new)}")
    ordered, order = places.sort(stable=True)
    targets = ordered + torch.arange(len(places), device=x.device)
    shifts = places.new_zeros(len(x) + 1).index_add_(0, places, torch.ones_like(places)).cumsum(0)[:-1]
    out = x.new_empty(len(x) + len(places))
    out = out.index_copy(0, shifts + torch.arange(len(x), device=x.device), x)
    return cast(Tensor1D, out.index_copy(0, targets, new.expand(len(places))[order]))


def remove_at_indices(x: Tensor, indices: Tensor | Sequence[int] | int) -> Tensor1D:
    """Return the vector `x` without the values at `indices`, as `numpy.delete`.

    >>> remove_at_indices(torch.tensor([10, 11, 12, 13]), [0, -1])
    tensor([11, 12])
    """
    places = _as_places(x, indices, end_allowed=False)
    return cast(Tensor1D, x[torch.ones_like(x, dtype=torch.bool).index_fill_(0, places, False)])


def _as_places(x: Tensor, indices: Tensor | Sequence[int] | int, end_allowed: bool) -> Tensor:
    check_tensor(x, "x")
    places = as_indices(indices, "indices")
    if x.ndim != 1 or places.ndim > 1:
        raise ValueError(f"x and indices must be vectors, got shapes {tuple(x.shape)} and {tuple(places.shape)}")
    check_between(places, -len(x), len(x) - (not end_allowed), "indices must be within the length of x")
    return send(torch.where(places < 0, places + len(x), places).flatten(), x.device)
