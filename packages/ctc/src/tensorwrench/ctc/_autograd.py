"""Choose how the loss reaches the kernels. The dispatcher costs more than a small batch, so eager calls skip it."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from . import _kernels, _operators
from ._arguments import Batch
from ._checks import checked
from ._kernels import kernels

_PLAIN = (Tensor, torch.nn.Parameter)


def loss(batch: Batch, reduction: int, zero_infinity: bool, from_logits: bool) -> Tensor:
    log_probs = batch.log_probs
    save = log_probs.requires_grad and torch.is_grad_enabled()
    if not torch.compiler.is_compiling():
        if _transformed():
            return _Transformable.apply(*batch, reduction, zero_infinity, from_logits, save)[0]
        context = kernels.context(log_probs.device) if _unobserved(batch[:4]) else None
        if context is not None:
            batch, longest = checked(batch, context)
            sizes = _kernels.measure(log_probs, batch.targets, longest)
            if save:
                return _Eager.apply(log_probs, (batch, reduction, zero_infinity, from_logits, sizes, context))
            return _kernels.forward(batch, reduction, zero_infinity, from_logits, None, sizes, context)
    return _operators.loss_forward(*batch, reduction, zero_infinity, from_logits, save)[0]


def _transformed() -> bool:
    return torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0


def _unobserved(tensors: tuple[Tensor, ...]) -> bool:
    """Whether these are ordinary tensors, and no mode or tracer expects to see an operator."""
    for tensor in tensors:
        if type(tensor) not in _PLAIN or not torch._C._has_storage(tensor) or tensor.is_meta:
            return False
    return not (torch._C._len_torch_dispatch_stack() or torch._is_functional_tensor(tensors[0]))


class _Eager(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, log_probs: Tensor, call: tuple[Any, ...]) -> Tensor:
        batch, reduction, zero_infinity, from_logits, sizes, context = call
        saved = log_probs.new_empty(_kernels.saved_bytes(sizes), dtype=torch.uint8)
        ctx.save_for_backward(saved, log_probs, *batch[1:4])
        ctx.call = (batch.blank, reduction, from_logits, sizes)
        return _kernels.forward(batch, reduction, zero_infinity, from_logits, saved, sizes, context)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        saved, log_probs, *indices = ctx.saved_tensors
        blank, reduction, from_logits, sizes = ctx.call
        direct = not (torch.is_grad_enabled() or torch.compiler.is_compiling() or _transformed())
        context = kernels.context(log_probs.device) if direct and _unobserved((upstream,)) else None
        if context is None:  # `saved` is not laid out as the operator expects. Given none, it computes its own.
            return _Backward.apply(upstream, saved[:0], log_probs, *indices, blank, reduction, from_logits), None
        return _kernels.backward(upstream, log_probs, from_logits, saved, sizes, context), None


# `torch.func` does not accept the derivatives that are registered with an operator, so these repeat them.


class _Transformable(torch.autograd.Function):
    generate_vmap_rule = True
    setup_context = staticmethod(_operators.remember)

    @staticmethod
    def forward(*arguments: Any) -> tuple[Tensor, Tensor]:
        return _operators.loss_forward(*arguments)

    @staticmethod
    def backward(ctx: Any, *upstream: Any) -> tuple[Any, ...]:
        return _operators.differentiate(ctx, upstream[0], None, _Backward.apply)


class _Backward(torch.autograd.Function):
    generate_vmap_rule = True
    backward = staticmethod(_operators.refuse_second_derivative)

    @staticmethod
    def forward(*arguments: Any) -> Tensor:
        return _operators.loss_backward(*arguments)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        """There is no derivative to prepare for."""
