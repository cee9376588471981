"""Which values a dtype can hold, and which dtype to compute in."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ._checks import check_values

Number = bool | int | float | complex


def is_exact(dtype: torch.dtype) -> bool:
    """Tell whether `dtype` holds integers or booleans."""
    return not (dtype.is_floating_point or dtype.is_complex)


def float_result(dtype: torch.dtype) -> torch.dtype:
    """Return the dtype of a mean of `dtype` values."""
    return torch.get_default_dtype() if is_exact(dtype) else dtype


def widened(dtype: torch.dtype) -> torch.dtype:
    """Return the floating dtype in which sums of `dtype` values neither overflow early nor lose small terms."""
    return torch.promote_types(float_result(dtype), torch.float32)


def holds(dtype: torch.dtype, value: Number) -> bool:
    """Tell whether `dtype` stores `value` with no worse harm than floating-point rounding."""
    if isinstance(value, complex):
        return dtype.is_complex
    if value == 0:
        return True
    if not is_exact(dtype):
        return not torch.finfo(dtype).max < abs(value) < float("inf")
    low, high = (0, 1) if dtype == torch.bool else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    return low <= value <= high and value == int(value)


def as_fill(value: Any, dtype: torch.dtype, name: str) -> Any:
    """Return a number or tensor as values of `dtype`, and refuse what would be truncated or wrapped around."""
    if isinstance(value, Tensor):
        cast = value.to(dtype)
        if value.dtype != dtype and is_exact(dtype):
            check_values(cast == value, f"{name} must fit in {dtype}", value)
        return cast
    if not isinstance(value, (int, float, complex, torch.SymInt, torch.SymFloat)):
        if not isinstance(value, (np.number, np.bool_)):
            raise TypeError(f"{name} must be a number or a tensor, got {value!r}")
        value = value.item()
    if not holds(dtype, value):
        raise ValueError(f"{name}={value} does not fit in {dtype}; choose another value or another dtype")
    return int(value) if is_exact(dtype) else value


def matches(x: Tensor, value: Any) -> Tensor:
    """Return `x == value`, where NaN matches NaN and no number wraps around to fit the dtype."""
    if isinstance(value, Tensor):
        return (x == value) | (x.isnan() & value.isnan()) if value.is_floating_point() else x == value
    if value != value:
        return x.isnan()
    if not is_exact(x.dtype):
        return x == value
    return x == int(value) if holds(x.dtype, value) else torch.zeros_like(x, dtype=torch.bool)
