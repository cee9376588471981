"""Keep a transducer's joint network from computing its logits in a call with labels.

The model's own `forward` still runs. A hook sets the joint network's inputs aside and gives it empty ones, and the
loss function passes those that were set aside to `joint_loss`. The compiler cannot follow that state from one hook
to the next, so it is kept out of them. The predictor's LSTM breaks its graph there anyway.
"""

import dataclasses
import threading
from typing import Any

import torch
from torch import Tensor, nn

from .. import transducer

_ACTIVATIONS: dict[type, str] = {nn.ReLU: "relu", nn.Tanh: "tanh"}


class _Call(threading.local):
    """This thread's call of a model. `DataParallel` runs each replica in a thread."""

    def __init__(self) -> None:
        self.joint: Any = None  # The network to defer, if the call has labels.
        self.inputs: tuple[Tensor, Tensor] | None = None


_call = _Call()


def is_from_transformers(definition: Any) -> bool:
    return definition.__module__.startswith("transformers.")


def defer(model: Any) -> bool:
    """Add the hooks, and return whether `joint_loss` can stand for the model's joint network as it now is."""
    if not is_from_transformers(type(model).forward):  # A subclass's own might read the logits.
        return False
    if _begin not in model._forward_pre_hooks.values():
        model.register_forward_pre_hook(_begin, with_kwargs=True)
        model.register_forward_hook(_end, prepend=True, always_call=True)
        model.joint.register_forward_pre_hook(_set_inputs_aside, with_kwargs=True)
    return _is_plain(model.joint)


def _is_plain(joint: Any) -> bool:
    """False if an adapter, a quantiser, sharding, offloading or a user's hook has a part in the network."""
    if not is_from_transformers(type(joint)) or type(joint.head) is not nn.Linear:
        return False
    if type(joint.activation) not in _ACTIVATIONS or type(joint.head.weight) not in (nn.Parameter, Tensor):
        return False
    for module in (joint, joint.activation, joint.head):
        hooks = [*module._forward_pre_hooks.values(), *module._forward_hooks.values()]
        hooks += [*module._backward_pre_hooks.values(), *module._backward_hooks.values()]
        if "forward" in module.__dict__ or any(hook is not _set_inputs_aside for hook in hooks):
            return False
    return True


@torch.compiler.disable
def _begin(model: Any, args: Any, kwargs: dict[str, Any]) -> None:
    has_our_loss = getattr(model.loss_function, "__module__", None) == f"{__package__}.losses"
    defers = kwargs.get("labels") is not None and has_our_loss and _is_plain(model.joint)
    _call.joint, _call.inputs = model.joint if defers else None, None


@torch.compiler.disable
def _set_inputs_aside(joint: nn.Module, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]] | None:
    if _call.joint is not joint or args:
        return None
    encoded, predicted = kwargs["encoder_hidden_states"], kwargs["decoder_hidden_states"]
    _call.inputs = encoded.squeeze(2), predicted.squeeze(1)
    return args, {**kwargs, "decoder_hidden_states": predicted[:, :, :0]}


@torch.compiler.disable
def deferred_losses(logits: Tensor, *batch: Any, **options: Any) -> Tensor | None:
    """Return each row's loss, or None if the joint network has computed `logits`."""
    if _call.inputs is None or logits.numel():
        return None
    head, activation = _call.joint.head, _ACTIVATIONS[type(_call.joint.activation)]
    tensors = (*_call.inputs, head.weight, head.bias)
    return transducer.joint_loss(*tensors, *batch, activation=activation, reduction="none", **options)


@torch.compiler.disable
def _end(model: nn.Module, args: Any, output: Any) -> Any:
    """Take the empty logits out. In a tuple, None keeps their place."""
    was_deferred = _call.inputs is not None
    _call.joint = _call.inputs = None
    if not was_deferred or output is None:
        return None
    if isinstance(output, tuple):
        return tuple(None if isinstance(x, Tensor) and x.dim() == 4 and x.numel() == 0 else x for x in output)
    return dataclasses.replace(output, logits=None)
