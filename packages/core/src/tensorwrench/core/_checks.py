"""Checks of arguments that every package shares. Importing them does not import torch."""

import contextlib
import operator
from collections.abc import Iterable
from typing import Any


def check_choice(name: str, value: object, choices: Iterable[object]) -> None:
    choices = tuple(choices)  # A set or a dict would raise TypeError for a value with no hash.
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")


def check_at_least(name: str, value: int, least: int) -> None:
    if value < least:
        raise ValueError(f"{name} must be at least {least}, got {value}")


def as_int(name: str, value: Any, least: int | None = None) -> int:
    """Return an integer of Python, NumPy or torch as an int, and refuse a bool. This specialises a symbolic size."""
    number = None
    if not isinstance(value, bool):
        with contextlib.suppress(TypeError):
            number = operator.index(value)
    if number is None:
        raise TypeError(f"{name} must be an integer, got {value!r}")
    if least is not None:
        check_at_least(name, number, least)
    return number


def check_storage_size(name: str, tensor: Any) -> None:
    """Raise unless a tensor's storage holds every element. Many of torch's kernels would end the process instead."""
    if tensor.numel() == 0:
        return
    last = tensor.storage_offset() + sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))
    needed, held = (last + 1) * tensor.element_size(), tensor.untyped_storage().nbytes()
    if held < needed:
        raise RuntimeError(
            f"{name}, of shape {tuple(tensor.shape)}, needs {needed} bytes, but its storage holds {held}: "
            "it was freed or shrunk, as sharding and offloading do to a tensor that is not in use"
        )
