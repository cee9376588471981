"""The loss of a joint network whose output is never stored, and its two operators."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..core._checks import check_choice
from . import _skipping
from ._arguments import (
    Integers,
    as_blank,
    as_durations,
    as_indices,
    as_sigma,
    check_fits,
    check_floats,
    check_reduction,
    loss_dtype,
    reduced,
)
from ._fields import FACTOR_FIELDS
from ._joint_network import JointNetwork
from ._operators import TRANSCRIPTS, refuse_second_derivative, staged_operator


def joint_loss(
    encoded: Tensor,
    predicted: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    targets: Tensor,
    logit_lengths: Integers,
    target_lengths: Integers,
    blank: int = -1,
    *,
    activation: str = "relu",
    durations: Sequence[int] | None = None,
    sigma: float = 0.0,
    reduction: str = "mean",
) -> Tensor:
    """Return the RNN-T or TDT loss of a joint network, without storing the network's output.

    The logits are `linear(activation(encoded[:, :, None] + predicted[:, None]), weight, bias)`. They are computed a
    block at a time, and only for the cells that can change the result. Under autocast, the products are in its dtype.

    Args:
        encoded: the encoder's output, of shape (N, T, D).
        predicted: the predictor's output, of shape (N, U + 1, D).
        weight: the last layer's, of shape (V, D), or (V + len(durations), D) with the durations' rows last.
        bias: the last layer's, or None.
        targets: labels of shape (N, U), none of them the blank. Padding is ignored.
        logit_lengths: each row's number of frames. Later frames are ignored.
        target_lengths: each row's number of labels.
        blank: the class of the blank. A negative one counts from the end of the V tokens.
        activation: `"relu"` or `"tanh"`.
        durations: for TDT, the number of frames that each of the last outputs stands for.
        sigma: is taken off each token's log-probability, as in `tdt_loss`.
        reduction: `"none"`, `"sum"`, or `"mean"`, which is over rows and does not divide by target lengths.

    Returns:
        A float64 tensor for float64 input, and float32 otherwise. A row with no path has the loss +inf and a zero
        gradient.

    >>> encoded, predicted, layer = torch.randn(1, 2, 8), torch.randn(1, 2, 8), torch.zeros(3, 8)
    >>> joint_loss(encoded, predicted, layer, None, torch.tensor([[1]]), [2], [1])  # Two paths of three steps.
    tensor(2.6027)
    """
    check_reduction(reduction)
    check_choice("activation", activation, ("relu", "tanh"))
    steps = [] if durations is None else as_durations(durations)
    bias = _checked_bias(encoded, predicted, weight, bias)
    if weight.shape[0] <= len(steps):
        raise ValueError(f"weight must have rows for the tokens and {len(steps)} durations, got {weight.shape[0]} rows")
    indices = as_indices(encoded, targets, logit_lengths, target_lengths)
    options = (as_blank(blank, weight.shape[0] - len(steps)), activation, steps, as_sigma(sigma))
    return reduced(joint_forward(*_cast(encoded, predicted, weight, bias), *indices, *options), reduction)


def _checked_bias(encoded: Tensor, predicted: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Check that the four tensors fit each other, and return the bias or zeros."""
    check_floats("encoded", encoded, ("N", "T", "D"))
    check_floats("predicted", predicted, ("N", "U + 1", "D"))
    check_floats("weight", weight, ("V", "D"))
    (rows, _, width), device = encoded.shape, encoded.device
    check_fits("predicted", predicted, (rows, predicted.shape[1], width), "with the N and D of encoded", device)
    check_fits("weight", weight, (weight.shape[0], width), "with the D of encoded", device)
    if bias is None:
        return weight.new_zeros(weight.shape[0])
    check_floats("bias", bias, ("V",))
    check_fits("bias", bias, (weight.shape[0],), "with an element for each row of weight", device)
    return bias


