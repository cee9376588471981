"""The loss, its gradient and the best path as operators. Their schemas are released: exported programs name them."""

from typing import Any, NoReturn

import torch
from torch import Tensor

from ..native._dispatch import Operator
from ..native._memory import is_plain, readable
from ..native._torch_private import ctc_backward, ctc_forward
from . import _fallback, _reference
from ._arguments import INDEX_DTYPES, Batch, loss_dtype
from ._checks import check_alignable, check_values, checked_on_host, with_readable_tensors
from ._kernels import kernels

_BATCH = "Tensor log_probs, Tensor targets, Tensor input_lengths, Tensor target_lengths, int blank"
_TORCH_HAS_CTC = ctc_forward is not None and ctc_backward is not None


def _with_integer_targets(*arguments: Any) -> tuple[Any, ...]:
    """A fraction on a GPU becomes -1, so that the kernels refuse it."""
    targets = arguments[1]
    if targets.dtype in INDEX_DTYPES:
        return arguments
    check_values(with_readable_tensors(Batch(*arguments[:5])))
    whole = targets.long()
    return arguments[0], whole.where(whole == targets, -1), *arguments[2:]


def _loss_fallback(*arguments: Any) -> tuple[Tensor, None, _fallback.Lattice | None]:
    """It also finds the words for a bad label or length, to which the kernel answers None."""
    batch, options = Batch(*arguments[:5]), arguments[5:8]
    if not _TORCH_HAS_CTC:
        checked_on_host(batch)
        return _reference.loss(batch, *options), None, None
    loss, lattice = _fallback.loss(batch, *options)
    return loss, None, lattice


def _loss_shapes(log_probs: Tensor, targets: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    reduction, _, _, save = rest[3:]
    loss = log_probs.new_empty(() if reduction else (log_probs.shape[1],), dtype=loss_dtype(log_probs))
    size = kernels.module.saved_bytes(log_probs, targets) if save and kernels.codes else 0
    return loss, log_probs.new_empty(size, dtype=torch.uint8)


def _gradient_shape(upstream: Tensor, saved: Tensor, log_probs: Tensor, *_: Any) -> Tensor:
    return torch.empty_like(log_probs)


def _with_saved(upstream: Tensor, saved: Tensor, *arguments: Any) -> tuple[Any, ...]:
    """Nothing was saved if the graph was traced from inputs that needed no gradient."""
    if saved.numel() == 0:
        reduction, from_logits = arguments[5:]
        saved = loss_forward.overload(*arguments[:5], reduction, False, from_logits, True)[1]
    return upstream, saved, *arguments


def _gradient_fallback(upstream: Tensor, saved: Tensor, *arguments: Any) -> Tensor:
    batch, (reduction, from_logits) = Batch(*arguments[:5]), arguments[5:]
    if not _TORCH_HAS_CTC:
        return _reference.gradient(upstream, batch, reduction, from_logits)
    lattice = _fallback.loss(batch, reduction, False, from_logits)[1]
    return _fallback.gradient(upstream, batch.log_probs, lattice, reduction)


def _refuse_to_expand(upstream: Tensor, *_: Any) -> NoReturn:
    raise RuntimeError(f"the kernels that ran this loss's forward pass do not serve {upstream.device}")


def _alignable(*arguments: Any) -> tuple[Any, ...]:
    """A path cannot be NaN as a loss can, so waiting for the GPU is the only way to report a bad row."""
    batch = Batch(*arguments)
    if not (batch.log_probs.is_cuda and torch.cuda.is_current_stream_capturing()):
        host = checked_on_host(batch)
        check_alignable(host)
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
    keeps=True,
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
    fallback=lambda *arguments: _reference.align(Batch(*_alignable(*arguments))),
    shapes=_path_shapes,
    prepare=_alignable,
)


def _save_loss(ctx: Any, arguments: tuple[Any, ...], results: tuple[Any, ...]) -> tuple[Tensor | None, ...]:
    """A direct call has a third result: the kernel's count of pairs, or the fallback's lattice."""
    if type(results[-1]) is int:
        ctx.gradient, ctx.options = expand_gradient, (arguments[7], results[2])
        return results[1], arguments[0]
    blank, reduction, _, from_logits, _ = arguments[4:]
    ctx.gradient, ctx.options = loss_backward, (blank, reduction, from_logits)
    saved = arguments[0].new_empty(0, dtype=torch.uint8) if results[1] is None else results[1]
    if not isinstance(results[-1], _fallback.Lattice):
        return saved, *arguments[:4]
    *tensors, lengths = results[-1]
    ctx.gradient, ctx.options = _gradient_from_lattice, (lengths, *ctx.options)
    return saved, *arguments[:4], *tensors


def _gradient_from_lattice(upstream: Tensor, saved: Tensor, *arguments: Any) -> Tensor:
    tensors, lattice, (blank, reduction, from_logits) = arguments[:4], arguments[4:-3], arguments[-3:]
    if torch.is_grad_enabled() or not is_plain((upstream,)):
        return loss_backward(upstream, saved, *tensors, blank, reduction, from_logits)
    names = ("upstream", "log_probs", *_fallback.Lattice._fields)
    upstream, log_probs, *kept = readable(names, (upstream, tensors[0], *lattice[:-1]))
    return _fallback.gradient(upstream, log_probs, _fallback.Lattice._make((*kept, lattice[-1])), reduction)


@loss_forward.derivative(1, _save_loss)
def _differentiate_loss(ctx: Any, kept: tuple[Tensor, ...], upstream: Tensor) -> tuple[Tensor]:
    return (ctx.gradient(upstream, *kept, *ctx.options),)


@loss_backward.derivative(3, lambda *_: ())
@expand_gradient.derivative(3, lambda *_: ())
def _refuse_second_derivative(*_: Any) -> NoReturn:
    raise NotImplementedError(
        "ctc_loss has no second derivative: the derivative for _ctc_loss_backward is not implemented"
    )
