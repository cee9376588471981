"""Describe tensors, numpy arrays and pandas objects."""

import math
from typing import Any

import numpy as np
import torch

from .._chunks import iter_chunks, raw_bytes
from .._optional import is_instance
from .nodes import Blob, Node, Opaque


def describe_tensor(x: torch.Tensor) -> Node:
    """Describe dtype, shape and values. Device, strides and gradients are left out."""
    if type(x) is not torch.Tensor:
        if torch.nn.parameter.is_lazy(x):
            raise Opaque("fingerprint cannot read a lazy module's parameter before its first call")
        plain = x.detach() if x.is_nested else x.detach().as_subclass(torch.Tensor)
        extra = {} if x.is_nested or isinstance(x, torch.nn.Parameter) else vars(x)
        return Node("subclass", [type(x), _describe_plain_tensor(plain), extra or None])
    return _describe_plain_tensor(x.detach())


def _describe_plain_tensor(x: torch.Tensor) -> Node:
    if x.is_meta:
        raise Opaque("fingerprint cannot read a tensor on the meta device, which has no values")
    if x.is_nested:
        return Node("nested", x.unbind())
    if x.is_quantized:
        return Node("quantized", [x.dtype, x.int_repr(), x.dequantize()])
    if x.layout is not torch.strided:
        entries = x.to_sparse_coo().coalesce()
        return Node("sparse", [str(x.layout), tuple(x.shape), entries.indices(), entries.values()])
    content = Blob(x.numel() * x.itemsize, map(raw_bytes, iter_chunks(x)))
    return Node("tensor", [str(x.dtype), tuple(x.shape), content])


def describe_numpy(x: Any) -> Node:
    """Describe dtype, shape and values. Byte order, strides and padding are left out."""
    if isinstance(x, np.generic):
        return Node("scalar", [np.asarray(x)])
    if type(x) not in (np.ndarray, np.memmap):
        extra = np.ma.getmaskarray(x) if isinstance(x, np.ma.MaskedArray) else getattr(x, "__dict__", None) or None
        return Node("subclass", [type(x), np.asarray(x), extra])
    if x.dtype.names is not None:
        return Node("records", [x.shape, [(name, x[name]) for name in x.dtype.names]])
    if x.dtype.hasobject:
        return Node("ndarray", [str(x.dtype), x.shape, x.ravel().tolist()])
    little = x.dtype.newbyteorder("<")
    if x.dtype.char in "gG":  # Some bytes of a long double are padding, with arbitrary content.
        parts = [part for value in x.flat for part in (value.real, value.imag)]
        return Node("ndarray", [little.str, x.shape, [np.format_float_scientific(part) for part in parts]])
    chunks = (raw_bytes(chunk.astype(little, copy=False)) for chunk in iter_chunks(x))
    return Node("ndarray", [little.str, x.shape, Blob(math.prod(x.shape) * x.itemsize, chunks)])


def describe_pandas(x: Any) -> Node | None:
    """Describe labels, dtypes and values, or return None if `x` is not a DataFrame, Series or Index."""
    if is_instance(x, "pandas", "DataFrame"):
        return Node("dataframe", [x.columns, x.index, [_column(column) for _, column in x.items()]])
    if is_instance(x, "pandas", "Series"):
        return Node("series", [x.name, x.index, _column(x)])
    if is_instance(x, "pandas", "Index"):
        return Node("index", [list(x.names), _column(x)])
    return None


def _column(x: Any) -> Any:
    if isinstance(x.dtype, np.dtype):
        return x.to_numpy()
    categories = [x.dtype.categories, x.dtype.ordered] if str(x.dtype) == "category" else []
    return Node("column", [str(x.dtype), x.tolist(), *categories])
