"""Allocate the results of checked, plain tensors, and call the compiled kernels."""

import torch
from torch import Tensor

from ..core._native import DTYPE_CODES, Kernels
from . import _reference
from ._checks import LAYOUTS, check_length_values

kernels = Kernels(__package__)

_STEP_FRAMES = 4


def prepare_lengths(lengths: Tensor | None, x: Tensor, layout: str) -> Tensor | None:
    """Return `lengths` as the kernels read them: contiguous int64 on x's device."""
    if lengths is None:
        return None
    check_length_values(lengths, x.shape[layout.index("T")])
    if lengths.device == x.device:
        return lengths.long().contiguous()
    if x.is_cuda and torch.cuda.is_current_stream_capturing():
        raise ValueError(f"lengths must be on x's device, {x.device}, while a CUDA graph is captured, got the CPU")
    # A fresh copy is not pinned, so the driver has read it when `to` returns.
    private = torch.empty(lengths.shape, dtype=torch.int64, device="cpu").copy_(lengths)
    return private.to(x.device, non_blocking=x.is_cuda)


def forward(
    x: Tensor, weight: Tensor, bias: Tensor | None, lengths: Tensor | None, padding_l: int, layout: str
) -> Tensor:
    context = kernels.context(x.device)
    if context is None:
        return _reference.forward(x, weight, bias, lengths, padding_l, layout)
    y = _empty_like(x)
    if y.numel() == 0:
        return y
    weight = weight.contiguous()
    bias = None if bias is None else bias.contiguous()
    kernels.module.forward(
        (x.shape, LAYOUTS[layout], DTYPE_CODES[x.dtype], *weight.shape, padding_l),
        x.data_ptr(),
        x.stride(),
        weight.data_ptr(),
        DTYPE_CODES[weight.dtype],
        0 if bias is None else bias.data_ptr(),
        0 if bias is None else DTYPE_CODES[bias.dtype],
        0 if lengths is None else lengths.data_ptr(),
        y.data_ptr(),
        context,
    )
    return y


def backward(
    dy: Tensor,
    x: Tensor | None,
    weight: Tensor,
    lengths: Tensor | None,
    padding_l: int,
    layout: str,
    input_gradient: bool,
) -> tuple[Tensor | None, Tensor | None]:
    """Return the input's gradient if `input_gradient`, and the weight's if `x` is given."""
    context = kernels.context(dy.device)
    if context is None:
        return _reference.backward(dy, x, weight, lengths, padding_l, layout, input_gradient)
    weight = weight.contiguous()
    dx = _empty_like(dy) if input_gradient else None
    dw = None if x is None else torch.empty_like(weight)
    if dy.numel() == 0 or (dx is None and dw is None):
        return dx, None if dw is None else dw.zero_()
    geometry = (dy.shape, LAYOUTS[layout], DTYPE_CODES[dy.dtype], *weight.shape, padding_l)
    workspace = None
    if dw is not None:
        workspace = dy.new_empty(kernels.module.workspace_bytes(geometry, context), dtype=torch.uint8)
    kernels.module.backward(
        geometry,
        dy.data_ptr(),
        dy.stride(),
        0 if x is None else x.data_ptr(),
        (0, 0, 0) if x is None else x.stride(),
        weight.data_ptr(),
        DTYPE_CODES[weight.dtype],
        0 if lengths is None else lengths.data_ptr(),
        0 if dx is None else dx.data_ptr(),
        0 if dw is None else dw.data_ptr(),
        0 if workspace is None else workspace.data_ptr(),
        context,
    )
    return dx, dw


def step(history: Tensor, x: Tensor, weight: Tensor, bias: Tensor | None) -> tuple[Tensor, Tensor] | None:
    """Decode x, of shape (T, B, C), after the K - 1 frames of `history`. Return the result and the next history.

    None means that the kernel does not serve this call. It reads the history once for each frame, so it takes few.
    """
    context, shape = kernels.context(x.device), x.shape
    if context is None or shape[0] > _STEP_FRAMES or 0 in shape:
        return None
    history, x, weight = history.contiguous(), x.contiguous(), weight.contiguous()
    bias = None if bias is None else bias.contiguous()
    y, next_history = torch.empty_like(x), torch.empty_like(history)
    kernels.module.step(
        shape,
        DTYPE_CODES[x.dtype],
        *weight.shape,
        history.data_ptr(),
        x.data_ptr(),
        weight.data_ptr(),
        DTYPE_CODES[weight.dtype],
        0 if bias is None else bias.data_ptr(),
        0 if bias is None else DTYPE_CODES[bias.dtype],
        next_history.data_ptr(),
        y.data_ptr(),
        context,
    )
    return y, next_history


def _empty_like(x: Tensor) -> Tensor:
    """A contiguous result. Keyword arguments cost more than the test."""
    return torch.empty_like(x) if x.is_contiguous() else torch.empty_like(x, memory_format=torch.contiguous_format)
