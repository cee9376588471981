"""The loss, its gradient and the best path as operators. Their schemas are released: exported programs name them."""

from typing import Any, NamedTuple, NoReturn

import torch
from torch import Tensor

from ..native._dispatch import Operator
from ..native._memory import is_plain, readable
from ..native._torch_private import ctc_backward, ctc_forward
from . import _fallback, _fallback_alignment, _reference
from ._arguments import INDEX_DTYPES, Batch, loss_dtype
from ._checks import check_alignable, check_not_probabilities, check_values, checked_on_host, with_readable_tensors
from ._kernels import kernels

_BATCH = "Tensor log_probs, Tensor targets, Tensor input_lengths, Tensor target_lengths, int blank"
_TORCH_HAS_CTC = ctc_forward is not None and ctc_backward is not None


class _FallbackResults(NamedTuple):
    """The schema's two results, and what the fallback's own derivative needs."""

    loss: Tensor
    saved: None
    lattice: _fallback.Lattice | None  # None if torch has no CTC kernels.


def _with_integer_targets(
    log_probs: Tensor, targets: Tensor, input_lengths: Tensor, target_lengths: Tensor, blank: int, *options: Any
) -> tuple[Any, ...]:
    """torch takes labels in floating point too. A fraction on a GPU becomes -1, so that the kernels refuse it."""
    if targets.dtype not in INDEX_DTYPES:
        check_values(with_readable_tensors(Batch(log_probs, targets, input_lengths, target_lengths, blank)))
        whole = targets.long()
        targets = whole.where(whole == targets, -1)
    return log_probs, targets, input_lengths, target_lengths, blank, *options


def _loss_fallback(*arguments: Any) -> _FallbackResults:
    *fields, reduction, zero_infinity, from_logits, _save = arguments
    batch = Batch(*fields)
    if not _TORCH_HAS_CTC:
        checked_on_host(batch)
        return _FallbackResults(_reference.loss(batch, reduction, zero_infinity, from_logits), None, None)
    loss, lattice = _fallback.loss(batch, reduction, zero_infinity, from_logits)
    return _FallbackResults(loss, None, lattice)


