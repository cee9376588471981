"""Convert between tensors and numpy arrays."""

from contextlib import suppress
from typing import Any

import numpy as np
import numpy.typing as npt
import torch

from ._nesting import MAX_DEPTH, Ancestors
from .make import DeviceLike, DTypeLike, as_device, as_dtype

_SHARED_NAMES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128"
TORCH_TO_NUMPY: dict[torch.dtype, np.dtype[Any]] = {getattr(torch, n): np.dtype(n) for n in _SHARED_NAMES.split()}
NUMPY_TO_TORCH = {numpy_dtype: torch_dtype for torch_dtype, numpy_dtype in TORCH_TO_NUMPY.items()}
_PLAIN = frozenset({bool, int, float, complex, str, bytes})


def numpy_compatible(dtype: torch.dtype) -> torch.dtype:
    """Return `dtype` if numpy has it, else one that numpy has and that holds every value exactly."""
    if dtype in TORCH_TO_NUMPY:
        return dtype
    return torch.complex64 if dtype.is_complex else torch.float32


def tensor_to_ndarray(x: torch.Tensor, *, dtype: npt.DTypeLike | None = None, force: bool = False) -> npt.NDArray[Any]:
    """Return the values of `x` as an array, which shares its memory where it can.

    Any device works, and so do tensors that need gradients, so `force` changes nothing. Dtypes that numpy lacks are
    widened without loss: bfloat16 and float8 to float32, complex32 to complex64.

    >>> tensor_to_ndarray(torch.ones(2, dtype=torch.bfloat16, requires_grad=True))
    array([1., 1.], dtype=float32)
    """
    if not isinstance(x, torch.Tensor):
        raise TypeError(f"x must be a tensor, got {type(x).__name__}; to_ndarray takes other values")
    if x.dtype not in TORCH_TO_NUMPY:
        x = x.dequantize() if x.is_quantized else x.detach().cpu().to(numpy_compatible(x.dtype))
    array = (x if x.layout is torch.strided else x.to_dense()).numpy(force=True)
    return array if dtype is None else array.astype(dtype, copy=False)


def ndarray_to_tensor(
    x: npt.NDArray[Any] | np.generic, *, device: DeviceLike = None, dtype: DTypeLike = None
) -> torch.Tensor:
    """Return the values of `x` as a tensor, which shares its memory where it can.

    Arrays that torch cannot safely share are copied: reversed, read-only, unaligned or byte-swapped ones.

    >>> ndarray_to_tensor(np.arange(3)[::-1], dtype="float32")
    tensor([2., 1., 0.])
    """
    if not isinstance(x, (np.ndarray, np.generic)):
        raise TypeError(f"x must be a numpy array or scalar, got {type(x).__name__}")
    if type(x) is not np.ndarray and np.ma.is_masked(x):
        raise ValueError("x has masked values, which a tensor cannot mark: pass x.filled(value)")
    tensor = torch.from_numpy(x) if torch.compiler.is_compiling() else _share_or_copy(np.asarray(x))
    return tensor if device is None and dtype is None else tensor.to(device=as_device(device), dtype=as_dtype(dtype))


def _share_or_copy(array: npt.NDArray[Any]) -> torch.Tensor:
    if array.flags.behaved:  # Writable and aligned, which torch does not insist on.
        try:
            return torch.from_numpy(array)
        except (TypeError, ValueError):
            pass
    return torch.from_numpy(_shareable(array))


def _shareable(array: npt.NDArray[Any]) -> npt.NDArray[Any]:
    native = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
    if native not in NUMPY_TO_TORCH:
        raise TypeError(f"x has dtype {array.dtype}, which torch lacks; it needs one of: {_SHARED_NAMES}")
    canonical = TORCH_TO_NUMPY[NUMPY_TO_TORCH[native]]  # torch rejects ulonglong, though it equals uint64.
    odd_strides = any(stride < 0 or stride % array.itemsize for stride in array.strides)
    if odd_strides or not (array.dtype.isnative and array.flags.writeable and array.flags.aligned):
        array = array.astype(canonical, order="C")
    return array if array.dtype is canonical else array.view(canonical)


def to_ndarray(x: Any, *, dtype: npt.DTypeLike | None = None, force: bool = False) -> npt.NDArray[Any]:
    """Return a tensor, array, scalar, or lists and tuples nested from those, as an array.

    Tensors are converted as by `tensor_to_ndarray`, also inside lists.

    >>> to_ndarray([torch.ones(2, requires_grad=True), [2, 3]], dtype="int64")
    array([[1, 1],
           [2, 3]])
    """
    if isinstance(x, torch.Tensor):
        return tensor_to_ndarray(x, dtype=dtype)
    if isinstance(x, np.ndarray):
        return np.asanyarray(x, dtype=dtype)
    if _starts_with_plain_value(x):
        with suppress(TypeError, ValueError, RuntimeError):  # The walk below succeeds, or gives a better error.
            return np.asarray(x, dtype=dtype)
    ancestors = Ancestors("to_ndarray")
    return np.asarray(ancestors.run(_without_tensors, x, ancestors), dtype=dtype)


def _starts_with_plain_value(x: Any) -> bool:
    """Tell whether the first leaf is a plain scalar. numpy looks no deeper than that leaf, so it cannot then hang."""
    for _ in range(MAX_DEPTH):
        if not isinstance(x, (list, tuple)) or not x:
            break
        x = x[0]
    return type(x) in _PLAIN


def _without_tensors(x: Any, ancestors: Ancestors) -> Any:
    if isinstance(x, torch.Tensor):
        return tensor_to_ndarray(x)
    if not isinstance(x, (list, tuple)) or _PLAIN.issuperset(map(type, x)):
        return x
    ancestors.enter(x)
    items = [_without_tensors(item, ancestors) for item in x]
    ancestors.popitem()
    return tuple(items) if isinstance(x, tuple) else items  # A tuple is one record of a structured dtype.
