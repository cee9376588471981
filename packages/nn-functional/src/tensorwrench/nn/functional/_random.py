"""Random transforms."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import torch
from torch import Tensor

from ...core.make import GeneratorLike, as_generator
from ._checks import as_dims, check_tensor
from ._convert import send
from ._resample import take

T = TypeVar("T")


def shuffled(x: Tensor, dims: int | Iterable[int] = -1, generator: GeneratorLike = None) -> Tensor:
    """Return a copy of `x` with each of `dims` in a random order. All rows share the order of a dimension.

    >>> shuffled(torch.arange(3), generator=0)
    tensor([2, 0, 1])
    """
    check_tensor(x, "x")
    source = as_generator(generator)
    for dim in as_dims(dims, x.shape):
        order = torch.randperm(x.shape[dim], generator=source, device=x.device if source is None else source.device)
        x = take(x, dim, send(order, x.device))
    return x


def transform_drop(transform: Callable[[T], T], x: T, p: float, *, generator: GeneratorLike = None) -> T:
    """Apply `transform` to `x` with probability `p`. Each whole 1 in `p` is one more application that is certain.

    Compiled code cannot branch on the draw. It always runs `transform`, and then chooses between two tensors,
    which must have one shape and dtype.

    >>> transform_drop(lambda x: x + 1, 0, p=2.0)
    2
    """
    if not 0 <= p < float("inf"):
        raise ValueError(f"p must be at least 0 and finite, got {p}")
    for _ in range(int(p)):
        x = transform(x)
    chance = p - int(p)
    if chance == 0:
        return x
    source = as_generator(generator)
    chosen = torch.rand((), generator=source, device="cpu" if source is None else source.device) < chance
    if torch.compiler.is_compiling() and isinstance(x, Tensor):
        other = transform(x.clone())  # type: ignore[arg-type]
        if isinstance(other, Tensor) and other.shape == x.shape and other.dtype == x.dtype:
            return torch.where(chosen, other, x)  # type: ignore[return-value]
        return other if chosen else x
    return transform(x) if chosen else x
