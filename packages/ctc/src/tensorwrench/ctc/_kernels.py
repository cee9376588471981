"""Call the compiled kernels: size their buffers, and hand them pointers and strides."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..core._native import DTYPE_CODES, Context, Kernels
from ._arguments import INDEX_DTYPES, Batch

kernels = Kernels(__package__)

_MAX_SIZE = 2**29  # The kernels count frames, classes and states with 32 bits. Offsets have 64.


def backend(device: torch.device | str | int = "cpu") -> str:
    """Return what runs on `device`: `"cuda"`, `"avx2"`, `"portable"`, or `"pytorch"` where no kernel can.

    >>> backend("cpu") in ("avx2", "portable")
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


def saved_bytes(sizes: Sizes) -> int:
    """The room that tw::ctc::Saved needs."""
    columns = torch.sym_min(sizes.rows * sizes.classes, sizes.pairs)
    real_bytes = 8 if sizes.dtype == DTYPE_CODES[torch.float64] else 4
    return 256 + 64 * sizes.rows + 4 * columns + sizes.frames * (2 * sizes.rows + columns) * real_bytes


def forward(
    batch: Batch,
    reduction: int,
    zero_infinity: bool,
    from_logits: bool,
    saved: Tensor | None,
    sizes: Sizes,
    context: Context,
) -> Tensor:
    """Return the loss, and fill `saved` for `backward`. Values on the CPU must have been checked."""
    batch = _prepare(batch, sizes)
    log_probs = batch.log_probs
    workspace = log_probs.new_empty(kernels.module.forward_bytes(sizes, saved is not None, context), dtype=torch.uint8)
    loss = log_probs.new_empty(() if reduction else sizes.rows, dtype=loss_dtype(log_probs))
    kernels.module.forward(
        sizes,
        _describe(batch),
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
    upstream: Tensor, log_probs: Tensor, from_logits: bool, saved: Tensor, sizes: Sizes, context: Context
) -> Tensor:
    """Return the gradient, laid out like `log_probs`."""
    upstream, log_probs = upstream.resolve_neg(), log_probs.resolve_neg()
    gradient = torch.empty_like(log_probs)
    kernels.module.backward(
        sizes,
        (log_probs.data_ptr(), *log_probs.stride()),
        (gradient.data_ptr(), *gradient.stride()),
        from_logits,
        saved.data_ptr(),
        saved.numel(),
        upstream.data_ptr(),
        upstream.stride(0) if upstream.dim() else 0,
        context,
    )
    return gradient


def align(batch: Batch, sizes: Sizes, context: Context) -> tuple[Tensor, Tensor]:
    batch = _prepare(batch, sizes)
    log_probs = batch.log_probs
    workspace = log_probs.new_empty(kernels.module.align_bytes(sizes, context), dtype=torch.uint8)
    labels = log_probs.new_empty((sizes.rows, sizes.frames), dtype=torch.int64)
    scores = log_probs.new_empty((sizes.rows, sizes.frames))
    kernels.module.align(sizes, _describe(batch), workspace.data_ptr(), labels.data_ptr(), scores.data_ptr(), context)
    return labels, scores


def to_device(batch: Batch, device: torch.device) -> Batch:
    """Move the targets and lengths to `device`, as integers. Those on the CPU go in one copy that is not waited for."""
    log_probs, targets, input_lengths, target_lengths, blank = batch
    if targets.dtype not in INDEX_DTYPES:
        whole = targets.long()
        batch = Batch(log_probs, targets := whole.where(whole == targets, -1), input_lengths, target_lengths, blank)
    if targets.device == device and input_lengths.device == device and target_lengths.device == device:
        return batch
    tensors = [targets, input_lengths, target_lengths]
    on_host = [index for index, tensor in enumerate(tensors) if tensor.is_cpu]
    if on_host:
        joined = torch.cat([tensors[index].reshape(-1) for index in on_host])
        pieces = joined.to(device, non_blocking=True).split_with_sizes([tensors[index].numel() for index in on_host])
        for index, piece in zip(on_host, pieces, strict=True):
            tensors[index] = piece.view(tensors[index].shape)
    return Batch(log_probs, tensors[0].to(device), tensors[1].to(device), tensors[2].to(device), blank)


def _prepare(batch: Batch, sizes: Sizes) -> Batch:
    if max(sizes.frames, sizes.rows, sizes.classes) > _MAX_SIZE:
        raise RuntimeError(f"each size of log_probs must be at most {_MAX_SIZE}, but its shape is {sizes[:3]}")
    if batch.log_probs.is_neg():
        batch = batch._replace(log_probs=batch.log_probs.resolve_neg())
    return to_device(batch, batch.log_probs.device)


def _describe(batch: Batch) -> tuple[Any, ...]:
    log_probs, targets, input_lengths, target_lengths, blank = batch
    strides = targets.stride()
    return (
        (log_probs.data_ptr(), *log_probs.stride()),
        (targets.data_ptr(), strides[-1], targets.dtype == torch.int64),
        (input_lengths.data_ptr(), input_lengths.stride(0), input_lengths.dtype == torch.int64),
        (target_lengths.data_ptr(), target_lengths.stride(0), target_lengths.dtype == torch.int64),
        strides[0] if len(strides) == 2 else -1,
        targets.shape[-1],
        blank,
    )
