"""Convert between tensors, arrays and Python values."""

from collections.abc import Collection, Mapping
from typing import Any, overload

import numpy as np
import torch
from torch import Tensor

from ...core.make import DeviceLike, DTypeLike, as_device, as_dtype
from ...types import ComplexFloatingTensor
from ._checks import check_depth, check_values
from ._dtypes import is_exact
from ._nested import Nested, Stacker


def as_tensor(data: Any, dtype: DTypeLike = None, device: DeviceLike = None) -> Tensor:
    """Convert as `torch.as_tensor` does, but also stack nested sequences and generators of tensors or arrays.

    >>> as_tensor([torch.tensor([1, 2]), (3, 4)])
    tensor([[1, 2],
            [3, 4]])
    """
    if isinstance(data, Tensor):
        return data if dtype is None and device is None else data.to(as_device(device), as_dtype(dtype))
    return Stacker(Nested(data, "data"), as_dtype(dtype), as_device(device)).build()


to_tensor = as_tensor


def as_indices(values: Any, name: str, device: torch.device | None = None) -> Tensor:
    """Return whole numbers as an int64 tensor. Fractions are refused, and so are booleans, which would be a mask."""
    if not isinstance(values, Tensor):
        nested = Nested(values, name)
        values = Stacker(nested, torch.float64 if float in nested.kinds else None, None).build()
    check_whole(values, name)
    return send(values.long(), device)


def check_whole(values: Tensor, name: str) -> None:
    if values.dtype == torch.bool or values.is_complex():
        raise TypeError(f"{name} must hold integers, got {values.dtype}")
    if not is_exact(values.dtype):
        check_values(values.frac() == 0, f"{name} must hold whole numbers", values)


def send(x: Tensor, device: torch.device | None) -> Tensor:
    """Move `x`, without waiting for an accelerator that receives it. Pinned memory could change meanwhile."""
    if device is None or x.device == device:
        return x
    return x.to(device, non_blocking=x.is_cpu and not torch.compiler.is_compiling() and not x.is_pinned())


def to_item(x: Any) -> bool | int | float | complex | str | bytes | None:
    """Return the only value of a tensor, array or nested collection as a Python scalar.

    >>> to_item([torch.tensor([[3]])])
    3
    """
    depth = 0
    while isinstance(x, np.generic) or not (x is None or isinstance(x, (int, float, complex, str, bytes))):
        check_depth(depth := depth + 1, "x")
        if isinstance(x, (Tensor, np.ndarray, np.generic)):
            if any(size != 1 for size in x.shape):
                raise ValueError(f"x must hold exactly one value, got shape {tuple(x.shape)}")
            x = x.item()
        elif isinstance(x, Collection) and not isinstance(x, Mapping):
            if len(x) != 1:
                raise ValueError(f"x must hold exactly one value, got {len(x)}")
            x = next(iter(x))
        else:
            raise TypeError(f"x must be a scalar, tensor, array or collection of one value, got {type(x).__name__}")
    return x


@overload
def view_as_real(x: Tensor) -> Tensor: ...
@overload
def view_as_real(x: np.ndarray) -> np.ndarray: ...
@overload
def view_as_real(x: complex) -> tuple[float, float]: ...
def view_as_real(x: Any) -> Any:
    """Split complex values into a last dimension of (real, imaginary). It copies only where no view exists."""
    if isinstance(x, Tensor) and x.is_complex():
        return torch.view_as_real(x.resolve_conj())
    if isinstance(x, np.ndarray) and x.dtype.kind == "c":
        return x[..., None].view(x.real.dtype)
    if isinstance(x, (complex, np.complexfloating)):
        return x.real, x.imag
    raise TypeError(f"x must be complex, got {getattr(x, 'dtype', type(x).__name__)}")


@overload
def view_as_complex(x: Tensor) -> ComplexFloatingTensor: ...
@overload
def view_as_complex(x: np.ndarray) -> np.ndarray: ...
@overload
def view_as_complex(x: tuple[float, float]) -> complex: ...
def view_as_complex(x: Any) -> Any:
    """Join a last dimension of (real, imaginary) into complex values. It copies only where no view exists.

    >>> view_as_complex(torch.tensor([[1.0, 3.0], [2.0, 4.0]]).T)
    tensor([1.+2.j, 3.+4.j])
    """
    if isinstance(x, (tuple, list)) and len(x) == 2:
        return complex(*x)
    if not isinstance(x, (Tensor, np.ndarray)):
        raise TypeError(f"x must be a tensor, an array or a pair of numbers, got {x!r:.80}")
    if isinstance(x, np.ndarray) and x.dtype.kind in "iu":
        x = x.astype(np.float64)
    if x.shape[-1:] != (2,) or not (x.is_floating_point() if isinstance(x, Tensor) else x.dtype.kind == "f"):
        raise ValueError(f"x must be floating with a last dimension of 2, got {x.dtype} of shape {tuple(x.shape)}")
    if isinstance(x, np.ndarray):
        x = np.ascontiguousarray(x, np.promote_types(x.dtype, np.float32))
        return x.view(np.promote_types(x.dtype, np.complex64))[..., 0]
    if x.dtype == torch.bfloat16:
        x = x.float()
    odd = x.stride(-1) != 1 or any(stride % 2 for stride in x.stride()[:-1])
    if odd or torch.compiler.is_compiling() or x.storage_offset() % 2:
        x = x.clone(memory_format=torch.contiguous_format)
    return torch.view_as_complex(x)
