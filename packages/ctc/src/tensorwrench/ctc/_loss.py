"""The CTC loss, as a function and as a module."""

import torch
from torch import Tensor

from ..native._dispatch import define_for_torchscript
from ..native._torch_private import is_tracing
from ._arguments import Lengths, as_batch, as_reduction
from ._kernels import kernels
from ._operators import loss_forward


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Lengths,
    target_lengths: Lengths,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
    *,
    from_logits: bool = False,
) -> Tensor:
    """Return the connectionist temporal classification loss. It takes every call that torch's `ctc_loss` takes.

    Args:
        log_probs: scores of shape (T, N, C), or (T, C) for one row, with any strides.
        targets: labels in [0, C), padded to (N, S) or concatenated. Padding is ignored.
        input_lengths: each row's number of frames. Later frames are ignored.
        target_lengths: each row's number of labels.
        blank: the class of the blank.
        reduction: `"none"`, `"sum"`, or `"mean"`, which first divides each loss by its target length.
        zero_infinity: give a row with no valid alignment the loss 0 instead of +inf. Its gradient is zero either way.
        from_logits: apply a log-softmax over the classes first, which is faster and more accurate than doing it apart.

    Returns:
        A float64 tensor for float64 input, and float32 otherwise.

    >>> logits = torch.zeros(2, 1, 3)
    >>> ctc_loss(logits, torch.tensor([[1]]), [2], [1], from_logits=True)  # Three of nine paths: log 3.
    tensor(1.0986)
    """
    if isinstance(log_probs, torch.fx.Proxy):
        arguments = (log_probs, targets, input_lengths, target_lengths, blank, reduction, zero_infinity)
        return torch.overrides.handle_torch_function(ctc_loss, (log_probs,), *arguments, from_logits=from_logits)
    if is_tracing():
        lengths = [x if isinstance(x, Tensor) else torch.tensor(x) for x in (input_lengths, target_lengths)]
        return _scripted_loss(log_probs, targets, *lengths, blank, reduction, zero_infinity, from_logits)
    return _loss(log_probs, targets, input_lengths, target_lengths, blank, reduction, zero_infinity, from_logits)


def _loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Lengths,
    target_lengths: Lengths,
    blank: int,
    reduction: str,
    zero_infinity: bool,
    from_logits: bool,
) -> Tensor:
    code = as_reduction(reduction)
    batch = as_batch(log_probs, targets, input_lengths, target_lengths, blank)
    save = batch[0].requires_grad and torch.is_grad_enabled()
    loss = loss_forward(*batch, code, bool(zero_infinity), bool(from_logits), save)
    return loss if code or log_probs.dim() == 3 else loss.squeeze(0)


_scripted_loss = define_for_torchscript(
    kernels,
    "ctc_loss(Tensor log_probs, Tensor targets, Tensor input_lengths, Tensor target_lengths, int blank, "
    "str reduction, bool zero_infinity, bool from_logits) -> Tensor",
    _loss,
)


class CTCLoss(torch.nn.CTCLoss):
    """`ctc_loss` as a module. It is a `torch.nn.CTCLoss`, and can be scripted.

    >>> criterion = CTCLoss(reduction="sum", from_logits=True)
    >>> criterion(torch.zeros(2, 1, 3), torch.tensor([[1]]), [2], [1])
    tensor(1.0986)
    """

    __constants__ = ["blank", "reduction", "zero_infinity", "from_logits"]  # noqa: RUF012

    def __init__(
        self, blank: int = 0, reduction: str = "mean", zero_infinity: bool = False, *, from_logits: bool = False
    ) -> None:
        super().__init__(blank, reduction, zero_infinity)
        self.from_logits = from_logits

    def forward(self, log_probs: Tensor, targets: Tensor, input_lengths: Tensor, target_lengths: Tensor) -> Tensor:
        """Return the loss. Outside TorchScript, the lengths may take any form that `ctc_loss` takes."""
        arguments = (log_probs, targets, input_lengths, target_lengths, self.blank, self.reduction, self.zero_infinity)
        if torch.jit.is_scripting():
            return _scripted_loss(*arguments, self.from_logits)
        else:  # TorchScript skips this branch only if it is spelled out.
            return ctc_loss(*arguments, from_logits=self.from_logits)

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in self.__constants__)