def _loss_shapes(log_probs: Tensor, targets: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    *_, reduction, _zero_infinity, _from_logits, save = rest
    loss = log_probs.new_empty(() if reduction else (log_probs.shape[1],), dtype=loss_dtype(log_probs))
    size = kernels.module.saved_bytes(log_probs, targets) if save and kernels.codes else 0
    return loss, log_probs.new_empty(size, dtype=torch.uint8)


def _gradient_shape(upstream: Tensor, saved: Tensor, log_probs: Tensor, *_: Any) -> Tensor:
    return torch.empty_like(log_probs)


def _with_saved(upstream: Tensor, saved: Tensor, *arguments: Any) -> tuple[Any, ...]:
    """Run the forward pass again if it saved nothing, as when the graph was traced from inputs with no gradient."""
    if saved.numel() == 0:
        *batch, reduction, from_logits = arguments
        _loss, saved = loss_forward.overload(*batch, reduction, False, from_logits, True)
    return upstream, saved, *arguments


def _gradient_fallback(upstream: Tensor, saved: Tensor, *arguments: Any) -> Tensor:
    *fields, reduction, from_logits = arguments
    batch = Batch(*fields)
    if not _TORCH_HAS_CTC:
        return _reference.gradient(upstream, batch, reduction, from_logits)
    _loss, lattice = _fallback.loss(batch, reduction, False, from_logits)
    return _fallback.gradient(upstream, batch.log_probs, lattice, reduction)


def _refuse_to_expand(upstream: Tensor, *_: Any) -> NoReturn:
    raise RuntimeError(f"the kernels that ran this loss's forward pass do not serve {upstream.device}")


def _alignable(*arguments: Any) -> tuple[Any, ...]:
    """A path cannot be NaN as a loss can, so waiting for the GPU is the only way to report a bad row."""
    batch = Batch(*arguments)
    if not (batch.log_probs.is_cuda and torch.cuda.is_current_stream_capturing()):
        host = checked_on_host(batch)
        check_alignable(host)
        check_not_probabilities(host)
        batch = host._replace(targets=batch.targets)
    return _with_integer_targets(*batch)


def _path_shapes(log_probs: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    shape = (log_probs.shape[1], log_probs.shape[0])
    return log_probs.new_empty(shape, dtype=torch.int64), log_probs.new_empty(shape)


loss_forward = Operator(
    kernels,
    f"loss_forward({_BATCH}, int reduction, bool zero_infinity, bool from_logits, bool save) -> (Tensor, Tensor)",
    fallback=_loss_fallback,
    shapes=_loss_shapes,
    prepare=_with_integer_targets,
    returns_saved_state=True,
)
loss_backward = Operator(
    kernels,
    f"loss_backward(Tensor upstream, Tensor saved, {_BATCH}, int reduction, bool from_logits) -> Tensor",
    fallback=_gradient_fallback,
    shapes=_gradient_shape,
    prepare=_with_saved,
)
# The backward pass of a direct call, which keeps neither targets nor lengths.
expand_gradient = Operator(
    kernels,
    "expand_gradient(Tensor upstream, Tensor saved, Tensor log_probs, bool from_logits, SymInt pairs) -> Tensor",
    fallback=_refuse_to_expand,
    shapes=_gradient_shape,
)
best_path = Operator(
    kernels,
    f"best_path({_BATCH}) -> (Tensor, Tensor)",
    fallback=lambda *arguments: _fallback_alignment.align(Batch(*_alignable(*arguments))),
    shapes=_path_shapes,
    prepare=_alignable,
)


def _save_for_operator(ctx: Any, results: tuple[Tensor, Tensor], *arguments: Any) -> tuple[Tensor, ...]:
    _loss, saved = results
    *batch_tensors, ctx.blank, ctx.reduction, _zero_infinity, ctx.from_logits, _save = arguments
    return saved, *batch_tensors


@loss_forward.derivative(1, _save_for_operator)
def _differentiate_operator(ctx: Any, saved_tensors: tuple[Tensor, ...], upstream: Tensor) -> tuple[Tensor]:
    return (loss_backward(upstream, *saved_tensors, ctx.blank, ctx.reduction, ctx.from_logits),)


def _save_for_kernel(
    ctx: Any, results: tuple[Tensor, Tensor, int], log_probs: Tensor, *rest: Any
) -> tuple[Tensor, ...]:
    """`saved` is laid out for `pairs` pairs of a blank and a label, which is as few as these targets need."""
    _loss, saved, ctx.pairs = results
    _targets, _input_lengths, _target_lengths, _blank, _reduction, _zero_infinity, ctx.from_logits, _save = rest
    return saved, log_probs


@loss_forward.derivative(1, _save_for_kernel, route="kernel")
def _differentiate_kernel(ctx: Any, saved_tensors: tuple[Tensor, Tensor], upstream: Tensor) -> tuple[Tensor]:
    saved, log_probs = saved_tensors
    return (expand_gradient(upstream, saved, log_probs, ctx.from_logits, ctx.pairs),)


def _save_for_fallback(ctx: Any, results: _FallbackResults, *arguments: Any) -> tuple[Tensor | None, ...]:
    *batch_tensors, ctx.blank, ctx.reduction, _zero_infinity, ctx.from_logits, _save = arguments
    lattice_tensors: list[Any] = []
    if results.lattice is not None:
        *lattice_tensors, ctx.lengths = results.lattice
    return *batch_tensors, *lattice_tensors


@loss_forward.derivative(1, _save_for_fallback, route="fallback")
def _differentiate_fallback(ctx: Any, saved_tensors: tuple[Tensor, ...], upstream: Tensor) -> tuple[Tensor]:
    log_probs, targets, input_lengths, target_lengths, *lattice_tensors = saved_tensors
    # Higher derivatives and batched gradients must go through the operator, which solves the lattice again.
    if not lattice_tensors or torch.is_grad_enabled() or not is_plain((upstream,)):
        nothing_saved = log_probs.new_empty(0, dtype=torch.uint8)
        batch = Batch(log_probs, targets, input_lengths, target_lengths, ctx.blank)
        return (loss_backward(upstream, nothing_saved, *batch, ctx.reduction, ctx.from_logits),)
    upstream, log_probs = readable(("upstream", "log_probs"), (upstream, log_probs))
    lattice = _fallback.Lattice._make((*readable(_fallback.Lattice._fields, lattice_tensors), ctx.lengths))
    return (_fallback.gradient(upstream, log_probs, lattice, ctx.reduction),)


@loss_backward.derivative(3, lambda *_: ())
@expand_gradient.derivative(3, lambda *_: ())
def _refuse_second_derivative(*_: Any) -> NoReturn:
    raise NotImplementedError(
        "ctc_loss has no second derivative: the derivative for _ctc_loss_backward is not implemented"
    )
