"""Call the compiled kernels: size their buffers, and hand them pointers and strides."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..core._native import DTYPE_CODES, Context, Kernels
from ._arguments import INDEX_DTYPES, Batch
from ._checks import check_values

kernels = Kernels(__package__)

_MAX_SIZE = 2**29  # The kernels count frames, classes and states with 32 bits. Offsets have 64.


def backend(device: torch.device | str | int = "cpu") -> str:
    """Return what runs on `device`: `"cuda"`, `"avx2"`, `"portable"`, or `"pytorch"` where no kernel can.

    >>> backend("cpu") in ("avx512", "avx2", "neon", "portable")
    True
    """
    return kernels.choose(device)[0]


class Sizes(NamedTuple):
    """tw::ctc::Sizes."""

    frames: int
    rows: int
    classes: int
    longest: int
    pairs: int
    dtype: int


def measure(log_probs: Tensor, targets: Tensor, longest: int | None = None) -> Sizes:
    """Size the buffers from shapes alone, or more tightly from the longest target length."""
    frames, rows, classes = log_probs.shape
    width = targets.shape[-1]
    longest = torch.sym_min(frames, width) if longest is None else min(frames, longest)
    pairs = width + rows if targets.dim() == 1 else rows * (longest + 1)
    return Sizes(frames, rows, classes, longest, pairs, DTYPE_CODES[log_probs.dtype])


def loss_dtype(log_probs: Tensor) -> torch.dtype:
    return torch.float64 if log_probs.dtype == torch.float64 else torch.float32


def saved_bytes(sizes: Sizes, least: Callable[[int, int], int] = min) -> int:
    """The room that tw::ctc::Saved needs. Symbolic sizes need `torch.sym_min`, which is slow."""
    frames, rows, classes, _, pairs, dtype = sizes
    columns = least(rows * classes, pairs)
    real_bytes = 8 if dtype == DTYPE_CODES[torch.float64] else 4
    return 256 + 64 * rows + 4 * columns + frames * (2 * rows + columns) * real_bytes


class Call(NamedTuple):
    """A batch that the kernels can read safely."""

    batch: Batch  # Keeps alive what `pointers` points to.
    pointers: tuple[Any, ...]
    sizes: Sizes


def prepare(batch: Batch) -> Call:
    """Check the values that are on the CPU, and move what the kernels cannot read where it is.

    This runs at every call, so the usual case touches no tensor's memory from Python. Lengths may stay on the CPU.
    """
    log_probs, targets, input_lengths, target_lengths, _ = batch
    frames, rows, classes = shape = log_probs.shape
    if max(shape) > _MAX_SIZE:
        raise RuntimeError(f"each size of log_probs must be at most {_MAX_SIZE}, but its shape is {tuple(shape)}")
    device = log_probs.device
    for tensor in (targets, input_lengths, target_lengths):
        if not tensor.is_cpu and tensor.device != device:
            return prepare(batch.to(device))
    if targets.dtype not in INDEX_DTYPES or log_probs.is_neg():
        check_values(batch)
        batch = batch._replace(log_probs=log_probs.resolve_neg(), targets=_as_indices(targets))
    pointers = _point_to(batch)
    longest = kernels.module.scan(frames, rows, classes, pointers)
    if longest < 0:
        check_values(batch)
        raise RuntimeError("targets or lengths changed while they were being checked")
    if targets.is_cpu and not log_probs.is_cpu:
        # The clone is not pinned, so it is read at once, and the caller may then reuse its own memory.
        batch = batch._replace(targets=batch.targets.clone().to(device, non_blocking=True))
        pointers = _point_to(batch)
    return Call(batch, pointers, measure(log_probs, targets, longest))


def forward(
    call: Call, reduction: int, zero_infinity: bool, from_logits: bool, saved: Tensor | None, context: Context
) -> Tensor:
    """Return the loss, and fill `saved` for `backward`."""
    (log_probs, *_), pointers, sizes = call
    workspace = log_probs.new_empty(kernels.module.forward_bytes(sizes, saved is not None, context), dtype=torch.uint8)
    loss = log_probs.new_empty(() if reduction else sizes.rows, dtype=loss_dtype(log_probs))
    kernels.module.forward(
        sizes,
        pointers,
        reduction,
        zero_infinity,
        from_logits,
        0 if saved is None else saved.data_ptr(),
        0 if saved is None else saved.numel(),
        workspace.data_ptr(),
        loss.data_ptr(),
        context,
    )
    return loss


def backward(
    upstream: Tensor, saved: Tensor, log_probs: Tensor, from_logits: bool, sizes: Sizes, context: Context
) -> Tensor:
    """Return the gradient, laid out like `log_probs`."""
    if upstream.is_neg() or upstream._is_zerotensor():  # Their memory does not hold their values.
        upstream = upstream.clone()
    if log_probs.is_neg():
        log_probs = log_probs.resolve_neg()
    if saved.data_ptr() % 16 or not saved.is_contiguous():  # `vmap` and saved-tensor hooks return views.
        saved = saved.clone()
    gradient = torch.empty_like(log_probs)
    kernels.module.backward(
        sizes,
        (log_probs.data_ptr(), *log_probs.stride()),
        (gradient.data_ptr(), *gradient.stride()),
        from_logits,
        saved.data_ptr(),
        saved.numel(),
        upstream.data_ptr(),
        upstream.stride()[0] if upstream.dim() else 0,
        context,
    )
    return gradient


def align(call: Call, context: Context) -> tuple[Tensor, Tensor]:
    (log_probs, *_), pointers, sizes = call
    workspace = log_probs.new_empty(kernels.module.align_bytes(sizes, context), dtype=torch.uint8)
    labels = log_probs.new_empty((sizes.rows, sizes.frames), dtype=torch.int64)
    scores = log_probs.new_empty((sizes.rows, sizes.frames))
    kernels.module.align(sizes, pointers, workspace.data_ptr(), labels.data_ptr(), scores.data_ptr(), context)
    return labels, scores


def _as_indices(targets: Tensor) -> Tensor:
    """A fraction becomes -1, so that a GPU's kernels refuse it."""
    whole = targets.long()
    return whole.where(whole == targets, -1)


def _point_to(batch: Batch) -> tuple[Any, ...]:
    """tw::ctc::Batch, without its sizes."""
    log_probs, targets, input_lengths, target_lengths, blank = batch
    strides, wide = targets.stride(), torch.int64
    return (
        (log_probs.data_ptr(), *log_probs.stride()),
        (targets.data_ptr(), strides[-1], targets.dtype is wide, targets.is_cpu),
        (input_lengths.data_ptr(), *input_lengths.stride(), input_lengths.dtype is wide, input_lengths.is_cpu),
        (target_lengths.data_ptr(), *target_lengths.stride(), target_lengths.dtype is wide, target_lengths.is_cpu),
        strides[0] if len(strides) == 2 else -1,
        targets.shape[-1],
        blank,
    )