def _cast(encoded: Tensor, predicted: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Give the sum and the linear layer the dtypes that torch's own would have."""
    sum_dtype = torch.promote_types(encoded.dtype, predicted.dtype)
    dtypes = [sum_dtype, weight.dtype, bias.dtype]
    kind = encoded.device.type
    if kind != "meta" and torch.is_autocast_enabled(kind):
        dtypes = [dtype if dtype == torch.float64 else torch.get_autocast_dtype(kind) for dtype in dtypes]
    if not dtypes[0] == dtypes[1] == dtypes[2]:
        raise TypeError(
            f"weight and bias must have the dtype of encoded + predicted, {sum_dtype}, got {weight.dtype} and "
            f"{bias.dtype}: cast them, or use autocast"
        )
    return encoded.to(sum_dtype), predicted.to(sum_dtype), weight.to(dtypes[1]), bias.to(dtypes[2])


# The schemas are released: exported programs name them. Both operators wait for a GPU, to learn which cells are left.
_TENSORS = f"Tensor encoded, Tensor predicted, Tensor weight, Tensor bias, {TRANSCRIPTS}"
_OPTIONS = "int blank, str activation, int[] durations, float sigma"


def _forward_shapes(encoded: Tensor, predicted: Tensor, weight: Tensor, *rest: Any) -> tuple[Tensor, Tensor, Tensor]:
    *_, durations, _sigma = rest
    cells = (*encoded.shape[:2], predicted.shape[1])
    losses = encoded.new_empty(encoded.shape[0], dtype=loss_dtype(weight))
    return losses, losses.new_empty(*cells, FACTOR_FIELDS + len(durations)), losses.new_empty(cells, dtype=torch.bool)


def _backward(upstream: Tensor, factors: Tensor, is_exact: Tensor, *rest: Any) -> tuple[Tensor, ...]:
    *arguments, of_inputs, of_weight = rest
    sums = _skipping.differentiate(JointNetwork(*arguments), factors, is_exact, upstream, of_inputs, of_weight)
    return tuple(gradient.to(tensor.dtype) for gradient, tensor in zip(sums, arguments[:4], strict=True))


def _backward_shapes(upstream: Tensor, factors: Tensor, is_exact: Tensor, *rest: Any) -> tuple[Tensor, ...]:
    *arguments, of_inputs, of_weight = rest
    wanted = zip(arguments[:4], (of_inputs, of_inputs, of_weight, True), strict=True)
    return tuple(tensor.new_empty(tensor.shape if is_wanted else 0) for tensor, is_wanted in wanted)


joint_forward = staged_operator(
    f"joint_forward({_TENSORS}, {_OPTIONS}) -> (Tensor, Tensor, Tensor)",
    lambda *arguments: _skipping.solve(JointNetwork(*arguments)),
    _forward_shapes,
    returns_saved_state=True,
    synchronises=True,
)
joint_backward = staged_operator(
    f"joint_backward(Tensor upstream, Tensor factors, Tensor is_exact, {_TENSORS}, {_OPTIONS}, bool of_inputs, "
    "bool of_weight) -> (Tensor, Tensor, Tensor, Tensor)",
    _backward,
    _backward_shapes,
    synchronises=True,
)
joint_backward.derivative(7, lambda *_: ())(refuse_second_derivative)


def _save(ctx: Any, results: tuple[Tensor, Tensor, Tensor], *arguments: Any) -> tuple[Tensor, ...]:
    _losses, factors, is_exact = results
    *tensors, ctx.blank, ctx.activation, ctx.durations, ctx.sigma = arguments
    return factors, is_exact, *tensors


@joint_forward.derivative(4, _save)
def _differentiate(ctx: Any, saved_tensors: tuple[Tensor, ...], upstream: Tensor) -> tuple[Tensor | None, ...]:
    needed = ctx.needs_input_grad[:4]
    options = (ctx.blank, ctx.activation, ctx.durations, ctx.sigma, needed[0] or needed[1], needed[2])
    gradients = joint_backward(upstream, *saved_tensors, *options)
    return tuple(gradient if is_needed else None for gradient, is_needed in zip(gradients, needed, strict=True))
