"""The two operators, their derivatives, and the choice of a route to the kernels.

The operation is bilinear, so every derivative of `forward` and `backward` is again one of the two. Plain tensors in
eager mode go straight to the kernels. Tracers, dispatch modes and tensor subclasses see `torch.library` operators.
`torch.func` transforms, which those do not support, get the PyTorch twin.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from . import _kernels, _reference
from ._checks import check_arguments, check_length_values

_NAMESPACE = _kernels.kernels.namespace
_PLAIN_TYPES = (Tensor, torch.nn.Parameter)


def forward(
    x: Tensor, weight: Tensor, bias: Tensor | None, lengths: Tensor | None, padding_l: int, layout: str
) -> Tensor:
    """Convolve checked arguments, differentiably."""
    if is_plain(x, weight, bias, lengths):
        lengths = _kernels.prepare_lengths(lengths, x, layout)
        if needs_graph(x, weight, bias):
            return _apply_eagerly(x, weight, bias, lengths, padding_l, layout)
        return _kernels.forward(x, weight, bias, lengths, padding_l, layout)
    if _is_transformed() or _is_batched(x, weight):
        if lengths is not None and not torch.compiler.is_compiling() and _has_values(lengths):
            with torch._C._DisableFuncTorch():  # Under a transform, torch 2.6 cannot read even a plain tensor.
                check_length_values(lengths, x.shape[layout.index("T")])
        return _reference.forward(x, weight, bias, lengths, padding_l, layout)
    return forward_op(x, weight, bias, lengths, padding_l, layout)


def backward(
    dy: Tensor,
    x: Tensor | None,
    weight: Tensor,
    lengths: Tensor | None,
    padding_l: int,
    layout: str,
    input_gradient: bool,
) -> tuple[Tensor | None, Tensor | None]:
    """Return the input's gradient if `input_gradient`, and the weight's if `x` is given, differentiably."""
    if is_plain(dy, x, weight, lengths) and not needs_graph(dy, x, weight):
        lengths = _kernels.prepare_lengths(lengths, dy, layout)
        return _kernels.backward(dy, x, weight, lengths, padding_l, layout, input_gradient)
    if _is_transformed() or _is_batched(dy, x, weight):
        return _reference.backward(dy, x, weight, lengths, padding_l, layout, input_gradient)
    dx, dw = backward_op(dy, x, weight, lengths, padding_l, layout, input_gradient)
    return dx if input_gradient else None, None if x is None else dw


def is_plain(*tensors: Tensor | None) -> bool:
    """Whether the kernels may read these tensors' memory with nobody needing to see the call."""
    if torch.compiler.is_compiling() or _is_transformed():
        return False
    if torch._C._len_torch_dispatch_stack() or torch._C._len_torch_function_stack() or torch._C._get_tracing_state():
        return False
    for tensor in tensors:  # noqa: SIM110 (a generator costs more than these checks)
        if tensor is not None and not _has_values(tensor):
            return False
    return True


def needs_graph(*tensors: Tensor | None) -> bool:
    if torch.is_grad_enabled():
        for tensor in tensors:
            if tensor is not None and tensor.requires_grad:
                return True
    return False


def _has_values(tensor: Tensor) -> bool:
    return (
        type(tensor) in _PLAIN_TYPES
        and torch._C._has_storage(tensor)
        and not (tensor.is_meta or tensor.is_neg() or tensor._is_zerotensor() or torch._is_functional_tensor(tensor))
    )


def _is_transformed() -> bool:
    """Whether a `torch.func` transform or forward-mode differentiation is at work."""
    return torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0


def _is_batched(*tensors: Tensor | None) -> bool:
    """Whether these come from `torch.autograd.grad(..., is_grads_batched=True)`."""
    if torch.compiler.is_compiling():
        return False
    return any(tensor is not None and torch._C._functorch.is_legacy_batchedtensor(tensor) for tensor in tensors)


@torch.library.custom_op(f"{_NAMESPACE}::forward", mutates_args=())
def forward_op(
    x: Tensor, weight: Tensor, bias: Tensor | None, lengths: Tensor | None, padding_l: int, layout: str
) -> Tensor:
    check_arguments(x, weight, bias, lengths, padding_l, layout)
    return _kernels.forward(x, weight, bias, _kernels.prepare_lengths(lengths, x, layout), padding_l, layout)


