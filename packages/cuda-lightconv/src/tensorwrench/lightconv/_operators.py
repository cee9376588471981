"""The convolution, its gradients and a decoding step as operators. The first two schemas are released.

The operation is bilinear, so every derivative of `forward` and `backward` is again one of the two.
"""

from typing import Any

import torch
from torch import Tensor

from ..core._native.dispatch import Operator
from ..core._native.memory import check_storage, upload
from . import _fallback
from ._checks import check_length_values
from ._kernels import kernels

_GEOMETRY = "Tensor? lengths, SymInt padding_l, str layout"


def _with_lengths_at_hand(*arguments: Any) -> tuple[Any, ...]:
    """Check `lengths`, and make it int64 on x's device. A direct call keeps that copy for its backward pass."""
    lengths = arguments[3]
    if lengths is None:
        return arguments
    x, layout = arguments[0], arguments[5]
    check_length_values(lengths, x.shape[layout.index("T")])
    if lengths.dtype != torch.int64:
        check_storage("lengths", lengths)
        lengths = lengths.long()
    if lengths.is_cpu and not x.is_cpu:
        lengths = upload("lengths", lengths, x.device)
    return *arguments[:3], lengths, *arguments[4:]


def _gradient_shapes(dy: Tensor, x: Tensor | None, weight: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    """A gradient that is not asked for comes back empty."""
    return dy.new_empty(dy.shape if rest[-1] else 0), weight.new_empty(0 if x is None else weight.shape)


def _step_through_forward(history: Tensor, x: Tensor, weight: Tensor, bias: Tensor | None) -> tuple[Tensor, Tensor]:
    padding_l, frames = history.shape[0], x.shape[0]
    window = torch.cat((history, x))
    y = forward(window, weight, bias, None, padding_l, "TBC")[padding_l:]
    # A view of a long window would keep all of it alive.
    return y, window[frames:].clone() if frames > padding_l else window[frames:]


forward = Operator(
    kernels,
    f"forward(Tensor x, Tensor weight, Tensor? bias, {_GEOMETRY}) -> Tensor",
    fallback=_fallback.forward,
    differentiable_fallback=True,
    shapes=lambda x, *_: x.new_empty(x.shape),
    prepare=_with_lengths_at_hand,
)
# It returns the input's gradient if `input_gradient`, and the weight's if `x` is given.
backward = Operator(
    kernels,
    f"backward(Tensor dy, Tensor? x, Tensor weight, {_GEOMETRY}, bool input_gradient) -> (Tensor, Tensor)",
    fallback=_fallback.backward,
    differentiable_fallback=True,
    shapes=_gradient_shapes,
    prepare=_with_lengths_at_hand,
)
# It decodes x, of shape (T, B, C), after the K - 1 frames of `history`, and returns the result and the next history.
step = Operator(
    kernels,
    "step(Tensor history, Tensor x, Tensor weight, Tensor? bias) -> (Tensor, Tensor)",
    fallback=_step_through_forward,
    differentiable_fallback=True,
)


def _save_forward(ctx: Any, arguments: tuple[Any, ...], _: object) -> tuple[Tensor | None, ...]:
    x, weight, bias, lengths, ctx.padding_l, ctx.layout = arguments
    ctx.bias_dtype = None if bias is None else bias.dtype
    return x if weight.requires_grad else None, weight, lengths


@forward.derivative(3, _save_forward)
def _differentiate_forward(ctx: Any, kept: tuple[Any, ...], dy: Tensor) -> tuple[Tensor | None, ...]:
    x, weight, lengths = kept
    needs = ctx.needs_input_grad
    dx = dw = db = None
    if needs[0] or needs[1]:
        dx, dw = backward(dy, x, weight, lengths, ctx.padding_l, ctx.layout, needs[0])
    if ctx.bias_dtype is not None and needs[2]:
        db = _bias_gradient(dy, lengths, ctx.layout, ctx.bias_dtype)
    return dx if needs[0] else None, dw if needs[1] else None, db


def _bias_gradient(dy: Tensor, lengths: Tensor | None, layout: str, dtype: torch.dtype) -> Tensor:
    channels = dy.shape[layout.index("C")]
    if not dy.is_cpu or channels == 0:
        check_storage("the gradient of lightconv's result", dy)
        inside = _fallback.frames_inside(dy, lengths, layout)
        return _fallback.masked(dy, inside).sum((layout.index("B"), layout.index("T")), dtype=dtype)
    # torch's sums on the CPU depend on the thread count. A bias is one tap for each channel, over an input of ones.
    ones = torch.ones((), dtype=dy.dtype, device=dy.device).expand(dy.shape)
    taps = torch.zeros(channels, 1, dtype=dtype, device=dy.device)
    return backward(dy, ones, taps, lengths, 0, layout, False)[1].squeeze(1)


def _save_backward(ctx: Any, arguments: tuple[Any, ...], _: object) -> tuple[Tensor | None, ...]:
    ctx.padding_l, ctx.layout, ctx.input_gradient = arguments[4:]
    return arguments[:4]


@backward.derivative(3, _save_backward)
def _differentiate_backward(ctx: Any, kept: tuple[Any, ...], ddx: Tensor, ddw: Tensor) -> tuple[Tensor | None, ...]:
    dy, x, weight, lengths = kept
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
    return for_dy, for_x if wants_x else None, None if signal is None else for_weight
