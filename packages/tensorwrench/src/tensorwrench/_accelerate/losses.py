"""Our losses, with the arguments and the reductions of a transformers model's `loss_function`."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from .. import ctc, transducer
from ..core._checks import check_choice
from . import joint


def ctc_loss(
    logits: Tensor,
    labels: Tensor,
    logit_lengths: Tensor,
    blank_token_id: int,
    reduction: str = "mean",
    zero_infinity: bool = False,
    ignore_index: int = -100,
    **_: Any,
) -> Tensor:
    """Both `ignore_index` and the blank are padding, wherever they stand."""
    is_padding = (labels == ignore_index) | (labels == blank_token_id)
    targets = labels.gather(1, is_padding.byte().argsort(dim=1, stable=True))
    batch = (logits.transpose(0, 1), targets, logit_lengths, (~is_padding).sum(1))
    return ctc.ctc_loss(*batch, blank_token_id, reduction, zero_infinity, from_logits=True)


def rnnt_loss(
    logits: Tensor,
    labels: Tensor,
    logit_lengths: Tensor,
    label_lengths: Tensor,
    blank_token_id: int,
    reduction: str = "mean_volume",
    **_: Any,
) -> Tensor:
    batch = (labels, logit_lengths, label_lengths, blank_token_id)
    losses = joint.deferred_losses(logits, *batch)
    if losses is None:
        losses = transducer.rnnt_loss(logits, *batch, reduction="none")
    return _reduce(losses, label_lengths, reduction)


def tdt_loss(
    token_logits: Tensor,
    duration_logits: Tensor,
    labels: Tensor,
    logit_lengths: Tensor,
    label_lengths: Tensor,
    blank_token_id: int,
    durations: Sequence[int],
    sigma: float = 0.0,
    reduction: str = "mean",
    **_: Any,
) -> Tensor:
    batch = (labels, logit_lengths, label_lengths, blank_token_id)
    losses = joint.deferred_losses(token_logits, *batch, durations=durations, sigma=sigma)
    if losses is None:
        losses = transducer.tdt_loss(token_logits, duration_logits, *batch, durations, sigma, "none")
    return _reduce(losses, label_lengths, reduction)


def _reduce(losses: Tensor, label_lengths: Tensor, reduction: str) -> Tensor:
    """A count of no labels is taken as 1, where transformers would divide by zero."""
    check_choice("reduction", reduction, ("mean_volume", "mean_batch", "mean", "sum", "none"))
    label_lengths = label_lengths.to(losses.device)
    if reduction == "mean_volume":
        return losses.sum() / label_lengths.sum().clamp(min=1)
    if reduction == "mean":
        return (losses / label_lengths.clamp(min=1)).mean()
    if reduction == "mean_batch":
        return losses.mean()
    return losses.sum() if reduction == "sum" else losses
