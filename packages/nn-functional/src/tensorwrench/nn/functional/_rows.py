"""Results whose size depends on values: find them, and arrange them as nested lists."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import prod
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ._checks import is_readable


def true_positions(mask: Tensor) -> Tensor:
    """Return the positions of the true values in the flattened boolean `mask`."""
    if is_readable(mask):
        return torch.from_numpy(np.flatnonzero(mask.numpy()))  # Many times faster than torch on a sparse mask.
    return mask.flatten().nonzero().flatten()


def extent(ends: Tensor) -> Any:
    """Return the greatest of `ends` as a size, which is at least 0 and stays a variable in traced code."""
    if ends.numel() == 0:
        return 0
    return ends.max().clamp(min=0) if torch.jit.is_tracing() else torch.sym_max(ends.max().item(), 0)


def cut(items: list[Any], counts: list[int]) -> list[list[Any]]:
    """Cut `items` into consecutive lists of the given sizes."""
    return [items[start:end] for start, end in pairwise(accumulate(counts, initial=0))]


def nest(items: list[Any], shape: Sequence[int]) -> Any:
    """Arrange `prod(shape)` items as nested lists of that shape. An empty shape gives the only item."""
    for level in range(len(shape) - 1, 0, -1):
        items = cut(items, [shape[level]] * prod(shape[:level]))
    return items if len(shape) else items[0]
