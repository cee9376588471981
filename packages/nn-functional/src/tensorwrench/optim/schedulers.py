"""Cosine decay of the learning rate."""

import math

from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR


class CosDecayRule:
    """The factor `(1 + cos(pi * step / n_steps)) / 2`. From step `n_steps - 1` on it stays put, just above 0.

    >>> [round(CosDecayRule(3)(step), 2) for step in range(4)]
    [1.0, 0.75, 0.25, 0.25]
    """

    def __init__(self, n_steps: int) -> None:
        if not n_steps >= 0:
            raise ValueError(f"n_steps must be at least 0, got {n_steps}")
        self.n_steps = max(n_steps, 1)

    def __call__(self, step: int) -> float:
        return 0.5 * (1.0 + math.cos(math.pi * min(step, self.n_steps - 1) / self.n_steps))


class CosDecayScheduler(LambdaLR):
    """Multiply each group's initial learning rate by `CosDecayRule(n_steps)`."""

    def __init__(self, optimizer: Optimizer, n_steps: int, last_epoch: int = -1) -> None:
        super().__init__(optimizer, CosDecayRule(n_steps), last_epoch)
