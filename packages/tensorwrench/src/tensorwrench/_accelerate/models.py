"""Find what a model has that our kernels can serve."""

from typing import Any

from torch import nn

from .. import lightconv
from . import joint, losses

# transformers' loss types, and the function that each has unless the user gave it another.
_REPLACEMENTS: dict[str, tuple[str, Any]] = {
    "ForCTC": ("ForCTCLoss", losses.ctc_loss),
    "ParakeetForRNNT": ("ParakeetForRNNTLoss", losses.rnnt_loss),
    "ParakeetForTDT": ("ParakeetForTDTLoss", losses.tdt_loss),
}


def accelerate(model: nn.Module) -> list[str]:
    """Put our kernels behind a model's depthwise convolutions and, for a model of transformers, behind its loss.

    `model(..., labels=...)` then uses `ctc_loss` in a CTC model, and `joint_loss` in Parakeet's RNN-T and TDT models,
    with the model's own reduction. **A transducer's output then has no `logits`**, since they are never computed. A
    call without labels gives them as before.

    Only this model changes. It keeps its classes, parameters and state dict, and a loss function that you gave it.

    Returns:
        What this call changed: the layers' names, as `lightconv.accelerate` gives them, and then each loss as
        `"ctc_loss"` or `"joint_loss"`, after the path of its model if that is inside another. A joint network that
        `joint_loss` cannot stand for keeps its logits, and gets `"rnnt_loss"` or `"tdt_loss"`.

    >>> accelerate(nn.Sequential(nn.Conv1d(4, 8, 1), nn.Conv1d(8, 8, 31, groups=8)))
    ['1']
    """
    changed = lightconv.accelerate(model)
    for path, module in model.named_modules():
        loss = _replacement_loss(module)
        if loss is None:
            continue
        module.loss_function = loss
        is_fused = loss is not losses.ctc_loss and joint.defer(module)
        changed.append(f"{path}.{'joint_loss' if is_fused else loss.__name__}".removeprefix("."))
    return changed


def _replacement_loss(module: nn.Module) -> Any:
    # A wrapper that forwards attributes to a model, as PEFT's does, has no such property of its own.
    if not isinstance(getattr(type(module), "loss_function", None), property):
        return None
    loss_type = getattr(module, "loss_type", None)
    if loss_type not in _REPLACEMENTS:
        return None
    name, replacement = _REPLACEMENTS[loss_type]
    current = module.loss_function
    return replacement if getattr(current, "__name__", None) == name and joint.is_from_transformers(current) else None
