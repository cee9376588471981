"""Bring every form of the arguments to one, and check what types and shapes alone can tell.

Nothing here reads a tensor's values, so it all traces.
"""

import math
import numbers
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

from ..core._checks import as_int, check_choice

Integers = Tensor | Sequence[int]

_FLOAT_DTYPES = (torch.float32, torch.float64, torch.float16, torch.bfloat16)
_MAX_DURATIONS = 64  # kMaxDurations in csrc/problem.h.


def check_floats(name: str, tensor: Tensor, axes: tuple[str, ...]) -> None:
    """Raise unless `tensor` is a dense one of floats, with these axes and some elements."""
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{name} must be a tensor, got {type(tensor).__name__}")
    if tensor.layout is not torch.strided:
        raise ValueError(f"{name} must be a dense tensor, got {tensor.layout}")
    if tensor.dtype not in _FLOAT_DTYPES:
        raise TypeError(f"{name} must be float16, bfloat16, float32 or float64, got {tensor.dtype}")
    if tensor.dim() != len(axes) or tensor.numel() == 0:
        raise ValueError(f"{name} must have shape ({', '.join(axes)}), with no size of 0, got {tuple(tensor.shape)}")


def check_fits(name: str, tensor: Tensor, shape: tuple[int, ...], reason: str, device: torch.device) -> None:
    if tensor.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, {reason}, got {tuple(tensor.shape)}")
    if tensor.device != device:
        raise ValueError(f"{name} must be on {device}, as the first argument is, got {tensor.device}")


def as_indices(
    scores: Tensor, targets: Tensor, logit_lengths: Integers, target_lengths: Integers
) -> tuple[Tensor, Tensor, Tensor]:
    """Return targets (N, S) and both lengths (N,) as tensors of integers, for the N rows of `scores`."""
    return (
        _as_integers("targets", targets, ("N", "U"), scores),
        _as_integers("logit_lengths", logit_lengths, ("N",), scores),
        _as_integers("target_lengths", target_lengths, ("N",), scores),
    )


def _as_integers(name: str, value: Any, axes: tuple[str, ...], scores: Tensor) -> Tensor:
    if not isinstance(value, Tensor):
        try:
            value = torch.tensor(value, device="cpu")
        except (TypeError, ValueError, RuntimeError) as error:
            raise TypeError(f"{name} must be a tensor or a sequence of integers, got {value!r}") from error
    if value.layout is not torch.strided:
        raise ValueError(f"{name} must be a dense tensor, got {value.layout}")
    if value.dim() != len(axes) or value.shape[0] != scores.shape[0]:
        raise ValueError(
            f"{name} must have shape ({', '.join(axes)}), with N = {scores.shape[0]} rows, got {tuple(value.shape)}"
        )
    if value.is_floating_point() or value.is_complex() or value.dtype == torch.bool:
        if value.numel():
            raise TypeError(f"{name} must hold integers, got {value.dtype}")
        value = value.long()  # torch makes floats of an empty list.
    if value.is_meta and not scores.is_meta:
        raise ValueError(f"{name} must have values for a loss on {scores.device}, got a meta tensor")
    return value


def as_blank(blank: int, classes: int) -> int:
    """Return the blank's class. A negative one stays so, since the number of classes may be symbolic."""
    if type(blank) is not int and not isinstance(blank, torch.SymInt):
        blank = as_int("blank", blank)
    if not -classes <= blank < classes:
        raise ValueError(f"blank must be one of the {classes} classes, in [{-classes}, {classes}), got {blank}")
    return blank


def as_durations(durations: Iterable[int]) -> list[int]:
    if not isinstance(durations, Iterable):
        raise TypeError(f"durations must be a sequence of integers, got {durations!r}")
    steps = [step if type(step) is int else as_int("each of durations", step) for step in durations]
    if not 0 < len(steps) <= _MAX_DURATIONS or min(steps) < 0 or max(steps) == 0:
        raise ValueError(
            f"durations must be up to {_MAX_DURATIONS} numbers of frames, none negative and at least one positive, "
            f"got {steps}"
        )
    return steps


def as_number(name: str, value: float) -> float:
    if not isinstance(value, (float, int, numbers.Real)):
        raise TypeError(f"{name} must be a number, got {value!r}")
    return float(value)


def as_sigma(sigma: float) -> float:
    sigma = as_number("sigma", sigma)
    if not -math.inf < sigma < math.inf:
        raise ValueError(f"sigma must be finite, got {sigma}")
    return sigma


def check_reduction(reduction: str) -> None:
    check_choice("reduction", reduction, ("none", "mean", "sum"))


def reduced(losses: Tensor, reduction: str) -> Tensor:
    if reduction == "none":
        return losses
    return losses.mean() if reduction == "mean" else losses.sum()


def loss_dtype(scores: Tensor) -> torch.dtype:
    return torch.float64 if scores.dtype == torch.float64 else torch.float32
