"""Cases that take every route through the transducer kernels."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from ..native._selftest.entries import Case, Entry, dtype_name, misaligned
from . import _reference
from ._arguments import loss_dtype
from ._joint_loss import joint_loss
from ._kernels import kernels
from ._loss import rnnt_loss, tdt_loss

_DTYPES = (torch.float32, torch.float64, torch.float16, torch.bfloat16)
_MIXED = ("random", "learnt", "masked", "impossible", "empty")
_LAYOUTS: dict[str, Callable[[Tensor], Tensor]] = {
    "NTUV": lambda logits: logits,
    "VUTN": lambda logits: logits.permute(3, 2, 1, 0).contiguous().permute(3, 2, 1, 0),
    "misaligned": misaligned,
}


@dataclass(frozen=True)
class _Problem:
    """A ragged batch whose blank is the last class. `kinds` gives the rows in turn, from those of `_MIXED`."""

    rows: int
    frames: int
    labels: int
    classes: int
    dtype: torch.dtype = torch.float32
    kinds: tuple[str, ...] = ("random",)
    durations: tuple[int, ...] = ()
    layout: str = "NTUV"
    normalise: bool = True
    clamp: float = -1
    on_host: tuple[str, ...] = ()

    def __str__(self) -> str:
        words = [f"N={self.rows} T={self.frames} U={self.labels} V={self.classes}", dtype_name(self.dtype), self.layout]
        words.append("+".join(self.kinds) + " rows")
        if self.durations:
            words.append(f"durations {list(self.durations)}")
        if not self.normalise:
            words.append("log-probabilities")
        if self.clamp > 0:
            words.append("clamped")
        return ", ".join(words + [f"{name} on the host" for name in self.on_host])

    @property
    def sigma(self) -> float:
        return 0.05 if self.durations else 0.0

    @property
    def is_large(self) -> bool:
        return self.rows * self.frames * (self.labels + 1) * (self.classes + 256) > 150_000

    def transcripts(self, generator: torch.Generator) -> dict[str, Tensor]:
        share = torch.linspace(1, 0.7, self.rows)
        logit_lengths, target_lengths = (self.frames * share).ceil().long(), (self.labels * share).long()
        for row, kind in zip(range(self.rows), itertools.cycle(self.kinds)):
            if kind == "empty":
                target_lengths[row] = 0
        targets = torch.randint(self.classes - 1, (self.rows, self.labels), generator=generator)
        targets[torch.arange(self.labels) >= target_lengths[:, None]] = -100
        return {"targets": targets, "logit_lengths": logit_lengths, "target_lengths": target_lengths}

    def upstream(self, generator: torch.Generator) -> Tensor:
        return (1 + torch.rand(self.rows, generator=generator)).to(loss_dtype(torch.empty(0, dtype=self.dtype)))

    def inputs(self, generator: torch.Generator) -> dict[str, Tensor]:
        transcripts = self.transcripts(generator)
        shape = (self.rows, self.frames, self.labels + 1, self.classes + len(self.durations))
        logits = torch.randn(shape, generator=generator, dtype=torch.float64)
        for row, kind, target, frames, labels in zip(logits, itertools.cycle(self.kinds), *transcripts.values()):
            if kind == "learnt":  # Label u is due at frame u * T / U.
                t, u = torch.arange(frames)[:, None], torch.arange(labels + 1)
                due = torch.cat([target[:labels], torch.zeros(1).long()])
                row[t, u, due.where(u * frames < (t + 1) * labels, self.classes - 1)] += 14 + math.log(self.classes)
            elif kind == "masked":  # Every path crosses it, which float32 cannot carry.
                row[:, :, target[0]] = -3e4 if self.dtype == torch.float16 else -1e7
            elif kind == "impossible":
                row[:, :, target[0]] = -math.inf
            row[frames:] = row[:, labels + 1 :] = math.nan
        logits = logits if self.normalise else logits.log_softmax(3)
        return {
            "logits": _LAYOUTS[self.layout](logits.to(self.dtype)),
            "upstream": self.upstream(generator),
            **transcripts,
        }

    def ours(self, logits: Tensor, upstream: Tensor, **transcripts: Any) -> list[Tensor]:
        logits = logits.detach().requires_grad_()
        if self.durations:
            tokens, steps = logits.split([self.classes, len(self.durations)], 3)
            loss = functools.partial(tdt_loss, tokens, steps, durations=self.durations, sigma=self.sigma)
        else:
            loss = functools.partial(rnnt_loss, logits, clamp=self.clamp, fused_log_softmax=self.normalise)
        losses = loss(**transcripts, blank=-1, reduction="none")
        # Row by row, a well-learnt row's small values are not judged by another row's large ones.
        return [*losses, *torch.autograd.grad(losses, logits, upstream)[0]]

    def exact(self, logits: Tensor, upstream: Tensor, **transcripts: Any) -> list[Tensor]:
        logits = logits.detach().double().requires_grad_()
        options: dict[str, Any] = {"durations": self.durations, "sigma": self.sigma, "normalise": self.normalise}
        losses = _reference.losses(logits, **transcripts, blank=-1, **options)
        (gradient,) = torch.autograd.grad(losses.sum(), logits)
        gradient = gradient.clamp(-self.clamp, self.clamp) if self.clamp > 0 else gradient
        return [*losses.detach(), *(gradient * upstream[:, None, None, None])]

    def case(self) -> Case:
        # float64 has fewer digits left in a row that crosses a mask, and in the reference's well-learnt rows.
        wide_tolerance = 1e-10 if self.kinds == ("random",) else 1e-7
        tolerance = wide_tolerance if self.dtype == torch.float64 else 1e-5
        options: dict[str, Any] = {"on_host": self.on_host, "capturable": not self.on_host, "large": self.is_large}
        return Case(str(self), self.inputs, self.ours, self.exact, tolerance, tolerance, **options)


def _shared_problems() -> Iterator[_Problem]:
    for dtype in _DTYPES:
        yield _Problem(5, 6, 3, 11, dtype, _MIXED)
        yield _Problem(2, 3, 1, 301, dtype, layout="misaligned")
    yield _Problem(2, 5, 2, 40, layout="VUTN")
    yield _Problem(2, 1, 0, 2)
    yield _Problem(1, 5, 40, 5)
    yield _Problem(3, 5, 2, 7, on_host=("logit_lengths", "target_lengths"))
    yield _Problem(3, 5, 2, 7, on_host=("targets",))
    yield _Problem(2, 300, 280, 5, kinds=_MIXED[:2])  # An anti-diagonal is longer than a block of threads.
    yield _Problem(3, 20, 8, 5003, kinds=_MIXED[:3])
    yield _Problem(2, 20, 8, 1024, torch.bfloat16, _MIXED[:2])


def _rnnt_cases() -> Iterator[Case]:
    small = _Problem(5, 6, 3, 11, kinds=_MIXED)
    for problem in [*_shared_problems(), replace(small, normalise=False), replace(small, clamp=0.1)]:
        yield problem.case()


def _tdt_cases() -> Iterator[Case]:
    for problem in _shared_problems():
        yield replace(problem, durations=(0, 1, 2, 3, 4)).case()
    for durations in [(1,), (2, 0), (1, 2, 100)]:
        yield _Problem(4, 7, 3, 6, durations=durations).case()


def _joint_case(problem: _Problem, activation: str) -> Case:
    width, options = 16, {"blank": -1, "sigma": problem.sigma}
    outputs = problem.classes + len(problem.durations)
    shapes = {
        "encoded": (problem.rows, problem.frames, width),
        "predicted": (problem.rows, problem.labels + 1, width),
        "weight": (outputs, width),
        "bias": (outputs,),
    }

    def inputs(generator: torch.Generator) -> dict[str, Tensor]:
        tensors = {name: torch.randn(shape, generator=generator).to(problem.dtype) for name, shape in shapes.items()}
        return {**tensors, "upstream": problem.upstream(generator), **problem.transcripts(generator)}

    def with_gradients(loss: Callable[..., Tensor], dtype: torch.dtype, upstream: Tensor, **rest: Any) -> list[Tensor]:
        leaves = [rest.pop(name).detach().to(dtype).requires_grad_() for name in shapes]
        losses = loss(*leaves, **rest, **options)
        return [losses.detach(), *torch.autograd.grad(losses, leaves, upstream.to(losses.dtype))]

    def unfused(encoded: Tensor, predicted: Tensor, weight: Tensor, bias: Tensor, **rest: Any) -> Tensor:
        hidden = getattr(torch, activation)(encoded[:, :, None] + predicted[:, None])
        return _reference.losses(hidden @ weight.T + bias, **rest, durations=problem.durations)

    fused = functools.partial(joint_loss, activation=activation, durations=problem.durations or None, reduction="none")
    ours = functools.partial(with_gradients, fused, problem.dtype)
    exact = functools.partial(with_gradients, unfused, torch.float64)
    # 16-bit products round the logits, which reach 16.
    tolerance = {torch.float64: 1e-10, torch.float32: 1e-5}.get(problem.dtype, 8 * torch.finfo(problem.dtype).eps)
    name = f"{problem}, {activation}"
    return Case(name, inputs, ours, exact, tolerance, tolerance, capturable=False, large=problem.is_large)


def _joint_cases() -> Iterator[Case]:
    for dtype in _DTYPES:
        yield _joint_case(_Problem(2, 8, 3, 40, dtype, durations=(0, 1, 2)), "relu")
    yield _joint_case(_Problem(3, 8, 3, 5, kinds=("random", "empty")), "tanh")
    yield _joint_case(_Problem(4, 60, 40, 300), "tanh")


ENTRIES = [
    Entry("rnnt_loss", kernels, _rnnt_cases),
    Entry("tdt_loss", kernels, _tdt_cases),
    Entry("joint_loss", kernels, _joint_cases),
]
