"""The dynamic convolution and its gradients as operators. Their schemas are released."""

import functools
from typing import Any

import torch
from torch import Tensor

from ...native._dispatch import Operator
from .. import _bilinear
from .._bilinear import GEOMETRY, Gradients
from .._fallback import frames_inside
from .._kernels import kernels
from .._operators import differentiate_forward
from . import fallback

forward = Operator(
    kernels,
    f"dynamic_forward(Tensor x, Tensor taps, Tensor? bias, {GEOMETRY}, bool softmax) -> Tensor",
    fallback=fallback.forward,
    differentiable_fallback=True,
    shapes=_bilinear.result_shape,
    prepare=_bilinear.prepare_lengths(),
)
# It returns the input's gradient if `input_gradient`, and that of the taps if `x` is given.
backward = Operator(
    kernels,
    f"dynamic_backward(Tensor dy, Tensor? x, Tensor taps, {GEOMETRY}, bool softmax, bool input_gradient) "
    "-> (Tensor, Tensor)",
    fallback=fallback.backward,
    differentiable_fallback=True,
    shapes=_bilinear.gradient_shapes,
    prepare=_bilinear.prepare_lengths(),
)


def _gradients(dy: Tensor, x: Tensor | None, taps: Tensor, *rest: Any) -> Gradients:
    """`backward`. For a higher derivative, autograd takes over the softmax, which is not bilinear."""
    lengths, padding_l, layout, softmax, input_gradient = rest
    if not (softmax and torch.is_grad_enabled()):
        return backward(dy, x, taps, *rest)
    shares = fallback.normalised(taps, frames_inside(dy, lengths, layout), layout, True)
    dx, gradient = backward(dy, x, shares, lengths, padding_l, layout, False, input_gradient)
    return dx, None if x is None else fallback.through_softmax(gradient, shares, layout).to(taps.dtype)


forward.derivative(3, _bilinear.save_forward)(functools.partial(differentiate_forward, _gradients))


@backward.derivative(3, _bilinear.save_backward)
def _differentiate_backward(ctx: Any, *arguments: Any) -> Gradients:
    _padding_l, _layout, softmax = ctx.options
    if softmax:
        raise NotImplementedError("dynamic_backward has no derivative with softmax=True: differentiate dynamic_conv")
    return _bilinear.differentiate_backward(forward, backward, ctx, *arguments)
