"""The compiled module, and the small call that it must get right before it serves a GPU."""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from ..native._kernels import Kernels, Target


def _known_answer(target: Target) -> Iterator[tuple[Tensor, Any]]:
    """Of the nine equal paths through two frames of three classes, three spell the label 1."""
    logits = torch.zeros(2, 1, 3, dtype=torch.float32, device=target.device)
    one, two = torch.tensor([[1], [2]], device=target.device)
    batch = {"log_probs": logits, "targets": one, "input_lengths": two, "target_lengths": one, "blank": 0}
    loss, saved, pairs = target.run(
        "loss_forward", **batch, reduction=0, zero_infinity=False, from_logits=True, save=True
    )
    yield loss, [math.log(3)]
    options = {"upstream": torch.ones_like(loss), "saved": saved, "from_logits": True, "pairs": pairs}
    yield target.run("expand_gradient", log_probs=logits, **options), [0, -1 / 3, 1 / 3]


kernels = Kernels(__package__, _known_answer)


def backend(device: torch.device | str | int = "cpu") -> str:
    """Return what runs on `device`: `"cuda"`, `"avx512"`, `"avx2"`, `"neon"`, `"portable"`, or else `"pytorch"`.

    >>> backend("cpu") in ("avx512", "avx2", "neon", "portable", "pytorch")
    True
    """
    return kernels.choose(device)[0]