@torch.library.custom_op(f"{_NAMESPACE}::backward", mutates_args=())
def backward_op(
    dy: Tensor,
    x: Tensor | None,
    weight: Tensor,
    lengths: Tensor | None,
    padding_l: int,
    layout: str,
    input_gradient: bool,
) -> tuple[Tensor, Tensor]:
    """A gradient that is not asked for comes back empty."""
    check_arguments(dy, weight, None, lengths, padding_l, layout)
    if x is not None and (x.shape, x.dtype, x.device) != (dy.shape, dy.dtype, dy.device):
        raise ValueError(
            f"x must be like dy, {dy.dtype} of shape {tuple(dy.shape)} on {dy.device}, "
            f"got {x.dtype} of shape {tuple(x.shape)} on {x.device}"
        )
    lengths = _kernels.prepare_lengths(lengths, dy, layout)
    dx, dw = _kernels.backward(dy, x, weight, lengths, padding_l, layout, input_gradient)
    return dy.new_empty(0) if dx is None else dx, weight.new_empty(0) if dw is None else dw


@forward_op.register_fake
def _(x: Tensor, *_: Any) -> Tensor:
    return x.new_empty(x.shape)


@backward_op.register_fake
def _(dy: Tensor, x: Tensor | None, weight: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    return dy.new_empty(dy.shape if rest[-1] else 0), weight.new_empty(0 if x is None else weight.shape)


def _save_forward(ctx: Any, inputs: tuple[Any, ...], output: object) -> None:
    x, weight, bias, lengths, ctx.padding_l, ctx.layout = inputs
    ctx.bias_dtype = None if bias is None else bias.dtype
    ctx.save_for_backward(x if weight.requires_grad else None, weight, lengths)


def _differentiate_forward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
    x, weight, lengths = ctx.saved_tensors
    needs = ctx.needs_input_grad
    dx = dw = db = None
    if needs[0] or needs[1]:
        dx, dw = backward(dy, x, weight, lengths, ctx.padding_l, ctx.layout, needs[0])
    if ctx.bias_dtype is not None and needs[2]:
        db = _bias_gradient(dy, lengths, ctx.layout, ctx.bias_dtype)
    return dx, dw, db, None, None, None


def _bias_gradient(dy: Tensor, lengths: Tensor | None, layout: str, dtype: torch.dtype) -> Tensor:
    channels = dy.shape[layout.index("C")]
    if not dy.is_cpu or channels == 0:
        return _reference.masked(dy, lengths, layout).sum((layout.index("B"), layout.index("T")), dtype=dtype)
    # torch's sums on the CPU depend on the thread count. A bias is one tap for each channel, over an input of ones.
    ones = torch.ones((), dtype=dy.dtype, device=dy.device).expand(dy.shape)
    taps = torch.zeros(channels, 1, dtype=dtype, device=dy.device)
    gradient = backward(dy, ones, taps, lengths, 0, layout, False)[1]
    assert gradient is not None
    return gradient.squeeze(1)


def _save_backward(ctx: Any, inputs: tuple[Any, ...], output: object) -> None:
    dy, x, weight, lengths, ctx.padding_l, ctx.layout, ctx.input_gradient = inputs
    ctx.save_for_backward(dy, x, weight, lengths)


def _differentiate_backward(ctx: Any, ddx: Tensor, ddw: Tensor) -> tuple[Tensor | None, ...]:
    dy, x, weight, lengths = ctx.saved_tensors
    needs = ctx.needs_input_grad
    common = (lengths, ctx.padding_l, ctx.layout)
    for_dy = for_x = for_weight = None
    if needs[0]:
        pairs = [(ddx, weight)] * ctx.input_gradient + [(x, ddw)] * (x is not None)
        for signal, taps in pairs:
            term = forward(signal, taps, None, *common)
            for_dy = term if for_dy is None else for_dy + term
    signal = ddx if ctx.input_gradient and needs[2] else None
    wants_x = x is not None and needs[1]
    if wants_x or signal is not None:
        for_x, for_weight = backward(dy, signal, ddw if wants_x else weight, *common, wants_x)
    return for_dy, for_x, for_weight, None, None, None, None


forward_op.register_autograd(_differentiate_forward, setup_context=_save_forward)
backward_op.register_autograd(_differentiate_backward, setup_context=_save_backward)


class LightConv(torch.autograd.Function):
    """`forward_op` without the dispatcher, which costs more than a small kernel does."""

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        _save_forward(ctx, inputs, None)
        return _kernels.forward(*inputs)

    backward = staticmethod(_differentiate_forward)


# `Function.apply` is a wrapper for `torch.func`, which `is_plain` has ruled out.
_apply_eagerly = super(torch.autograd.Function, LightConv).apply
