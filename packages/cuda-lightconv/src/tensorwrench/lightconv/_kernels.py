"""The compiled module, and the small call that it must get right before it serves a GPU."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from ..native._kernels import Kernels, Target


def _known_answer(target: Target) -> Iterator[tuple[Tensor, Any]]:
    """Filter 16 channels that count from 1 to 8, with and without tensor cores."""
    for dtype in (torch.float32, torch.float16):
        x = torch.tensor([[list(range(1, 9))] * 16], dtype=dtype, device=target.device)
        weight = torch.tensor([[1, 2, 4]], dtype=torch.float32, device=target.device)
        common = {"x": x, "weight": weight, "lengths": None, "padding_l": 1, "layout": "BCT"}
        yield target.run("forward", bias=None, **common), [10, 17, 24, 31, 38, 45, 52, 23]
        dx, dw = target.run("backward", dy=x, input_gradient=True, **common)
        yield dx, [4, 11, 18, 25, 32, 39, 46, 44]
        yield dw, [16 * 168, 16 * 204, 16 * 168]


kernels = Kernels(__package__, _known_answer)
