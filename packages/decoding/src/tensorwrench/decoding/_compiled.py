"""Choose between the compiled classes and their twins in Python."""

from types import ModuleType
from typing import Any

import torch

from .._kernels import kernels


def compiled_or(twin: ModuleType) -> Any:
    """Return the compiled module if it serves the CPU, and `twin` otherwise."""
    return kernels.target(torch.device("cpu")).module or twin
