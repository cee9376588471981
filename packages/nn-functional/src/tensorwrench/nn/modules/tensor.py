"""Modules for torch's own tensor functions."""

from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import Any

import torch
from torch import Tensor, nn

from ...core.make import DTypeLike, as_device, as_dtype
from ..functional._top import check_selection, select
from ._settings import Wrapper, describe, settings


class Abs(nn.Module):
    """Module form of `torch.abs`."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.abs(x)


class Angle(nn.Module):
    """Module form of `torch.angle`."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.angle(x)


class Exp(nn.Module):
    """Module form of `torch.exp`."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.exp(x)


class Exp2(nn.Module):
    """Module form of `torch.exp2`."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.exp2(x)


class Log(nn.Module):
    """Module form of `torch.log`."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.log(x)


class Log10(nn.Module):
    """Module form of `torch.log10`."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.log10(x)


class Log2(nn.Module):
    """Module form of `torch.log2`."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.log2(x)


class Real(nn.Module):
    """Module form of `torch.real`."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.real(x)


class FFT(nn.Module):
    """Module form of `torch.fft.fft`."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.fft.fft(x)


class IFFT(nn.Module):
    """Module form of `torch.fft.ifft`."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.fft.ifft(x)


class ToList(nn.Module):
    """Module form of `Tensor.tolist`."""

    def forward(self, x: Tensor) -> Any:
        return x.tolist()


@settings
class Imag(Wrapper):
    """Module form of `torch.imag`. With `return_zeros`, real input gives zeros and not an error."""

    _: KW_ONLY
    return_zeros: bool = False

    def forward(self, x: Tensor) -> Tensor:
        return torch.zeros_like(x) if self.return_zeros and not x.is_complex() else x.imag


@settings
class Interpolate(Wrapper):
    """Module form of `nn.functional.interpolate`."""

    size: int | tuple[int, ...] | None = None
    scale_factor: float | tuple[float, ...] | None = None
    mode: str = "nearest"
    align_corners: bool | None = None
    recompute_scale_factor: bool | None = None
    antialias: bool = False

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.interpolate(x, **self._options())


@settings
class Mean(Wrapper):
    """Module form of `torch.mean`."""

    dim: int | None = None
    keepdim: bool = False
    dtype: DTypeLike = None

    def forward(self, x: Tensor) -> Tensor:
        return x.mean(self.dim, self.keepdim, dtype=as_dtype(self.dtype))


@settings
class Normalize(Wrapper):
    """Module form of `nn.functional.normalize`."""

    p: float = 2.0
    dim: int = 1
    eps: float = 1e-12

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.normalize(x, self.p, self.dim, self.eps)


@settings
class Pow(Wrapper):
    """Module form of `torch.pow`."""

    exponent: float | Tensor

    def forward(self, x: Tensor) -> Tensor:
        return x.pow(self.exponent)


@settings
class RepeatInterleave(Wrapper):
    """Module form of `torch.repeat_interleave`."""

    repeats: int | Tensor
    dim: int
    output_size: int | None = None

    def forward(self, x: Tensor) -> Tensor:
        return torch.repeat_interleave(x, **self._options())


@settings
class Sort(Wrapper):
    """Module form of `torch.sort`."""

    dim: int = -1
    descending: bool = False
    _: KW_ONLY
    return_values: bool = True
    return_indices: bool = True

    def forward(self, x: Tensor) -> Any:
        return select(x.sort(self.dim, self.descending), self.return_values, self.return_indices)

    def __post_init__(self) -> None:
        check_selection(self.return_values, self.return_indices)


@settings
class Transpose(Wrapper):
    """Module form of `torch.transpose`."""

    dim0: int
    dim1: int
    copy: bool = False

    def forward(self, x: Tensor) -> Tensor:
        return torch.transpose_copy(x, self.dim0, self.dim1) if self.copy else x.transpose(self.dim0, self.dim1)


@settings
class _Extreme(Wrapper):
    dim: int | None = None
    keepdim: bool = False
    _: KW_ONLY
    return_values: bool = True
    return_indices: bool | None = None

    def __post_init__(self) -> None:
        if self.return_indices is None:
            self.return_indices = self.dim is not None
        check_selection(self.return_values, self.return_indices)
        if self.dim is None and self.keepdim:
            raise ValueError("keepdim=True needs a dim, got dim=None")

    def _reduce(self, function: Callable[..., Any], x: Tensor) -> Any:
        if self.dim is None and not self.return_indices:
            return function(x)
        result = function(x.flatten(), 0) if self.dim is None else function(x, self.dim, self.keepdim)
        return select(result, self.return_values, bool(self.return_indices))


class Max(_Extreme):
    """Module form of `torch.max`. By default it returns indices only when given a `dim`."""

    def forward(self, x: Tensor) -> Any:
        return self._reduce(torch.max, x)


class Min(_Extreme):
    """Module form of `torch.min`. By default it returns indices only when given a `dim`."""

    def forward(self, x: Tensor) -> Any:
        return self._reduce(torch.min, x)


class _Variadic(Wrapper):
    """Calls a tensor method with the sizes or dimensions that were given one by one, or as one sequence."""

    def __init__(self, *values: Any) -> None:
        super().__init__()
        setattr(self, self._setting_names[0], values)

    def _call(self, method: Callable[..., Tensor]) -> Tensor:
        values = getattr(self, self._setting_names[0])
        return method(values[0] if len(values) == 1 else values)


class Permute(_Variadic):
    """Module form of `Tensor.permute`."""

    _setting_names = ("dims",)

    def forward(self, x: Tensor) -> Tensor:
        return self._call(x.permute)


class Repeat(_Variadic):
    """Module form of `Tensor.repeat`."""

    _setting_names = ("repeats",)

    def forward(self, x: Tensor) -> Tensor:
        return self._call(x.repeat)


class Reshape(_Variadic):
    """Module form of `Tensor.reshape`."""

    _setting_names = ("shape",)

    def forward(self, x: Tensor) -> Tensor:
        return self._call(x.reshape)


class View(_Variadic):
    """Module form of `Tensor.view`."""

    _setting_names = ("args",)

    def forward(self, x: Tensor) -> Tensor:
        return self._call(x.view)


class TensorTo(nn.Module):
    """Module form of `Tensor.to`, which also takes the names that `as_device` and `as_dtype` know."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__()
        self.kwargs = kwargs

    def forward(self, x: Tensor) -> Tensor:
        target = {"device": as_device(self.kwargs.get("device")), "dtype": as_dtype(self.kwargs.get("dtype"))}
        return x.to(**{**self.kwargs, **target})

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={describe(value)}" for name, value in self.kwargs.items())
