"""Select the greatest values, by count or by cumulative probability."""

from typing import Any, overload

import torch
from torch import Tensor

from ._checks import as_dim, check_tensor, check_values
from ._return_types import top_p as top_p_result


@overload
def top_k(x: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> torch.return_types.topk: ...
@overload
def top_k(
    x: Tensor,
    k: int,
    dim: int = -1,
    largest: bool = True,
    sorted: bool = True,
    *,
    return_values: bool = True,
    return_indices: bool = True,
) -> Any: ...
def top_k(
    x: Tensor,
    k: int,
    dim: int = -1,
    largest: bool = True,
    sorted: bool = True,
    *,
    return_values: bool = True,
    return_indices: bool = True,
) -> Any:
    """Return `torch.topk`, or only its values or only its indices."""
    return select(x.topk(k, dim, largest, sorted), return_values, return_indices)


topk = top_k


@overload
def top_p(x: Tensor, p: float, dim: int = -1, largest: bool = True) -> top_p_result: ...
@overload
def top_p(
    x: Tensor, p: float, dim: int = -1, largest: bool = True, *, return_values: bool = True, return_indices: bool = True
) -> Any: ...
def top_p(
    x: Tensor, p: float, dim: int = -1, largest: bool = True, *, return_values: bool = True, return_indices: bool = True
) -> Any:
    """Return the fewest of the greatest probabilities along `dim` that sum to `p` or more, and their indices.

    Each row keeps at least one. Rows that keep fewer than others are padded with the value 0 and the index -1.

    >>> values, indices = top_p(torch.tensor([[0.2, 0.5, 0.3], [0.9, 0.1, 0.0]]), 0.7)
    >>> indices
    tensor([[ 1,  2],
            [ 0, -1]])
    """
    check_tensor(x, "x")
    if not p >= 0:
        raise ValueError(f"p must be at least 0, got {p}")
    dim = as_dim(dim, x.shape)
    values, indices = x.sort(dim=dim, descending=largest, stable=True)
    if x.numel() == 0:
        return select(top_p_result(values, indices), return_values, return_indices)
    check_values(x.amin(dim) >= 0, "x must hold probabilities, so apply a softmax to logits", x.amin(dim))
    # 0.7 and 0.2 are meant to reach 0.9, though each was rounded when it was stored.
    slack = 0.0 if p == 1 else 2.0**-50 if x.dtype == torch.float64 else 2.0**-24
    short = values.detach().cumsum(dim, dtype=torch.float64) < p * (1 - slack)
    counts = (short.sum(dim, keepdim=True) + 1).clamp(max=x.shape[dim])
    width = int(counts.max())
    dropped = torch.arange(width, device=x.device).view([-1] + [1] * (x.ndim - 1 - dim)) >= counts
    kept = values.narrow(dim, 0, width).masked_fill(dropped, 0), indices.narrow(dim, 0, width).masked_fill(dropped, -1)
    return select(top_p_result(*kept), return_values, return_indices)


def select(result: Any, return_values: bool, return_indices: bool) -> Any:
    """Return a pair of values and indices, or the half that is asked for."""
    check_selection(return_values, return_indices)
    return result if return_values and return_indices else result[0 if return_values else 1]


def check_selection(return_values: bool, return_indices: bool) -> None:
    if not (return_values or return_indices):
        raise ValueError("at least one of return_values and return_indices must be true")
