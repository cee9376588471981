"""Load a package's compiled module, and choose where each call runs."""

import importlib
import re
import warnings
from typing import Any

import torch

# The values of tw::DType in csrc/common.
DTYPE_CODES = {torch.float32: 0, torch.float64: 1, torch.float16: 2, torch.bfloat16: 3}

# Backend code, CPU threads, CUDA device and CUDA stream.
Context = tuple[int, int, int, int]


class Kernels:
    """The compiled module `_C` of one package, which may be missing or unable to serve a device."""

    def __init__(self, package: str) -> None:
        self.package = package
        # A vendored copy has another parent, so its operators do not clash with an installed copy's.
        self.namespace = re.sub(r"[^0-9A-Za-z]+", "_", package).strip("_")
        self.module: Any = None
        self.codes: dict[str, int] = {}  # Of the backends that can run here. The best CPU backend is first.
        self._import_problem = ""
        self._choices: dict[torch.device, tuple[str, str]] = {}
        self._warned: set[str] = set()
        try:
            self.module = importlib.import_module("._C", package)
            self.codes = self.module.backends()
        except ImportError as error:
            self._import_problem = f"its compiled module did not load ({error})"

    def choose(self, device: torch.device | str | int) -> tuple[str, str]:
        """Return the backend that serves `device` and, if that is `"pytorch"`, why no kernel does."""
        device = torch.device(device)
        if device.type == "cuda" and device.index is None and torch.cuda.is_available():
            device = torch.device("cuda", torch.cuda.current_device())
        if device not in self._choices:
            self._choices[device] = self._probe(device)
        return self._choices[device]

    def context(self, device: torch.device) -> Context | None:
        """Return what a kernel needs to run on `device`. None means that the PyTorch twin must, and warns once."""
        backend, problem = self._choices.get(device) or self.choose(device)
        if backend == "pytorch":
            if problem not in self._warned:
                self._warned.add(problem)
                message = f"{self.package} runs on plain PyTorch, which is much slower, because {problem}"
                warnings.warn(message, RuntimeWarning, stacklevel=2)
            return None
        index = device.index
        if backend == "cuda" and index is not None:  # The emulator's tensors have no index. `device.type` is slow.
            return self.codes[backend], 1, index, torch._C._cuda_getCurrentRawStream(index)
        return self.codes[backend], torch.get_num_threads(), 0, 0

    def _probe(self, device: torch.device) -> tuple[str, str]:
        if self.module is None:
            return "pytorch", self._import_problem
        if device.type == "cpu":
            return next(iter(self.codes)), ""
        if device.type != "cuda" or torch.version.hip:
            return "pytorch", f"it has kernels for CPUs and NVIDIA GPUs only, and {device} is neither"
        if not torch.cuda.is_available():
            return "pytorch", "torch finds no GPU"
        problem = self.module.cuda_problem(device.index)
        return "pytorch" if problem else "cuda", problem
