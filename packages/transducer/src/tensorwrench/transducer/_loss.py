"""The RNN-T and TDT losses of stored logits."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..native._dispatch import define_for_torchscript
from ..native._torch_private import is_tracing
from ._arguments import (
    Integers,
    as_blank,
    as_durations,
    as_indices,
    as_number,
    as_sigma,
    check_fits,
    check_floats,
    check_reduction,
    reduced,
)
from ._kernels import kernels
from ._operators import TRANSCRIPTS, loss_forward


def rnnt_loss(
    logits: Tensor,
    targets: Tensor,
    logit_lengths: Integers,
    target_lengths: Integers,
    blank: int = -1,
    clamp: float = -1,
    reduction: str = "mean",
    fused_log_softmax: bool = True,
) -> Tensor:
    """Return the RNN transducer loss (Graves, 2012). It takes every call that torchaudio's `rnnt_loss` takes.

    Args:
        logits: the joint network's output, of shape (N, T, U + 1, V), with any strides.
        targets: labels of shape (N, U), none of them the blank. Padding is ignored.
        logit_lengths: each row's number of frames. Later frames are ignored.
        target_lengths: each row's number of labels.
        blank: the class of the blank. A negative one counts from the end, so the default is the last.
        clamp: if positive, limits each element of a row's own gradient, before the reduction scales it.
        reduction: `"none"`, `"sum"`, or `"mean"`, which is over rows and does not divide by target lengths.
        fused_log_softmax: pass False if `logits` are log-probabilities already.

    Returns:
        A float64 tensor for float64 input, and float32 otherwise. A row with no path has the loss +inf and a zero
        gradient.

    >>> logits = torch.zeros(1, 2, 2, 3)
    >>> rnnt_loss(logits, torch.tensor([[1]]), [2], [1])  # Two paths of three steps: log(27 / 2).
    tensor(2.6027)
    """
    options = (blank, as_number("clamp", clamp), reduction, bool(fused_log_softmax))
    if is_tracing():
        lengths = [x if isinstance(x, Tensor) else torch.tensor(x) for x in (logit_lengths, target_lengths)]
        return _scripted_loss(logits, targets, *lengths, *options)
    return _rnnt_loss(logits, targets, logit_lengths, target_lengths, *options)


def _rnnt_loss(
    logits: Tensor,
    targets: Tensor,
    logit_lengths: Integers,
    target_lengths: Integers,
    blank: int,
    clamp: float,
    reduction: str,
    fused_log_softmax: bool,
) -> Tensor:
    check_reduction(reduction)
    check_floats("logits", logits, ("N", "T", "U + 1", "V"))
    indices = as_indices(logits, targets, logit_lengths, target_lengths)
    blank = as_blank(blank, logits.shape[3])
    return reduced(loss_forward(logits, None, *indices, blank, [], 0.0, clamp, fused_log_softmax), reduction)


_scripted_loss = define_for_torchscript(
    kernels,
    f"rnnt_loss(Tensor logits, {TRANSCRIPTS}, int blank, float clamp, str reduction, bool fused_log_softmax) -> Tensor",
    _rnnt_loss,
)


class RNNTLoss(torch.nn.Module):
    """`rnnt_loss` as a module, which takes that function's last four arguments. It can be scripted.

    >>> criterion = RNNTLoss(blank=0, reduction="sum")
    >>> criterion(torch.zeros(1, 2, 2, 3), torch.tensor([[1]]), [2], [1])
    tensor(2.6027)
    """

    def __init__(
        self, blank: int = -1, clamp: float = -1.0, reduction: str = "mean", fused_log_softmax: bool = True
    ) -> None:
        super().__init__()
        check_reduction(reduction)
        self.blank = blank
        self.clamp = as_number("clamp", clamp)
        self.reduction = reduction
        self.fused_log_softmax = fused_log_softmax

    def forward(self, logits: Tensor, targets: Tensor, logit_lengths: Tensor, target_lengths: Tensor) -> Tensor:
        """Return the loss. Outside TorchScript, the lengths may take any form that `rnnt_loss` takes."""
        options = (self.blank, self.clamp, self.reduction, self.fused_log_softmax)
        if torch.jit.is_scripting():
            return _scripted_loss(logits, targets, logit_lengths, target_lengths, *options)
        else:  # TorchScript skips this branch only if it is spelled out.
            return rnnt_loss(logits, targets, logit_lengths, target_lengths, *options)

    def extra_repr(self) -> str:
        names = ("blank", "clamp", "reduction", "fused_log_softmax")
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in names)


def tdt_loss(
    token_logits: Tensor,
    duration_logits: Tensor,
    targets: Tensor,
    logit_lengths: Integers,
    target_lengths: Integers,
    blank: int,
    durations: Sequence[int],
    sigma: float = 0.0,
    reduction: str = "mean",
) -> Tensor:
    """Return the loss of a token-and-duration transducer (Xu and others, 2023).

    Each step emits a token and moves on by a duration, which for the blank must be positive. A path ends with a blank
    that lands exactly on the row's number of frames.

    Args:
        token_logits: of shape (N, T, U + 1, V), with any strides.
        duration_logits: of shape (N, T, U + 1, len(durations)). They have a softmax of their own.
        targets: labels of shape (N, U), none of them the blank. Padding is ignored.
        logit_lengths: each row's number of frames. Later frames are ignored.
        target_lengths: each row's number of labels.
        blank: the class of the blank. A negative one counts from the end.
        durations: the number of frames that each of `duration_logits` stands for.
        sigma: is taken off each token's log-probability, which favours paths with long durations.
        reduction: `"none"`, `"sum"`, or `"mean"`, which is over rows and does not divide by target lengths.

    Returns:
        A float64 tensor for float64 `token_logits`, and float32 otherwise. A row with no path has the loss +inf and a
        zero gradient.

    >>> tokens, steps = torch.zeros(1, 2, 1, 3), torch.zeros(1, 2, 1, 2)
    >>> no_labels = torch.zeros(1, 0, dtype=torch.int64)
    >>> tdt_loss(tokens, steps, no_labels, [2], [0], blank=2, durations=[1, 2])  # One blank or two: 1/6 + 1/36.
    tensor(1.6376)
    """
    check_reduction(reduction)
    check_floats("token_logits", token_logits, ("N", "T", "U + 1", "V"))
    check_floats("duration_logits", duration_logits, ("N", "T", "U + 1", "durations"))
    durations = as_durations(durations)
    shape = (*token_logits.shape[:3], len(durations))
    check_fits("duration_logits", duration_logits, shape, "to match token_logits and durations", token_logits.device)
    indices = as_indices(token_logits, targets, logit_lengths, target_lengths)
    blank = as_blank(blank, token_logits.shape[3])
    losses = loss_forward(token_logits, duration_logits, *indices, blank, durations, as_sigma(sigma), -1.0, True)
    return reduced(losses, reduction)
