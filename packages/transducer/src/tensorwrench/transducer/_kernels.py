"""The compiled module, and the small call that it must get right before it serves a GPU."""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from ..native._kernels import Kernels, Target


def _known_answer(target: Target) -> Iterator[tuple[Tensor, Any]]:
    """In one frame with three equal classes, the only path is the label 1 and then the blank."""
    logits = torch.zeros(1, 1, 2, 3, dtype=torch.float32, device=target.device)
    one = torch.ones(1, dtype=torch.int64, device=target.device)
    shared = {"logit_lengths": one, "target_lengths": one, "normalise": True}
    summaries = target.run("summarise", logits=logits, targets=one[None], blank=0, **shared)
    losses, factors = target.run("solve", summaries=summaries, duration_logits=None, durations=(), sigma=0.0, **shared)
    yield losses, [math.log(9)]
    options = {"upstream": torch.full_like(losses, 3), "blank": 0, "clamp": -1.0, "in_place": False}
    yield target.run("expand", logits=logits, factors=factors, **options), [[1, -2, 1], [-2, 1, 1]]


kernels = Kernels(__package__, _known_answer)


def backend(device: torch.device | str | int = "cpu") -> str:
    """Return what runs on `device`: `"cuda"`, `"avx512"`, `"avx2"`, `"neon"`, `"portable"`, or else `"pytorch"`.

    >>> backend("cpu") in ("avx512", "avx2", "neon", "portable", "pytorch")
    True
    """
    return kernels.choose(device)[0]
