"""The kernels as `torch.library` operators, for compilers, exporters, function transforms and tensor subclasses."""

from collections.abc import Callable
from typing import Any, NoReturn

import torch
from torch import Tensor

from . import _kernels, _reference
from ._arguments import Batch
from ._checks import check_alignable, check_values, checked, on_host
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
    size = _kernels.saved_bytes(_kernels.measure(log_probs, targets)) if wanted else 0
    return log_probs.new_zeros(size, dtype=torch.uint8)


def _forward(*arguments: Any) -> tuple[Tensor, Tensor]:
    reduction, zero_infinity, from_logits, save = arguments[5:]
    context = kernels.context(arguments[0].device)
    batch, longest = checked(Batch(*arguments[:5]), context)
    saved = _new_saved(batch.log_probs, batch.targets, save)
    if context is None:
        return _reference.loss(batch, reduction, zero_infinity, from_logits), saved
    # The backward operator lays `saved` out from shapes alone, so the lengths may only narrow the scratch memory.
    sizes = _kernels.measure(batch.log_probs, batch.targets)
    sizes = sizes if longest is None else sizes._replace(longest=min(longest, sizes.longest))
    return _kernels.forward(
        batch, reduction, zero_infinity, from_logits, saved if save else None, sizes, context
    ), saved


def _forward_fake(*arguments: Any) -> tuple[Tensor, Tensor]:
    log_probs, targets, *_, reduction, _, _, save = arguments
    loss = log_probs.new_empty(() if reduction else (log_probs.shape[1],), dtype=_kernels.loss_dtype(log_probs))
    return loss, _new_saved(log_probs, targets, save)


def _backward(upstream: Tensor, saved: Tensor, *arguments: Any) -> Tensor:
    batch, (reduction, from_logits) = Batch(*arguments[:5]), arguments[5:]
    context = kernels.context(batch.log_probs.device)
    if context is None:
        return _reference.gradient(upstream, batch, reduction, from_logits)
    if saved.numel() == 0:  # The graph was traced from inputs that needed no gradient.
        saved = _forward(*batch, reduction, False, from_logits, True)[1]
    sizes = _kernels.measure(batch.log_probs, batch.targets)
    upstream = upstream.to(_kernels.loss_dtype(batch.log_probs))
    saved = saved if saved.is_contiguous() and saved.storage_offset() % 64 == 0 else saved.clone()
    return _kernels.backward(upstream, batch.log_probs, from_logits, saved, sizes, context)


def _align(*arguments: Any) -> tuple[Tensor, Tensor]:
    batch = Batch(*arguments)
    context = kernels.context(batch.log_probs.device)
    longest = None
    if not (batch.log_probs.is_cuda and torch.cuda.is_current_stream_capturing()):
        host = on_host(batch)
        longest = check_values(host)
        check_alignable(host)
    if context is None:
        return _reference.align(batch)
    return _kernels.align(batch, _kernels.measure(batch.log_probs, batch.targets, longest), context)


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
    lambda upstream, saved, log_probs, *_: torch.empty_like(log_probs),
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
    raise NotImplementedError("the second derivative of ctc_loss is not implemented")


torch.library.register_autograd(loss_forward, differentiate, setup_context=remember, lib=_library)
torch.library.register_autograd(loss_backward, refuse_second_derivative, lib=_library)
