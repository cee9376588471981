"""Checks of arguments, and checks of tensor values that neither wait for a GPU nor break `torch.compile`."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch._C._functorch import get_unwrapped, is_functorch_wrapped_tensor

from ...core._checks import as_int, check_at_least
from ...core._nesting import MAX_DEPTH

T = TypeVar("T")


def is_readable(x: Tensor) -> bool:
    """Tell whether Python can read the values of `x` at no cost: on the CPU, and outside any tracing."""
    return (
        not torch.compiler.is_compiling()
        and x.is_cpu
        and type(x) in (Tensor, torch.nn.Parameter)
        and not is_functorch_wrapped_tensor(x)
        and not torch.jit.is_tracing()
    )


def can_copy_in_place(tensors: Sequence[Tensor]) -> bool:
    """Tell whether to write `tensors` into one buffer. Under autograd, each write would copy the whole gradient."""
    if torch.compiler.is_compiling() or torch.jit.is_tracing() or any(map(is_functorch_wrapped_tensor, tensors)):
        return False
    return not (torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors))


def check_values(ok: Tensor, message: str, values: Tensor | None = None, error: type[Exception] = ValueError) -> None:
    """Fail unless all of `ok` is true.

    On the CPU this raises `error`, quoting the first offender in `values`. On an accelerator and in
    compiled code it queues an assertion, which fails with the same message when it runs.
    """
    if not torch.compiler.is_compiling():
        while is_functorch_wrapped_tensor(ok):  # Assertions have no rule for vmap.
            ok, values = get_unwrapped(ok), None
    if not is_readable(ok):
        torch._assert_async(ok.all(), message)
    elif not ok.all():
        raise error(message if values is None else f"{message}, got {values.expand_as(ok)[~ok][0].item()}")


def check_between(values: Tensor, low: int, high: int, message: str, *, quote: bool = True) -> None:
    """Fail, as `check_values` does, unless `low <= values <= high`."""
    if values.numel() == 0:
        return
    if is_readable(values):
        least, greatest = torch.aminmax(values)
        if low <= least.item() and greatest.item() <= high:
            return
    check_values((values >= low) & (values <= high), message, values if quote else None)


def check_tensor(x: object, name: str) -> None:
    if not isinstance(x, Tensor):
        raise TypeError(f"{name} must be a tensor, got {type(x).__name__}")


def check_depth(depth: int, name: str) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(f"{name} refers to itself or is nested more than {MAX_DEPTH} levels deep")


def as_count(value: Any, name: str, least: int = 0) -> int:
    """Return a size that is at least `least`. It may be a whole float, and stays symbolic or traced if it is."""
    if not isinstance(value, (int, torch.SymInt)):
        if isinstance(value, Tensor) and torch.jit.is_tracing():
            return value  # type: ignore[return-value]  # A traced size, which must not become a constant.
        value = int(value) if isinstance(value, float) and value.is_integer() else as_int(name, value)
    check_at_least(name, value, least)
    return value


def as_dim(dim: int, shape: Sequence[int], name: str = "dim") -> int:
    """Return `dim` counted from the first dimension of `shape`."""
    ndim = len(shape)
    if not -ndim <= dim < ndim:
        raise IndexError(f"{name}={dim} is out of range for shape {tuple(shape)}")
    return dim % ndim


def as_dims(dims: int | Iterable[int], shape: Sequence[int], name: str = "dims") -> list[int]:
    """Return one or several distinct dimensions, counted from the first of `shape`, in the order given."""
    if isinstance(dims, int) or not isinstance(dims, Iterable):
        return [as_dim(dims, shape, name)]
    given = list(dims)
    found = [as_dim(dim, shape, name) for dim in given]
    if len(set(found)) < len(found):
        raise ValueError(f"{name}={given} names a dimension of shape {tuple(shape)} twice")
    return found


def one_each(values: T | Iterable[T], count: int, name: str) -> list[T]:
    """Return `count` values, one for each dimension: those given, or the single one repeated."""
    if isinstance(values, (str, int, float)) or not isinstance(values, Iterable):
        return [values] * count
    listed = list(values)
    if len(listed) != count:
        raise ValueError(f"{name} must hold {count} values, one for each dimension, got {listed}")
    return listed
