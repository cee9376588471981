"""Time our call beside torch's."""

import math
import time
from collections.abc import Callable
from typing import Any

import torch

from .entries import Timing


def microseconds(timing: Timing, device: torch.device) -> tuple[float, float]:
    """Return our best time for one call, and torch's. The two take turns, and the first round warms them up."""
    best = [math.inf, math.inf]
    for turn in range(4):
        for side, function in enumerate((timing.ours, timing.torch)):
            seconds = _seconds(function, device)
            if turn:
                best[side] = min(best[side], seconds * 1e6)
    return best[0], best[1]


def _seconds(function: Callable[[], Any], device: torch.device) -> float:
    """A GPU runs behind the host, so it gets several calls between two waits."""
    calls = 1 if device.type == "cpu" else 20
    _wait(device)
    start = time.perf_counter()
    for _ in range(calls):
        function()
    _wait(device)
    return (time.perf_counter() - start) / calls


def _wait(device: torch.device) -> None:
    torch.get_device_module(device).synchronize()
