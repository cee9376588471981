"""The kernels as `torch.library` operators, for compilers, exporters, function transforms and tensor subclasses."""

from collections.abc import Callable
from typing import Any, NoReturn

import torch
from torch import Tensor

from ..core._native import DTYPE_CODES
from . import _kernels, _reference
from ._arguments import Batch
from ._checks import check_alignable, check_values
from ._kernels import kernels

_library = torch.library.Library(kernels.namespace, "DEF")
_BATCH = "Tensor log_probs, Tensor targets, Tensor input_lengths, Tensor target_lengths, int blank"


def define(schema: str, implementation: Callable[..., Any], fake: Callable[..., Any] | None = None) -> Any:
    """Register an operator. Without `fake`, it is composite: tracers see what `implementation` calls."""
    name = _library.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    _library.impl(name, implementation, "CompositeExplicitAutograd" if fake else "CompositeImplicitAutograd")
    operator = getattr(getattr(torch.ops, kernels.namespace), name)
    if fake:
        torch.library.register_fake(operator.default, fake, lib=_library)
        torch.library.register_vmap(operator.default, _looped(operator.default), lib=_library)
    return operator


def _looped(operator: Callable[..., Any]) -> Callable[..., Any]:
    """A `vmap` rule that calls `operator` on each slice."""

    def rule(info: Any, dimensions: tuple[int | None, ...], *arguments: Any) -> tuple[Any, Any]:
        pairs = list(zip(arguments, dimensions, strict=True))
        results = [operator(*(a if d is None else a.select(d, i) for a, d in pairs)) for i in range(info.batch_size)]
        if isinstance(results[0], Tensor):
            return torch.stack(results), 0
        return tuple(torch.stack(parts) for parts in zip(*results, strict=True)), (0, 0)

    return rule


def _new_saved(log_probs: Tensor, targets: Tensor, wanted: bool) -> Tensor:
    """Zeros, so that every byte of an operator's output is repeatable."""
    size = _kernels.saved_bytes(_kernels.measure(log_probs, targets), torch.sym_min) if wanted else 0
    return log_probs.new_zeros(size, dtype=torch.uint8)


def _forward(*arguments: Any) -> tuple[Tensor, Tensor]:
    batch, (reduction, zero_infinity, from_logits, save) = Batch(*arguments[:5]), arguments[5:]
    context = kernels.context(batch.log_probs.device)
    saved = _new_saved(batch.log_probs, batch.targets, save)
    if context is None:
        check_values(batch.to("cpu"))
        return _reference.loss(batch, reduction, zero_infinity, from_logits), saved
    call = _kernels.prepare(batch)
    if save:  # The backward operator lays `saved` out from shapes alone.
        call = call._replace(sizes=call.sizes._replace(pairs=_kernels.measure(batch.log_probs, batch.targets).pairs))
    return _kernels.forward(call, reduction, zero_infinity, from_logits, saved if save else None, context), saved


def _forward_fake(*arguments: Any) -> tuple[Tensor, Tensor]:
    log_probs, targets, *_, reduction, _, _, save = arguments
    loss = log_probs.new_empty(() if reduction else (log_probs.shape[1],), dtype=_kernels.loss_dtype(log_probs))
    return loss, _new_saved(log_probs, targets, save)


def _backward(upstream: Tensor, saved: Tensor, *arguments: Any) -> Tensor:
    batch, (reduction, from_logits) = Batch(*arguments[:5]), arguments[5:]
    if kernels.context(batch.log_probs.device) is None:
        return _reference.gradient(upstream, batch, reduction, from_logits)
    if saved.numel() == 0:  # The graph was traced from inputs that needed no gradient.
        saved = _forward(*batch, reduction, False, from_logits, True)[1]
    return _expand(upstream, saved, batch.log_probs, from_logits, _kernels.measure(*batch[:2]).pairs)


def _expand(upstream: Tensor, saved: Tensor, log_probs: Tensor, from_logits: bool, pairs: int) -> Tensor:
    context = kernels.context(log_probs.device)
    assert context is not None, "only the kernels fill `saved`"
    frames, rows, classes = log_probs.shape
    sizes = _kernels.Sizes(frames, rows, classes, 0, pairs, DTYPE_CODES[log_probs.dtype])
    return _kernels.backward(upstream.to(_kernels.loss_dtype(log_probs)), saved, log_probs, from_logits, sizes, context)


def _gradient_fake(upstream: Tensor, saved: Tensor, log_probs: Tensor, *_: Any) -> Tensor:
    return torch.empty_like(log_probs)


def _align(*arguments: Any) -> tuple[Tensor, Tensor]:
    batch = Batch(*arguments)
    context = kernels.context(batch.log_probs.device)
    if not (batch.log_probs.is_cuda and torch.cuda.is_current_stream_capturing()):
        # A path cannot be NaN as a loss can, so waiting for the GPU is the only way to report a bad row.
        host = batch.to("cpu")
        check_values(host)
        check_alignable(host)
        batch = host._replace(targets=batch.targets)
    return _reference.align(batch) if context is None else _kernels.align(_kernels.prepare(batch), context)


def _align_fake(log_probs: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    shape = (log_probs.shape[1], log_probs.shape[0])
    return log_probs.new_empty(shape, dtype=torch.int64), log_probs.new_empty(shape)


loss_forward = define(
    f"loss_forward({_BATCH}, int reduction, bool zero_infinity, bool from_logits, bool save) -> (Tensor, Tensor)",
    _forward,
    _forward_fake,
).default
loss_backward = define(
    f"loss_backward(Tensor upstream, Tensor saved, {_BATCH}, int reduction, bool from_logits) -> Tensor",
    _backward,
    _gradient_fake,
).default
# The backward pass of an eager call, which keeps neither targets nor lengths.
expand_gradient = define(
    "expand_gradient(Tensor upstream, Tensor saved, Tensor log_probs, bool from_logits, SymInt pairs) -> Tensor",
    _expand,
    _gradient_fake,
).default
best_path = define(f"best_path({_BATCH}) -> (Tensor, Tensor)", _align, _align_fake).default


def remember(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    blank, reduction, _, from_logits, _ = inputs[4:]
    ctx.save_for_backward(output[1], *inputs[:4])
    ctx.options = (blank, reduction, from_logits)
    ctx.set_materialize_grads(False)


def differentiate(ctx: Any, upstream: Tensor | None, _: None, operator: Any = loss_backward) -> tuple[Any, ...]:
    return None if upstream is None else operator(upstream, *ctx.saved_tensors, *ctx.options), *[None] * 8


def refuse_second_derivative(*_: Any) -> NoReturn:
    raise NotImplementedError(
        "ctc_loss has no second derivative: the derivative for _ctc_loss_backward is not implemented"
    )


torch.library.register_autograd(loss_forward, differentiate, setup_context=remember, lib=_library)
torch.library.register_autograd(loss_backward, refuse_second_derivative, lib=_library)
torch.library.register_autograd(expand_gradient, refuse_second_derivative, lib=_library)
