"""Share work between the processes that torchrun starts."""

import datetime
import os
from typing import Any, Self

import torch
from torch import distributed

_LONGEST_WAIT = datetime.timedelta(days=7)  # One rank's recordings may be much longer than another's.


class Ranks:
    """Use it in a `with` block. Without torchrun there is one rank."""

    def __init__(self) -> None:
        self.rank, self.size = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))

    def __enter__(self) -> Self:
        if self.size > 1:
            distributed.init_process_group("gloo", timeout=_LONGEST_WAIT)
        return self

    def __exit__(self, *_: object) -> None:
        if self.size > 1:
            distributed.destroy_process_group()

    def own_device(self, device: torch.device) -> torch.device:
        if self.size == 1 or device.type != "cuda" or device.index is not None:
            return device
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())

    def gather(self, value: Any) -> list[Any]:
        """Wait for every rank. Return their values on rank 0, and nothing on the others."""
        if self.size == 1:
            return [value]
        values = [None] * self.size if self.rank == 0 else None
        distributed.gather_object(value, values)
        return values or []
