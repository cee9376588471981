"""The CRC of a tensor's or array's bytes, read in chunks."""

import math
import zlib
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch

from ._chunks import iter_chunks, raw_bytes

_MAY_BE_NON_FINITE = {torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64, torch.complex128}
_NON_FINITE = {"nan": math.nan, "posinf": math.inf, "neginf": -math.inf}


def tensor_crc(x: torch.Tensor, stand_in: Callable[[float], int]) -> tuple[int, type]:
    """Return the CRC of `x` with `stand_in(value)` in place of NaN and infinities, and the class that it counts as."""
    if x.is_meta or x.is_nested or x.is_quantized or x.layout is not torch.strided:
        raise TypeError("checksum_any needs a dense tensor with values, not a meta, nested, quantized or sparse one")
    cls, parts = type(x), iter_chunks(x.detach())
    if x.dtype in _MAY_BE_NON_FINITE:
        values = {name: float(stand_in(value)) for name, value in _NON_FINITE.items()}
        parts = (part.cpu().nan_to_num(**values) for part in parts)
        cls = torch.Tensor if isinstance(x, torch.nn.Parameter) else cls
    return _crc(parts), cls


def array_crc(x: Any, stand_in: Callable[[float], int]) -> tuple[int, type]:
    """Do for a numpy array or scalar what `tensor_crc` does for a tensor."""
    cls, parts = type(x), iter_chunks(np.asarray(x.filled() if isinstance(x, np.ma.MaskedArray) else x))
    if x.dtype.kind in "fc":
        values: dict[str, Any] = {name: stand_in(value) for name, value in _NON_FINITE.items()}
        parts = (part if np.isfinite(part).all() else np.asarray(np.nan_to_num(part, **values)) for part in parts)
        cls = x.dtype.type if x.ndim == 0 else cls
    with np.errstate(over="ignore"):  # The stand-ins do not fit in float16.
        return _crc(parts), cls


def _crc(parts: Iterable[Any]) -> int:
    value = 0
    for part in parts:
        value = zlib.crc32(raw_bytes(part), value)
    return value
