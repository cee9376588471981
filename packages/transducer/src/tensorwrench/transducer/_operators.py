"""The losses and their gradients as operators. Their schemas are released: exported programs name them."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor

from ..native._dispatch import Operator
from . import _stages
from ._arguments import loss_dtype
from ._fields import FACTOR_FIELDS
from ._kernels import kernels
from ._transcripts import Transcripts

TRANSCRIPTS = "Tensor targets, Tensor logit_lengths, Tensor target_lengths"


def staged_operator(schema: str, body: Callable[..., Any], shapes: Callable[..., Any], **options: Any) -> Operator:
    """Return an operator with no kernel of its own. `body` calls the stages, and each of those finds its kernel."""
    return Operator(kernels, schema, fallback=body, shapes=shapes, kernel_takes=lambda *_: False, **options)


def refuse_second_derivative(*_: Any) -> NoReturn:
    raise NotImplementedError("the transducer losses have no second derivative")


def _forward(
    logits: Tensor,
    duration_logits: Tensor | None,
    targets: Tensor,
    logit_lengths: Tensor,
    target_lengths: Tensor,
    blank: int,
    durations: Sequence[int],
    sigma: float,
    clamp: float,
    normalise: bool,
) -> tuple[Tensor, Tensor]:
    _, frames, columns, classes = logits.shape
    blank %= classes
    transcripts = Transcripts(targets, logit_lengths, target_lengths)
    if logits.is_cpu or kernels.target(logits.device).module is None:  # Only a GPU's kernels never wait for it.
        transcripts = transcripts.to(torch.device("cpu"))
    transcripts.check(frames, columns, classes, blank)
    transcripts = transcripts.to(logits.device)
    summaries = _stages.summarise(logits, transcripts, blank, normalise)
    if duration_logits is not None:
        duration_logits = duration_logits.to(summaries.dtype)
    return _stages.solve(summaries, duration_logits, transcripts, durations, sigma, normalise)


def _forward_shapes(logits: Tensor, duration_logits: Tensor | None, *_: Any) -> tuple[Tensor, Tensor]:
    fields = FACTOR_FIELDS + (0 if duration_logits is None else duration_logits.shape[3])
    losses = logits.new_empty(logits.shape[0], dtype=loss_dtype(logits))
    return losses, losses.new_empty(*logits.shape[:3], fields)


loss_forward = staged_operator(
    f"loss_forward(Tensor logits, Tensor? duration_logits, {TRANSCRIPTS}, int blank, int[] durations, float sigma, "
    "float clamp, bool normalise) -> (Tensor, Tensor)",
    _forward,
    _forward_shapes,
    returns_saved_state=True,
)
loss_backward = staged_operator(
    "loss_backward(Tensor logits, Tensor factors, Tensor upstream, int blank, float clamp) -> Tensor",
    lambda logits, factors, upstream, blank, clamp: _stages.expand(
        logits, factors, upstream, blank % logits.shape[3], clamp
    ),
    lambda logits, *_: torch.empty_like(logits),
)
loss_backward.derivative(3, lambda *_: ())(refuse_second_derivative)


def _save(ctx: Any, results: tuple[Tensor, Tensor], logits: Tensor, *rest: Any) -> tuple[Tensor | None, ...]:
    duration_logits, *_transcripts, ctx.blank, _durations, _sigma, ctx.clamp, _normalise = rest
    _losses, factors = results
    return logits, duration_logits, factors


@loss_forward.derivative(2, _save)
def _differentiate(ctx: Any, saved_tensors: tuple[Any, ...], upstream: Tensor) -> tuple[Tensor | None, Tensor | None]:
    logits, duration_logits, factors = saved_tensors
    gradient = duration_gradient = None
    if ctx.needs_input_grad[0]:
        gradient = loss_backward(logits, factors, upstream, ctx.blank, ctx.clamp)
    if ctx.needs_input_grad[1]:
        duration_gradient = duration_backward(duration_logits, factors, upstream)
    return gradient, duration_gradient


def _duration_gradient(duration_logits: Tensor, factors: Tensor, upstream: Tensor) -> Tensor:
    weight = upstream[:, None, None, None]
    return torch.empty_like(duration_logits).copy_((factors[..., FACTOR_FIELDS:] * weight).where(weight != 0, 0))


# As an operator, it refuses a second derivative. Autograd would take the factors for constants.
duration_backward = staged_operator(
    "duration_backward(Tensor duration_logits, Tensor factors, Tensor upstream) -> Tensor",
    _duration_gradient,
    lambda duration_logits, *_: torch.empty_like(duration_logits),
)
duration_backward.derivative(3, lambda *_: ())(refuse_second_derivative)
