"""Cases that take every route through the CTC kernels."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from ..native._selftest.entries import Case, Entry, Timing, dtype_name, misaligned
from . import _reference
from ._alignment import forced_align
from ._arguments import REDUCTIONS, Batch, loss_dtype
from ._kernels import kernels
from ._loss import ctc_loss

_DTYPES = (torch.float32, torch.float64, torch.float16, torch.bfloat16)
_LENGTHS = ("input_lengths", "target_lengths")
_LAYOUTS: dict[str, Callable[[Tensor], Tensor]] = {
    "TNC": lambda scores: scores,
    "NTC": lambda scores: scores.transpose(0, 1).contiguous().transpose(0, 1),
    "NCT": lambda scores: scores.permute(1, 2, 0).contiguous().permute(2, 0, 1),
    "misaligned": misaligned,
}


@dataclass(frozen=True)
class _Problem:
    """A ragged batch. `kinds` gives the rows in turn: "random", "learnt", "masked", "impossible" or "empty"."""

    frames: int
    rows: int
    classes: int
    labels: int
    dtype: torch.dtype = torch.float32
    from_logits: bool = True
    kinds: tuple[str, ...] = ("random",)
    layout: str = "TNC"
    concatenated: bool = False
    reduction: str = "none"
    gradient: bool = True
    on_host: tuple[str, ...] = ()

    def __str__(self) -> str:
        words = [f"T={self.frames} N={self.rows} C={self.classes} S={self.labels}", dtype_name(self.dtype), self.layout]
        words += ["logits" if self.from_logits else "log-probabilities", "+".join(self.kinds) + " rows"]
        words += ["concatenated"] * self.concatenated + [self.reduction] * (self.reduction != "none")
        words += ["no gradient"] * (not self.gradient) + [f"{name} on the host" for name in self.on_host]
        return ", ".join(words)

    @property
    def is_large(self) -> bool:
        return self.frames * self.rows * (self.labels + self.classes / 8) > 12_000

    def batch(self, generator: torch.Generator) -> dict[str, Tensor]:
        scores = torch.randn(self.frames, self.rows, self.classes, generator=generator, dtype=torch.float64)
        # Each label is 1 to C - 2 steps from the last, so only every 16th is a repeat.
        steps = torch.randint(1, max(self.classes - 1, 2), (self.rows, self.labels), generator=generator)
        steps[:, 5::16] = 0
        targets = 1 + steps.cumsum(1) % (self.classes - 1)
        share = torch.linspace(1, 0.7, self.rows)
        input_lengths, target_lengths = (self.frames * share).ceil().long(), (self.labels * share).long()
        for row, kind in zip(range(self.rows), itertools.cycle(self.kinds)):
            frames, target = int(input_lengths[row]), targets[row, : target_lengths[row]]
            if kind == "learnt":
                scores[torch.arange(frames), row, _spread(target, frames)] += 12 + math.log(self.classes)
            elif kind == "masked":  # Every path crosses it, which float32 cannot carry.
                scores[:, row, target[0]] = -3e4 if self.dtype == torch.float16 else -1e7
            elif kind == "impossible":
                input_lengths[row] = len(target) - 1
            elif kind == "empty":
                target_lengths[row] = 0
        scores = scores if self.from_logits else scores.log_softmax(2)
        scores[torch.arange(self.frames)[:, None] >= input_lengths] = math.nan
        used = torch.arange(self.labels) < target_lengths[:, None]
        indices = [targets.where(used, -100), input_lengths, target_lengths]
        if self.concatenated:
            indices = [tensor.int() for tensor in (targets[used], *indices[1:])]
        return dict(zip(Batch._fields, [_LAYOUTS[self.layout](scores.to(self.dtype)), *indices], strict=False))

    def loss_inputs(self, generator: torch.Generator) -> dict[str, Tensor]:
        batch = self.batch(generator)
        upstream = 1 + torch.rand((self.rows,) if self.reduction == "none" else (), generator=generator)
        return {**batch, "upstream": upstream.to(loss_dtype(batch["log_probs"]))}

    def loss(self, log_probs: Tensor, upstream: Tensor, **indices: Any) -> list[Tensor]:
        scores = log_probs.detach().requires_grad_(self.gradient)
        options: dict[str, Any] = {"reduction": self.reduction, "from_logits": self.from_logits}
        loss = ctc_loss(scores, **indices, zero_infinity=self.reduction != "none", **options)
        return self._by_row(loss, torch.autograd.grad(loss, scores, upstream)[0] if self.gradient else None)

    def exact_loss(self, log_probs: Tensor, upstream: Tensor, **indices: Tensor) -> list[Tensor]:
        batch, code = Batch(log_probs.double(), **indices, blank=0), REDUCTIONS[self.reduction]
        gradient = _reference.gradient(upstream.double(), batch, code, self.from_logits) if self.gradient else None
        return self._by_row(_reference.loss(batch, code, code != 0, self.from_logits), gradient)

    def _by_row(self, loss: Tensor, gradient: Tensor | None) -> list[Tensor]:
        """A well-learnt row's small values are then not judged by another row's large ones."""
        if self.kinds == ("random",):
            return [loss] if gradient is None else [loss, gradient]
        return [*loss.reshape(-1), *(() if gradient is None else gradient.unbind(1))]


def _spread(target: Tensor, frames: int) -> Tensor:
    """A path for `target`: its labels with a blank between equal ones, stretched over the frames."""
    pairs = torch.stack((torch.zeros_like(target), target), 1)
    path = pairs[torch.stack((target == target.roll(1), target > 0), 1)]
    return path[torch.arange(frames) * len(path) // frames]


def _loss_problems() -> Iterator[_Problem]:
    mixed = ("random", "learnt", "masked", "impossible", "empty")
    for dtype, from_logits in itertools.product(_DTYPES, (True, False)):
        yield _Problem(24, 5, 32, 7, dtype, from_logits, mixed)
        yield _Problem(9, 2, 1024, 3, dtype, from_logits, ("random", "learnt"))
        yield _Problem(9, 2, 301, 3, dtype, from_logits, layout="misaligned")
    for dtype, layout in itertools.product((torch.float32, torch.bfloat16), ("NTC", "NCT")):
        yield _Problem(17, 3, 40, 5, dtype, layout=layout)
    for frames, labels in [(1, 1), (2, 1), (3, 2), (45, 31), (45, 32), (90, 63), (90, 64), (190, 150)]:
        yield _Problem(frames, 2, 5, labels)
    for frames, labels in [(300, 255), (700, 600), (1150, 1023), (1150, 1030)]:
        yield _Problem(frames, 3, 29, labels, kinds=mixed[:3])
    yield _Problem(2400, 1, 29, 2100)
    yield _Problem(1150, 1, 29, 1030, torch.float64)
    yield _Problem(1150, 2, 29, 1030, from_logits=False, kinds=("learnt", "random"), gradient=False)
    yield _Problem(120, 3, 5000, 40, kinds=mixed[:3])
    yield _Problem(120, 3, 5003, 40, torch.float16, kinds=mixed[:2])
    yield _Problem(500, 32, 32, 150, kinds=("learnt",))
    yield _Problem(64, 256, 100, 20, reduction="mean", on_host=_LENGTHS)
    yield _Problem(4, 520, 3, 2, concatenated=True, reduction="sum", on_host=_LENGTHS)
    small = _Problem(24, 5, 11, 7, kinds=mixed)
    yield from (replace(small, dtype=dtype, gradient=False) for dtype in _DTYPES)
    yield from (replace(small, reduction=reduction, concatenated=True) for reduction in ("mean", "sum"))
    yield from (replace(small, on_host=names) for names in (_LENGTHS[:1], _LENGTHS[1:], ("targets", *_LENGTHS)))


def _loss_cases() -> Iterator[Case]:
    for problem in _loss_problems():
        # float64 has fewer digits left in a row that crosses a mask.
        tolerances = (1e-6, 1e-6) if "masked" in problem.kinds else (1e-10, 1e-9)
        yield Case(
            str(problem),
            problem.loss_inputs,
            problem.loss,
            problem.exact_loss,
            *(tolerances if problem.dtype == torch.float64 else (5e-5, 5e-3)),
            on_host=problem.on_host,
            capturable="targets" not in problem.on_host,
            large=problem.is_large,
        )


def _alignment_cases() -> Iterator[Case]:
    problems = [_Problem(24, 3, 11, 7, dtype, kinds=("random", "learnt", "empty")) for dtype in _DTYPES]
    problems += [_Problem(1, 2, 5, 1), _Problem(90, 2, 301, 64, layout="NCT", concatenated=True, on_host=_LENGTHS)]
    problems += [_Problem(300, 2, 29, 255), _Problem(1150, 2, 29, 1030), _Problem(4, 520, 3, 2, on_host=_LENGTHS)]
    problems += [_Problem(900, 1, 29, 770, dtype) for dtype in _DTYPES if dtype != torch.float32]
    problems += [_Problem(4500, 3, 9, 600, kinds=("random", "learnt", "empty"))]  # Two segments, of several tiles.
    for problem in problems:
        yield Case(
            str(problem),
            problem.batch,
            forced_align,
            lambda **batch: _reference.align(Batch(**batch, blank=0)),
            0,
            0,
            on_host=problem.on_host,
            large=problem.is_large,
        )


def _loss_timings(device: torch.device) -> Iterator[Timing]:
    shapes = [(500, 32, 32, 150), (64, 256, 100, 20), (400, 32, 5000, 80), (2000, 8, 32, 600)]
    for frames, rows, classes, labels in shapes[: 2 if device.type == "cpu" else None]:
        logits = torch.randn(frames, rows, classes, device=device, requires_grad=True)
        targets = torch.randint(1, classes, (rows, labels), device=device)
        step = functools.partial(_step, logits, targets, torch.full((rows,), frames), torch.full((rows,), labels))
        yield Timing(
            f"T={frames} N={rows} C={classes} S={labels}, forward and backward from logits",
            functools.partial(step, functools.partial(ctc_loss, from_logits=True)),
            functools.partial(step, lambda x, *rest: torch.nn.functional.ctc_loss(x.log_softmax(2), *rest)),
        )


def _step(logits: Tensor, targets: Tensor, frames: Tensor, labels: Tensor, loss: Callable[..., Tensor]) -> None:
    torch.autograd.grad(loss(logits, targets, frames, labels), logits)


ENTRIES = [Entry("ctc_loss", kernels, _loss_cases, _loss_timings), Entry("forced_align", kernels, _alignment_cases)]
