"""What multiclass and multilabel conversion share: name look-up, and marking classes in a tensor."""

import difflib
from collections.abc import Callable, Iterable, Mapping
from math import prod
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ._checks import check_between, check_depth

Names = Mapping[int, Any] | Iterable[Any]


def as_table(idx_to_name: Names) -> Mapping[int, Any]:
    if isinstance(idx_to_name, Mapping):
        if isinstance(first := next(iter(idx_to_name), 0), str):
            raise TypeError(f"idx_to_name must map integers to names, got the key {first!r}")
        return idx_to_name
    if isinstance(idx_to_name, (Tensor, np.ndarray)):
        return dict(enumerate(idx_to_name.tolist()))
    if isinstance(idx_to_name, (set, frozenset)):
        raise TypeError("idx_to_name must be a sequence or a mapping, got a set, whose order changes between runs")
    return dict(enumerate(idx_to_name))


def count_classes(table: Mapping[int, Any]) -> int:
    return max(table, default=-1) + 1


def find_names(
    indices: Any, idx_to_name: Names, skip: int | None = None, is_number: Callable[[Any], bool] | None = None
) -> Any:
    """Replace each of the nested `indices` by its name, leaving out `skip`."""
    table = as_table(idx_to_name)

    def walk(node: Any, depth: int) -> Any:
        if isinstance(node, (Tensor, np.ndarray, np.generic)):
            node = node.tolist()
        if isinstance(node, bool):
            raise TypeError("indices must be integers, got booleans")
        if isinstance(node, (str, bytes)) or not isinstance(node, Iterable) or (is_number and is_number(node)):
            return table[node]
        check_depth(depth, "indices")
        return [
            table[item] if type(item) is int else walk(item, depth + 1)
            for item in node
            if skip is None or (isinstance(item, Iterable) and getattr(item, "ndim", None) != 0) or item != skip
        ]

    try:
        return walk(indices, 0)
    except KeyError as missing:
        error = KeyError if isinstance(idx_to_name, Mapping) else IndexError
        raise error(f"index {missing} is not among the {len(table)} classes of idx_to_name") from None


def find_indices(names: Any, table: Mapping[int, Any]) -> Any:
    """Replace each of the nested `names` by its index."""
    inverse = {name: index for index, name in table.items()}
    if len(inverse) < len(table):
        for index, name in table.items():
            if inverse.get(name, index) != index:
                del inverse[name]  # A name of two classes is an error only if it is asked for.

    def walk(node: Any, depth: int) -> Any:
        if isinstance(node, (Tensor, np.ndarray)):
            node = node.tolist()
        if not isinstance(node, (list, set)) and node in inverse:
            return inverse[node]
        if isinstance(node, (str, bytes)) or not isinstance(node, Iterable):
            raise ValueError(_why_unknown(node, table))
        check_depth(depth, "names")
        return [inverse[item] if type(item) is str and item in inverse else walk(item, depth + 1) for item in node]

    return walk(names, 0)


def _why_unknown(name: Any, table: Mapping[int, Any]) -> str:
    if found := [index for index, other in table.items() if other == name]:
        return f"the name {name!r} is ambiguous: idx_to_name has it at {found}"
    close = difflib.get_close_matches(str(name), map(str, table.values()), n=1)
    return f"the name {name!r} is not in idx_to_name" + (f"; did you mean {close[0]!r}?" if close else "")


def check_classes(indices: Tensor, num_classes: int, name: str) -> None:
    limit = "num_classes" if torch.compiler.is_compiling() else f"num_classes={num_classes}"  # It may be symbolic.
    check_between(indices, 0, num_classes - 1, f"{name} must be at least 0 and below {limit}")


def mark_classes(
    indices: Tensor, num_classes: int, padding_idx: int | None, dtype: torch.dtype | None, name: str
) -> Tensor:
    """Turn int64 indices of shape `(..., K)` into `(..., num_classes)`, with a 1 at each that is not padding."""
    batch = indices.shape[:-1]
    dtype = dtype or torch.bool
    if padding_idx is None:
        check_classes(indices, num_classes, name)
        return indices.new_zeros((*batch, num_classes), dtype=dtype).scatter_(-1, indices, 1)
    padding = indices == padding_idx
    check_classes(indices.masked_fill(padding, 0), num_classes, name)
    rows = prod(batch)
    starts = torch.arange(rows, device=indices.device).view(*batch, 1) * num_classes
    places = (indices + starts).masked_fill_(padding, rows * num_classes)  # Padding marks one spare element.
    marks = indices.new_zeros(rows * num_classes + 1, dtype=dtype).scatter_(0, places.flatten(), 1)
    return marks[:-1].view(*batch, num_classes)
