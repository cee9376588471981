"""The convolution, its gradients, its SiLU and a decoding step as operators. Schemas with `shapes` are released."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ..native._dispatch import Operator
from ..native._memory import check_storage
from . import _bilinear, _fallback
from ._bilinear import GEOMETRY, Gradients, prepare_lengths
from ._kernels import kernels

_MOST_STEP_FRAMES = 4  # The step kernel reads the history once for each frame, so `forward` is faster for more.


def _is_short_step(history: Tensor, x: Tensor, *_: Any) -> bool:
    return x.numel() > 0 and x.shape[0] <= _MOST_STEP_FRAMES


def _step_through_forward(history: Tensor, x: Tensor, weight: Tensor, bias: Tensor | None) -> tuple[Tensor, Tensor]:
    padding_l, window = history.shape[0], torch.cat((history, x))
    return forward(window, weight, bias, None, padding_l, "TBC")[padding_l:], next_history(window, x)


def next_history(window: Tensor, x: Tensor) -> Tensor:
    """What a decoding step keeps of a window that ends with x. A view would keep all of it alive."""
    return window[x.shape[0] :].clone()


def _through_silu(
    convolve: Callable[..., Tensor],
    dy: Tensor,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    lengths: Tensor | None,
    padding_l: int,
    layout: str,
) -> Tensor:
    """The gradient of the sums that went into the SiLU."""
    sums = convolve(x, weight, bias, lengths, padding_l, layout).to(torch.promote_types(x.dtype, torch.float32))
    sigmoid = sums.sigmoid()
    dy = _fallback.masked(dy, _fallback.frames_inside(dy, lengths, layout))
    return (dy * sigmoid * (1 + sums * (1 - sigmoid))).to(dy.dtype).contiguous()


forward = Operator(
    kernels,
    f"forward(Tensor x, Tensor weight, Tensor? bias, {GEOMETRY}) -> Tensor",
    fallback=_fallback.forward,
    differentiable_fallback=True,
    shapes=_bilinear.result_shape,
    prepare=prepare_lengths(),
)
# It returns the input's gradient if `input_gradient`, and the weight's if `x` is given.
backward = Operator(
    kernels,
    f"backward(Tensor dy, Tensor? x, Tensor weight, {GEOMETRY}, bool input_gradient) -> (Tensor, Tensor)",
    fallback=_fallback.backward,
    differentiable_fallback=True,
    shapes=_bilinear.gradient_shapes,
    prepare=prepare_lengths(),
)
silu_forward = Operator(
    kernels,
    f"silu_forward(Tensor x, Tensor weight, Tensor? bias, {GEOMETRY}) -> Tensor",
    fallback=lambda *arguments: F.silu(_fallback.forward(*arguments)),
    differentiable_fallback=True,
    shapes=_bilinear.result_shape,
    prepare=prepare_lengths(),
)
# It computes the sums again, which costs less than keeping them, and returns their gradient.
silu_backward = Operator(
    kernels,
    f"silu_backward(Tensor dy, Tensor x, Tensor weight, Tensor? bias, {GEOMETRY}) -> Tensor",
    fallback=functools.partial(_through_silu, _fallback.forward),
    differentiable_fallback=True,
    shapes=_bilinear.result_shape,
    prepare=prepare_lengths(4),
)
# It decodes x, of shape (T, B, C), after the K - 1 frames of `history`, and returns the result and the next history.
step = Operator(
    kernels,
    "step(Tensor history, Tensor x, Tensor weight, Tensor? bias) -> (Tensor, Tensor)",
    fallback=_step_through_forward,
    differentiable_fallback=True,
    kernel_takes=_is_short_step,
)


def differentiate_forward(gradients: Callable[..., Any], ctx: Any, saved: tuple[Any, ...], dy: Tensor) -> Gradients:
    """The derivative of a convolution whose `backward` is `gradients`, from what `_bilinear.save_forward` saves."""
    x, taps, lengths = saved
    needs = ctx.needs_input_grad
    dx = dw = db = None
    if needs[0] or needs[1]:
        dx, dw = gradients(dy, x, taps, lengths, *ctx.options, needs[0])
    if ctx.bias_dtype is not None and needs[2]:
        _padding_l, layout, *_ = ctx.options
        db = _bias_gradient(dy, lengths, layout, ctx.bias_dtype)
    return dx if needs[0] else None, dw if needs[1] else None, db


def _bias_gradient(dy: Tensor, lengths: Tensor | None, layout: str, dtype: torch.dtype) -> Tensor:
    channels = dy.shape[layout.index("C")]
    if channels == 0 or (lengths is None and not dy.is_cpu):
        check_storage("the gradient of the convolution's result", dy)
        return dy.sum((layout.index("B"), layout.index("T")), dtype=dtype)
    # A bias is one tap for each channel, over an input of ones. The kernels sum that in one pass over dy, where torch
    # needs more to mask it, and their sums on the CPU do not depend on the thread count.
    ones = torch.ones((), dtype=dy.dtype, device=dy.device).expand(dy.shape)
    taps = torch.zeros(channels, 1, dtype=dtype, device=dy.device)
    return backward(dy, ones, taps, lengths, 0, layout, False)[1].squeeze(1)


forward.derivative(3, _bilinear.save_forward)(functools.partial(differentiate_forward, backward))
backward.derivative(3, _bilinear.save_backward)(functools.partial(_bilinear.differentiate_backward, forward, backward))


def _save_silu(
    ctx: Any, result: Tensor, x: Tensor, weight: Tensor, bias: Tensor | None, lengths: Tensor | None, *options: Any
) -> Gradients:
    _bilinear.save_forward(ctx, result, x, weight, bias, lengths, *options)
    return x, weight, bias, lengths


@silu_forward.derivative(3, _save_silu)
def _differentiate_silu(ctx: Any, saved: tuple[Any, ...], dy: Tensor) -> Gradients:
    x, weight, _, lengths = saved
    through = functools.partial(_through_silu, forward) if torch.is_grad_enabled() else silu_backward
    sums_gradient = through(dy, *saved, *ctx.options)
    return differentiate_forward(
        backward, ctx, (x if ctx.needs_input_grad[1] else None, weight, lengths), sums_gradient
    )
