"""What the convolutions' operators share: their lengths, and their derivatives.

A convolution is bilinear in its input and its taps. So every derivative of its `forward` and `backward` operators is
again one of the two. Both take three tensors, then GEOMETRY, then any options, and `backward` ends on `input_gradient`.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..native._memory import check_storage, upload
from ._checks import check_length_values

GEOMETRY = "Tensor? lengths, SymInt padding_l, str layout"

Gradients = tuple[Tensor | None, ...]


def prepare_lengths(place: int = 3) -> Callable[..., tuple[Any, ...]]:
    """Return a `prepare` that checks the lengths at `place`, and makes them int64 on the first argument's device.

    A direct call keeps that copy for its backward pass.
    """

    def prepare(*arguments: Any) -> tuple[Any, ...]:
        lengths = arguments[place]
        if lengths is None:
            return arguments
        x, layout = arguments[0], arguments[place + 2]
        check_length_values(lengths, x.shape[layout.index("T")])
        if lengths.dtype != torch.int64:
            check_storage("lengths", lengths)
            lengths = lengths.long()
        if lengths.is_cpu and not x.is_cpu:
            lengths = upload("lengths", lengths, x.device)
        return *arguments[:place], lengths, *arguments[place + 1 :]

    return prepare


def result_shape(x: Tensor, *_: Any) -> Tensor:
    return x.new_empty(x.shape)


def gradient_shapes(dy: Tensor, x: Tensor | None, taps: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    """A gradient that is not asked for comes back empty."""
    return dy.new_empty(dy.shape if rest[-1] else 0), taps.new_empty(0 if x is None else taps.shape)


def save_forward(
    ctx: Any, _result: Tensor, x: Tensor, taps: Tensor, bias: Tensor | None, lengths: Tensor | None, *options: Any
) -> Gradients:
    ctx.options = options
    ctx.bias_dtype = None if bias is None else bias.dtype
    return x if taps.requires_grad else None, taps, lengths


def save_backward(
    ctx: Any, _results: object, dy: Tensor, x: Tensor | None, taps: Tensor, lengths: Tensor | None, *options: Any
) -> Gradients:
    *ctx.options, ctx.input_gradient = options
    return dy, x, taps, lengths


def differentiate_backward(
    forward: Callable[..., Any],
    backward: Callable[..., Any],
    ctx: Any,
    saved: tuple[Any, ...],
    ddx: Tensor,
    ddw: Tensor,
) -> Gradients:
    dy, x, weight, lengths = saved
    needs = ctx.needs_input_grad
    common = (lengths, *ctx.options)
    for_dy = for_x = for_weight = None
    if needs[0]:
        if ctx.input_gradient:
            for_dy = forward(ddx, weight, None, *common)
        if x is not None:
            through_taps = forward(x, ddw, None, *common)
            for_dy = through_taps if for_dy is None else for_dy + through_taps
    signal = ddx if ctx.input_gradient and needs[2] else None
    wants_x = x is not None and needs[1]
    if wants_x or signal is not None:
        for_x, for_weight = backward(dy, signal, ddw if wants_x else weight, *common, wants_x)
    return for_dy, for_x if wants_x else None, None if signal is None else for_weight
