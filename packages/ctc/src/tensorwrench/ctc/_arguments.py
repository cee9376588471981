"""Bring every form of the arguments to one, and check what types and shapes alone can tell.

Nothing here reads a tensor's values, so it all traces. The exception types are torch's, since callers catch them.
"""

import array
import contextlib
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..core._checks import as_int
from ..native._memory import check_storage
from ..native._torch_private import is_intercepted

Lengths = Tensor | Sequence[int] | Sequence[Tensor] | np.ndarray | int

# The values of tw::ctc::Reduction.
REDUCTIONS = {"none": 0, "mean": 1, "sum": 2}

_SCORE_DTYPES = (torch.float32, torch.float64, torch.float16, torch.bfloat16)
INDEX_DTYPES = (torch.int64, torch.int32)


class Batch(NamedTuple):
    """Scores (T, N, C), targets (N, S) or concatenated, and int32 or int64 lengths (N,)."""

    log_probs: Tensor
    targets: Tensor
    input_lengths: Tensor
    target_lengths: Tensor
    blank: int

    def to(self, device: torch.device | str) -> "Batch":
        """Move the targets and lengths. This may wait for a GPU."""
        log_probs, targets, input_lengths, target_lengths, blank = self
        return Batch(log_probs, targets.to(device), input_lengths.to(device), target_lengths.to(device), blank)


def as_batch(
    log_probs: Tensor, targets: Tensor, input_lengths: Lengths, target_lengths: Lengths, blank: int
) -> tuple[Tensor, Tensor, Tensor, Tensor, int]:
    """Return the fields of a `Batch`. This runs at every call, and a bare tuple is made sooner."""
    log_probs, blank = as_scores(log_probs, blank)
    if log_probs.numel() == 0:
        raise RuntimeError(f"log_probs tensor must not be empty, but its shape (T, N, C) is {tuple(log_probs.shape)}")
    rows = log_probs.shape[1]
    if not isinstance(targets, Tensor):
        raise TypeError(f"invalid combination of arguments: targets must be a tensor, not {type(targets).__name__}")
    if targets.layout is not torch.strided:
        raise RuntimeError(f"targets must be a dense tensor, not {targets.layout}")
    dimensions = targets.dim()
    if dimensions not in (1, 2):
        raise RuntimeError(
            f"targets must have 1 to 2 dimensions, concatenated or (N, S), but has shape {tuple(targets.shape)}"
        )
    if dimensions == 2 and targets.shape[0] != rows:
        raise RuntimeError(f"targets must have size {rows}, the batch size, at dimension 0, not {targets.shape[0]}")
    if targets.dtype not in INDEX_DTYPES:
        if targets.is_complex():
            raise RuntimeError(f"targets must hold class indices, not {targets.dtype}")
        check_storage("targets", targets)
        targets = targets.detach() if targets.is_floating_point() else targets.long()
    input_lengths = as_lengths(input_lengths, "input_lengths", rows)
    target_lengths = as_lengths(target_lengths, "target_lengths", rows)
    if (targets.is_meta or input_lengths.is_meta or target_lengths.is_meta) and not log_probs.is_meta:
        raise RuntimeError(
            f"log_probs on {log_probs.device} needs targets, input_lengths and target_lengths with values, but they "
            f"are on {targets.device}, {input_lengths.device} and {target_lengths.device}"
        )
    return log_probs, targets, input_lengths, target_lengths, blank


def as_scores(log_probs: Tensor, blank: int) -> tuple[Tensor, int]:
    """Return `log_probs` as (T, N, C), and `blank` as an int."""
    if not isinstance(log_probs, Tensor):
        raise TypeError(f"invalid combination of arguments: log_probs must be a tensor, not {type(log_probs).__name__}")
    if log_probs.layout is not torch.strided:
        raise RuntimeError(f"log_probs must be a dense tensor, not {log_probs.layout}")
    shape = log_probs.shape
    if len(shape) not in (2, 3):
        raise RuntimeError(
            f"log_probs must be 3-dimensional (T, N, C), or (T, C) for one row, but has shape {tuple(shape)}"
        )
    if log_probs.dtype not in _SCORE_DTYPES:
        raise NotImplementedError(
            f"CTC is not implemented for {log_probs.dtype}: log_probs must be float16, bfloat16, float32 or float64"
        )
    if not isinstance(blank, (int, torch.SymInt)):
        blank = as_int("blank", blank)
    if shape[-1] > 0 and not 0 <= blank < shape[-1]:
        raise RuntimeError(f"blank must be in label range [0, {shape[-1]}), but is {blank}")
    return log_probs if len(shape) == 3 else log_probs.unsqueeze(1), blank


def time_first(scores: Tensor, batch_first: bool | None) -> Tensor:
    """Return (N, T, C) scores as (T, N, C). Anything else is left to `as_scores`."""
    return scores.transpose(0, 1) if batch_first and isinstance(scores, Tensor) and scores.dim() == 3 else scores


def count_lengths(lengths: Lengths) -> int:
    return (lengths if isinstance(lengths, Tensor) else _to_tensor(lengths, "input_lengths")).numel()


def as_lengths(lengths: Lengths, name: str, rows: int) -> Tensor:
    """Return `lengths` as an int32 or int64 tensor of shape (rows,)."""
    tensor = lengths if isinstance(lengths, Tensor) else _to_tensor(lengths, name)
    if tensor.dtype in INDEX_DTYPES and tensor.shape == (rows,):
        return tensor
    check_storage(name, tensor)
    if tensor.numel() != rows:
        raise RuntimeError(f"{name} must be of size batch_size, which is {rows}, but has {tensor.numel()} elements")
    if tensor.dtype not in INDEX_DTYPES:
        if rows and (tensor.is_floating_point() or tensor.is_complex() or tensor.dtype == torch.bool):
            raise RuntimeError(f"{name} must be integral, not {tensor.dtype}")
        tensor = tensor.long()
    return tensor if tensor.dim() == 1 else tensor.reshape(rows)


def as_reduction(reduction: str) -> int:
    if reduction == "elementwise_mean":
        warnings.warn("reduction='elementwise_mean' is an old name for 'mean'", UserWarning, stacklevel=3)
        reduction = "mean"
    if not isinstance(reduction, str) or reduction not in REDUCTIONS:
        raise ValueError(f"{reduction!r} is not a valid value for reduction: use 'none', 'mean' or 'sum'")
    return REDUCTIONS[reduction]


def loss_dtype(log_probs: Tensor) -> torch.dtype:
    return torch.float64 if log_probs.dtype == torch.float64 else torch.float32


def _to_tensor(lengths: Any, name: str) -> Tensor:
    if isinstance(lengths, np.ndarray):
        lengths = lengths.copy()  # torch takes no negative strides.
    elif isinstance(lengths, (list, tuple)) and not is_intercepted():
        with contextlib.suppress(TypeError, ValueError, OverflowError):  # Several times faster than torch.tensor.
            return torch.frombuffer(array.array("q", lengths), dtype=torch.int64)
    try:
        return torch.tensor(lengths, device="cpu")
    except (TypeError, ValueError, RuntimeError) as error:
        raise TypeError(f"{name} must be a tensor or a sequence of integers, not {lengths!r}") from error
