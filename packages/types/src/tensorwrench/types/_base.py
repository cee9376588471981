"""How typed tensor classes answer `isinstance`, and what calling one does."""

import sys
from numbers import Integral
from types import FrameType
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
import torch
from torch import Tensor

from ..core import ndarray_to_tensor
from ..core.make import DeviceLike, DTypeLike, as_device, as_dtype
from ._families import Family

if TYPE_CHECKING:
    from torch._C import _TensorMeta
else:
    _TensorMeta = type(Tensor)


class TypedTensorMeta(_TensorMeta):
    """Makes a tensor an instance of every class whose rank and dtype it has."""

    _family: Family | None
    _rank: int | None

    def __instancecheck__(cls, instance: object) -> bool:
        if not isinstance(instance, Tensor):
            return False
        rank, family = cls._rank, cls._family
        return (rank is None or instance.ndim == rank) and (family is None or instance.dtype in family.dtypes)

    def __subclasscheck__(cls, subclass: type) -> bool:
        if cls is TTensor:
            return issubclass(subclass, Tensor)
        if (traced := _traced_tensor(sys._getframe(1))) is not None:
            return cls._rank in (None, traced.ndim) and (cls._family is None or traced.dtype in cls._family.dtypes)
        return super().__subclasscheck__(subclass)


def _traced_tensor(caller: FrameType) -> Any:
    """Return the tensor that torch.compile is testing, if that is who calls.

    torch.compile answers `isinstance(tensor, cls)` with `issubclass(type(tensor), cls)`, which would silently be False
    for every class here. It has no hook for this, so the tensor is taken from its frame. It guards on rank and dtype,
    so the answer holds for as long as the compiled code is used.
    """
    if caller.f_code.co_name != "check_type" or not caller.f_globals["__name__"].startswith("torch._dynamo."):
        return None
    traced = caller.f_locals.get("arg")
    if getattr(traced, "ndim", None) is None or getattr(traced, "dtype", None) is None:
        raise RuntimeError("torch.compile cannot trace isinstance with a typed tensor class here: test ndim and dtype")
    return traced


class TTensor(Tensor, metaclass=TypedTensorMeta):
    """A tensor of any rank and dtype, and the base of the classes that state them.

    These classes have no instances of their own: calling one returns a plain tensor. Ints are sizes, and give an
    uninitialised tensor. Any other single argument is data, which is cast to the class's dtype.

    >>> TTensor(2, 3).shape, TTensor([2, 3])
    (torch.Size([2, 3]), tensor([2, 3]))
    """

    _family = None
    _rank = None

    def __new__(
        cls,
        *args: Any,
        dtype: DTypeLike = None,
        device: DeviceLike = None,
        memory_format: torch.memory_format | None = None,
        out: Tensor | None = None,
        layout: torch.layout | None = None,
        pin_memory: bool | None = False,
        requires_grad: bool | None = False,
    ) -> Self:
        dtype, device = _choose_dtype(cls, as_dtype(dtype), out), as_device(device)
        options: dict[str, Any] = {}
        if memory_format or layout or pin_memory or requires_grad or out is not None:  # Rare, and slow to parse.
            options = {"memory_format": memory_format, "out": out, "layout": layout}
            options.update(pin_memory=bool(pin_memory), requires_grad=bool(requires_grad))
        if (size := _size(cls, args)) is not None:
            return cast(Self, torch.empty(size, dtype=dtype, device=device, **options))
        data = ndarray_to_tensor(args[0]) if isinstance(args[0], np.ndarray) else args[0]
        tensor = torch.as_tensor(data, dtype=dtype, device=device)
        if cls._rank not in (None, tensor.ndim):
            raise ValueError(f"{cls.__name__} needs data of rank {cls._rank}, got shape {tuple(tensor.shape)}")
        return cast(Self, _with_options(tensor, **options) if options else tensor)


def _choose_dtype(cls: TypedTensorMeta, dtype: torch.dtype | None, out: Tensor | None) -> torch.dtype | None:
    if dtype is None and out is not None:
        dtype = out.dtype
    if cls._family is None:
        return dtype
    if dtype is not None and dtype not in cls._family.dtypes:
        raise ValueError(f"{cls.__name__} needs {cls._family.summary}, got dtype={dtype}")
    return dtype or cls._family.default


def _size(cls: TypedTensorMeta, args: tuple[Any, ...]) -> tuple[int, ...] | None:
    """Return the size that `args` ask for, or None if they are one piece of data."""
    if not args:
        return (0,) * (1 if cls._rank is None else cls._rank)
    integer = (int, torch.SymInt) if len(args) == 1 else (int, torch.SymInt, Integral)  # A lone numpy int is data.
    if cls._rank in (None, len(args)):
        for arg in args:
            if not isinstance(arg, integer) or isinstance(arg, bool):
                break
        else:
            return args
    if len(args) > 1:
        sizes = "int sizes" if cls._rank is None else f"{cls._rank} int sizes"
        raise ValueError(f"{cls.__name__} needs {sizes} or one piece of data, got {args!r:.80}")
    return None


def _with_options(
    tensor: Tensor,
    memory_format: torch.memory_format | None,
    out: Tensor | None,
    layout: torch.layout | None,
    pin_memory: bool,
    requires_grad: bool,
) -> Tensor:
    if layout is not None and layout is not tensor.layout:
        tensor = tensor.to_dense() if layout is torch.strided else tensor.to_sparse(layout=layout)
    if memory_format is not None:
        tensor = tensor.contiguous(memory_format=memory_format)
    if pin_memory:
        tensor = tensor.pin_memory()
    if out is not None:
        tensor = out.resize_(tensor.shape).copy_(tensor)
    if requires_grad and not tensor.requires_grad:
        tensor = (tensor.detach() if out is None else tensor).requires_grad_()  # The data may be the caller's tensor.
    return tensor
