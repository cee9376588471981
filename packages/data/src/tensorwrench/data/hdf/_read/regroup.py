"""Gather transformed items into columns, as untransformed rows come."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import torch


def regroup(items: list[Any], dense: Collection[str]) -> Any:
    """Return a dict or tuple of columns, or `items` if they have no keys in common. Columns in `dense` are stacked."""

    def column(key: Any, name: str) -> Any:
        values = [item[key] for item in items]
        return _stack(values) if name in dense else values

    first = items[0]
    if all(isinstance(item, Mapping) and item.keys() == first.keys() for item in items):
        return {key: column(key, key) for key in first}
    if all(isinstance(item, tuple) and len(item) == len(first) for item in items):
        return tuple(column(position, str(position)) for position in range(len(first)))
    return items


def _stack(values: list[Any]) -> Any:
    if all(isinstance(value, torch.Tensor) for value in values):
        return torch.stack(values) if len({(value.shape, value.dtype) for value in values}) == 1 else values
    if all(isinstance(value, np.ndarray | np.generic) for value in values):
        return np.stack(values) if len({(value.shape, value.dtype.type) for value in values}) == 1 else values
    return values
