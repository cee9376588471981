"""Turn the loose arguments that users pass into devices, dtypes and generators."""

from numbers import Integral
from types import EllipsisType
from typing import Any, Final, TypeAlias, overload

import torch
from torch import Generator as Generator, device as device
from torch.types import Device as Device

from .dtype_enum import DTypeEnum, str_to_torch_dtype

DeviceLike: TypeAlias = torch.device | str | int | None
DTypeLike: TypeAlias = torch.dtype | DTypeEnum | str | None
GeneratorLike: TypeAlias = torch.Generator | int | str | None

CUDA_IF_AVAILABLE: Final = "cuda_if_available"
_NONE_NAMES = ("none", "null")


@overload
def as_device(device: EllipsisType) -> EllipsisType: ...
@overload
def as_device(device: torch.device | int = ...) -> torch.device: ...
@overload
def as_device(device: DeviceLike) -> torch.device | None: ...
def as_device(device: Any = CUDA_IF_AVAILABLE) -> Any:
    """Return the device that `device` stands for. None and `...` pass through.

    Besides torch's own names it takes `"default"`, `"cuda_if_available"`, and `"none"` or `"null"` for None.

    >>> as_device("cpu"), as_device("none")
    (device(type='cpu'), None)
    """
    if device is None or device is ... or isinstance(device, torch.device):
        return device
    if isinstance(device, str):
        if device == CUDA_IF_AVAILABLE:
            return torch.device("cuda" if torch.cuda.is_available() else "cpu")
        if device == "default":
            return get_default_device()
        return None if device.lower() in _NONE_NAMES else torch.device(device)
    if _is_integer(device):
        return torch.device(int(device))
    raise TypeError(f"device must be a torch.device, a name, an index or None, got {device!r:.80}")


@overload
def as_dtype(dtype: EllipsisType) -> EllipsisType: ...
@overload
def as_dtype(dtype: torch.dtype | DTypeEnum) -> torch.dtype: ...
@overload
def as_dtype(dtype: DTypeLike = None) -> torch.dtype | None: ...
def as_dtype(dtype: Any = None) -> Any:
    """Return the dtype that `dtype` stands for. None and `...` pass through.

    It takes a `DTypeEnum`, a name with or without `torch.`, `"default"`, and `"none"` or `"null"` for None.
    An unknown name raises KeyError.

    >>> as_dtype("long"), as_dtype("default")
    (torch.int64, torch.float32)
    """
    if dtype is None or dtype is ... or isinstance(dtype, torch.dtype):
        return dtype
    if isinstance(dtype, DTypeEnum):
        return dtype.dtype
    if not isinstance(dtype, str):
        raise TypeError(f"dtype must be a torch.dtype, a name, a DTypeEnum or None, got {dtype!r:.80}")
    if dtype == "default":
        return torch.get_default_dtype()
    return None if dtype.lower() in _NONE_NAMES else str_to_torch_dtype(dtype)


@overload
def as_generator(generator: EllipsisType) -> EllipsisType: ...
@overload
def as_generator(generator: torch.Generator | int) -> torch.Generator: ...
@overload
def as_generator(generator: GeneratorLike = None) -> torch.Generator | None: ...
def as_generator(generator: Any = None) -> Any:
    """Return the generator that `generator` stands for. None and `...` pass through.

    An int seeds a new CPU generator, and `"default"` is torch's global one.

    >>> as_generator(7).initial_seed()
    7
    """
    if generator is None or generator is ... or isinstance(generator, torch.Generator):
        return generator
    if _is_integer(generator):
        if not -(2**63) <= int(generator) < 2**64:
            raise ValueError(f"generator must be a seed that fits in 64 bits, got {generator}")
        return torch.Generator().manual_seed(int(generator))
    if isinstance(generator, str) and generator == "default":
        return get_default_generator()
    raise TypeError(f"generator must be a torch.Generator, an int seed, 'default' or None, got {generator!r:.80}")


def get_default_device() -> torch.device:
    """Return the device on which torch creates tensors now, also inside `with torch.device(...)`."""
    return torch.empty(0).device


def get_default_dtype() -> torch.dtype:
    """Return torch's default floating-point dtype."""
    return torch.get_default_dtype()


def get_default_generator() -> torch.Generator:
    """Return torch's global CPU generator."""
    return torch.default_generator


def set_default_dtype(dtype: DTypeLike) -> None:
    """Set torch's default floating-point dtype. None changes nothing."""
    if (resolved := as_dtype(dtype)) is not None:
        torch.set_default_dtype(resolved)


def set_default_generator(generator: GeneratorLike) -> None:
    """Give torch's global CPU generator the state of `generator`. None changes nothing."""
    if (resolved := as_generator(generator)) is not None:
        torch.default_generator.set_state(resolved.get_state())


def _is_integer(value: object) -> bool:
    return isinstance(value, (int, Integral)) and not isinstance(value, bool)
