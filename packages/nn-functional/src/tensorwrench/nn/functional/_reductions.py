"""Reduce tensors to errors, powers and products."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ._checks import check_tensor
from ._dtypes import float_result, is_exact, widened
from ._masked import TensorOrArray

Dims = int | tuple[int, ...] | None


def average_power(x: TensorOrArray, dim: Dims = -1) -> TensorOrArray:
    """Return the mean of `abs(x) ** 2` along `dim`. Integer samples and half precision do not overflow on the way.

    >>> average_power(torch.tensor([300, -300], dtype=torch.int16))
    tensor(90000.)
    """
    if isinstance(x, np.ndarray):
        dtype = x.real.dtype if x.dtype.kind in "fc" else np.dtype(np.float64)
        magnitude = np.abs(x) if x.dtype.kind == "c" else x
        return np.square(magnitude, dtype=np.promote_types(dtype, np.float32)).mean(dim).astype(dtype)
    check_tensor(x, "x")
    return _narrowed(_mean_square(x, dim), x.dtype)


def mse(x1: Tensor, x2: Tensor, *, dim: Dims = None) -> Tensor:
    """Return the mean of `abs(x1 - x2) ** 2` along `dim`, by default over everything.

    >>> mse(torch.tensor([0.0]), torch.tensor([4.0]))
    tensor(16.)
    """
    return _narrowed(_mean_square(_difference(x1, x2), dim), torch.promote_types(x1.dtype, x2.dtype))


def rmse(x1: Tensor, x2: Tensor, *, dim: Dims = None) -> Tensor:
    """Return the square root of `mse`."""
    return _narrowed(_mean_square(_difference(x1, x2), dim).sqrt(), torch.promote_types(x1.dtype, x2.dtype))


def prod(x: Tensor | np.ndarray | Iterable[Any], *, dim: int | None = None, start: Any = 1) -> Any:
    """Return `start` times the product of a tensor or array, along `dim` if given, or of an iterable."""
    if isinstance(x, (Tensor, np.ndarray)):
        product = x.prod() if dim is None else x.prod(dim)
        return product if isinstance(start, int) and start == 1 else product * start
    if dim is not None:
        raise ValueError(f"dim needs a tensor or an array, got dim={dim} with {type(x).__name__}")
    return math.prod(x, start=start)


def _difference(x1: Tensor, x2: Tensor) -> Tensor:
    check_tensor(x1, "x1")
    check_tensor(x2, "x2")
    if x1.ndim != x2.ndim and torch.broadcast_tensors(x1, x2)[0].numel() > max(x1.numel(), x2.numel()):
        raise ValueError(
            f"x1 of shape {tuple(x1.shape)} and x2 of shape {tuple(x2.shape)} would be compared pair by pair; "
            "give them the same number of dimensions"
        )
    dtype = torch.promote_types(x1.dtype, x2.dtype)
    wide = torch.int64 if is_exact(dtype) else widened(dtype)
    return x1.to(wide) - x2.to(wide)


def _mean_square(x: Tensor, dim: Dims) -> Tensor:
    x = x.to(widened(x.dtype))
    return (x.real.square() + x.imag.square() if x.is_complex() else x * x).mean(dim)


def _narrowed(result: Tensor, dtype: torch.dtype) -> Tensor:
    return result if dtype.is_complex else result.to(float_result(dtype))
