"""Count elements and parameters."""

from math import prod
from typing import Any

from torch import Tensor, nn

from ...core import get_shape


def nelement(x: Any) -> int:
    """Count the values of a tensor, an array, or nested lists that are not ragged. A scalar has one."""
    return x.numel() if isinstance(x, Tensor) else prod(get_shape(x))


def count_parameters(
    model: nn.Module, *, recurse: bool = True, only_trainable: bool = False, buffers: bool = False
) -> int:
    """Count the values in the parameters of `model`, and in its buffers if asked. Tied ones count once.

    >>> count_parameters(nn.Linear(3, 2))
    8
    """
    total = sum(p.numel() for p in model.parameters(recurse) if p.requires_grad or not only_trainable)
    return total + sum(buffer.numel() for buffer in model.buffers(recurse)) if buffers else total
