"""Find where values stand: their first position, or their rank."""

from typing import Any, cast

import torch
from torch import Tensor

from ...types import LongTensor
from ._checks import as_dim, check_tensor, check_values
from ._dtypes import Number, matches
from .indices import invert


def find(value: Any, x: Tensor, *, default: Tensor | Number | None = None, dim: int = -1) -> LongTensor:
    """Return the first position of `value`, which may be NaN, along `dim`.

    A row without it gives `default`, or else RuntimeError.

    >>> find(2, torch.tensor([[1, 2, 2], [0, 0, 0]]), default=-1)
    tensor([ 1, -1])
    """
    check_tensor(x, "x")
    hits = matches(x, value)
    if hits.shape[as_dim(dim, hits.shape)] == 0:
        found, first = hits.any(dim), hits.sum(dim)
    else:
        found, first = hits.max(dim)
    if default is not None:
        return cast(LongTensor, torch.where(found, first, default))
    check_values(found, "value is missing from a row of x; pass default= to allow that", error=RuntimeError)
    return cast(LongTensor, first)


def ranks(x: Tensor, dim: int = -1, descending: bool = False) -> LongTensor:
    """Return the position that each value takes when sorted along `dim`. Equal values keep their order.

    >>> ranks(torch.tensor([30, 10, 20]))
    tensor([2, 0, 1])
    """
    check_tensor(x, "x")
    return cast(LongTensor, invert(x.argsort(dim=dim, descending=descending, stable=True), dim))
