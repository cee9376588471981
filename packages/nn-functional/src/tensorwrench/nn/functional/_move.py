"""Move every tensor and module inside a container."""

import copy
import dataclasses
from collections import UserDict, UserList, deque
from collections.abc import Callable, Iterator, Mapping, MappingView
from types import SimpleNamespace
from typing import Any

from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from ...core.make import as_device, as_dtype
from ._checks import check_depth

Predicate = Callable[[Tensor | nn.Module], bool]


def move_to(x: Any, predicate: Predicate | None = None, **kwargs: Any) -> Any:
    """Call `.to(**kwargs)` on each tensor and module in `x` that `predicate` accepts.

    Lists, tuples, sets, mappings and dataclasses are rebuilt with their own type, and iterators become lists.
    Anything else, arrays included, is kept as it is. Modules move in place, as they do in torch.

    >>> import torch
    >>> batch = {"audio": torch.zeros(1), "lengths": torch.tensor([1])}
    >>> move_to(batch, torch.is_floating_point, dtype="float64")
    {'audio': tensor([0.], dtype=torch.float64), 'lengths': tensor([1])}
    """
    if predicate is not None and not callable(predicate):
        raise TypeError(f"predicate must be a function, got {predicate!r}; pass a target as device= or dtype=")
    if "device" in kwargs:
        kwargs["device"] = as_device(kwargs["device"])
    if "dtype" in kwargs:
        kwargs["dtype"] = as_dtype(kwargs["dtype"])

    def move(node: Any, depth: int) -> Any:
        if isinstance(node, (Tensor, nn.Module)):
            return node.to(**kwargs) if predicate is None or predicate(node) else node
        if node is None or isinstance(node, (str, int, float)):
            return node
        if isinstance(node, PackedSequence):  # Its batch sizes must stay integers on the CPU.
            return node.to(**kwargs) if predicate is None or predicate(node.data) else node
        check_depth(depth, "x")
        if isinstance(node, Mapping):
            return _like_mapping(node, {key: move(value, depth + 1) for key, value in node.items()})
        if isinstance(node, (list, tuple, set, frozenset, deque, UserList, Iterator, MappingView)):
            return _like_collection(node, [move(item, depth + 1) for item in node])  # type: ignore[union-attr]
        names = _attribute_names(node)
        twin = copy.copy(node) if names else node
        for name in names:
            object.__setattr__(twin, name, move(getattr(node, name), depth + 1))  # The dataclass may be frozen.
        return twin

    return move(x, 0)


move_to_rec = recursive_to = move_to


def _like_mapping(original: Mapping[Any, Any], items: dict[Any, Any]) -> Any:
    if type(original) is dict:
        return items
    if isinstance(original, (dict, UserDict)):  # A copy keeps extras, such as the factory of a defaultdict.
        twin = copy.copy(original)
        for key, value in items.items():
            twin[key] = value
        return twin
    try:
        return type(original)(items)  # type: ignore[call-arg]
    except TypeError:
        return items


def _like_collection(original: Any, items: list[Any]) -> Any:
    if type(original) is list or isinstance(original, (Iterator, MappingView)):
        return items
    if isinstance(original, deque):
        return type(original)(items, original.maxlen)
    if isinstance(original, (list, UserList)):
        twin = copy.copy(original)
        twin[:] = items
        return twin
    return type(original)(*items) if hasattr(original, "_fields") else type(original)(items)


def _attribute_names(node: Any) -> list[str]:
    if isinstance(node, SimpleNamespace):
        return list(vars(node))
    if dataclasses.is_dataclass(node) and not isinstance(node, type):
        return [field.name for field in dataclasses.fields(node) if hasattr(node, field.name)]
    return []
