"""Choose how the loss reaches the kernels. The dispatcher costs more than a small batch, so eager calls skip it."""

import functools
from collections.abc import Callable
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.autograd import forward_ad

from . import _kernels, _operators
from ._arguments import Batch, is_observed
from ._kernels import kernels

_PLAIN = (Tensor, torch.nn.Parameter)


def loss(batch: Batch, reduction: int, zero_infinity: bool, from_logits: bool) -> Tensor:
    log_probs = batch.log_probs
    save = log_probs.requires_grad and torch.is_grad_enabled()
    if not torch.compiler.is_compiling():
        if _transformed():
            if not _functionalizing():  # That transform takes no autograd.Function.
                return _Transformable.apply(*batch, reduction, zero_infinity, from_logits, save)[0]
        elif _ordinary(batch[:4]) and (context := kernels.context(log_probs.device)) is not None:
            call = _kernels.prepare(batch)
            if save:
                return _apply_eager(log_probs, (call, reduction, zero_infinity, from_logits, context))
            return _kernels.forward(call, reduction, zero_infinity, from_logits, None, context)
    elif torch._C._are_functorch_transforms_active():
        torch._dynamo.graph_break()  # The compiler cannot trace an operator's derivative under `torch.func`.
        return _Transformable.apply(*batch, reduction, zero_infinity, from_logits, save)[0]
    return _operators.loss_forward(*batch, reduction, zero_infinity, from_logits, save)[0]


def _transformed() -> bool:
    return torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0


def _functionalizing() -> bool:
    transforms = torch._C._functorch.get_interpreter_stack() or ()
    return any(transform.key() == torch._C._functorch.TransformType.Functionalize for transform in transforms)


def _ordinary(tensors: tuple[Tensor, ...]) -> bool:
    """Whether these tensors have memory of their own, and no mode or tracer expects to see an operator."""
    if is_observed():
        return False
    for tensor in tensors:
        if type(tensor) not in _PLAIN or not torch._C._has_storage(tensor) or tensor.is_meta:
            return False
    return not torch._is_functional_tensor(tensors[0])


class _Eager(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, log_probs: Tensor, options: tuple[Any, ...]) -> Tensor:
        call, reduction, zero_infinity, from_logits, context = options
        saved = log_probs.new_empty(_kernels.saved_bytes(call.sizes), dtype=torch.uint8)
        ctx.save_for_backward(saved, log_probs)
        ctx.options = (from_logits, call.sizes)
        return _kernels.forward(call, reduction, zero_infinity, from_logits, saved, context)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        saved, log_probs = ctx.saved_tensors
        from_logits, sizes = ctx.options
        direct = _ordinary((upstream,)) and not (torch.is_grad_enabled() or _transformed())
        context = kernels.context(log_probs.device) if direct else None
        if context is None:
            return _Backward.apply(
                _operators.expand_gradient, upstream, saved, log_probs, from_logits, sizes.pairs
            ), None
        return _kernels.backward(upstream, saved, log_probs, from_logits, sizes, context), None


# Function.apply wraps this in checks for `torch.func`, which `loss` has made already.
_apply_eager = super(torch.autograd.Function, _Eager).apply


# `torch.func` does not accept the derivatives that are registered with an operator, so these repeat them.


class _Transformable(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(*arguments: Any) -> tuple[Tensor, Tensor]:
        return _operators.loss_forward(*arguments)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
        _operators.remember(ctx, inputs, output)
        ctx.set_materialize_grads(True)  # The generated `vmap` rule of torch 2.6 takes no None.

    @staticmethod
    def backward(ctx: Any, *upstream: Any) -> tuple[Any, ...]:
        operator = functools.partial(_Backward.apply, _operators.loss_backward)
        return _operators.differentiate(ctx, upstream[0], None, operator)

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> NoReturn:
        raise NotImplementedError("forward AD is not implemented for ctc_loss: use a backward pass")


class _Backward(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(operator: Callable[..., Tensor], *arguments: Any) -> Tensor:
        return operator(*arguments)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        """There is no derivative to prepare for."""

    @staticmethod
    def backward(ctx: Any, *upstream: Any) -> NoReturn:
        _operators.refuse_second_derivative()
