"""Turn stored blocks into the types that `cast` asks for."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from .._codec.dtypes import is_torch_only, to_tensor
from .._codec.records import decode, flatten

CastMode = Literal[
    "to_torch_or_builtin", "to_torch_or_numpy", "as_builtin", "to_numpy_src", "to_torch_src", "none", "source"
]

_TORCH_CASTS = frozenset({"to_torch_or_builtin", "to_torch_or_numpy", "to_torch_src"})
_BUILTIN_CASTS = frozenset({"to_torch_or_builtin", "as_builtin", "to_torch_src"})


def cast_block(block: Any, kind: str, dtype: str, cast: str) -> Any:
    if kind == "number":
        if cast in _TORCH_CASTS or is_torch_only(dtype):
            tensor = to_tensor(np.asarray(block), dtype)
            return tensor.tolist() if cast == "as_builtin" else tensor
        if cast == "as_builtin":
            return block.tolist()
        return block[()] if type(block) is np.ndarray and not block.ndim else block
    if kind == "tree":
        return _cast_tree(block, cast)
    if cast in _BUILTIN_CASTS:
        return block.tolist() if isinstance(block, np.ndarray) else block
    return block if kind == "empty" else as_numpy_strings(block, kind)


def as_numpy_strings(block: Any, kind: str) -> Any:
    """Return numpy strings, unless one ends in NUL, which numpy would drop."""
    nul, scalar = ("\0", np.str_) if kind == "text" else (b"\0", np.bytes_)
    if not isinstance(block, np.ndarray):
        return block if block.endswith(nul) else scalar(block)
    return block if any(each.endswith(nul) for each in block.flat) else block.astype(scalar)


def _cast_tree(value: Any, cast: str) -> Any:
    """Keep the outer container, which is the same for all items, and cast each regular block inside it."""

    def inner(node: Any) -> Any:
        record = flatten(node)
        if record is None or node is None:
            return _cast_tree(node, cast)
        if record.form.kind == "empty":
            return node
        return cast_block(decode(record), record.form.kind, record.form.dtype, cast)

    if isinstance(value, Mapping):
        return {key: inner(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return (list if cast == "as_builtin" else type(value))(map(inner, value))
    return value.tolist() if cast == "as_builtin" and isinstance(value, np.ndarray | np.generic) else value
