"""Load a package's compiled module, and choose what serves each device."""

import contextlib
import functools
import importlib
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..core._checks import check_choice
from . import _memory, _torch_private

BACKEND_VARIABLE = "TENSORWRENCH_BACKEND"
FALLBACK = "pytorch"

# tw::kInterface in csrc/common/binding.h. Raise both when `Target`, or the way a module is called, changes.
_INTERFACE = 2


@dataclass(frozen=True, slots=True)
class Target:
    """Where a call runs. tw::Call, in csrc/common/binding/call.h, reads these fields and calls these methods."""

    device: torch.device
    module: Any = None  # None stands for the fallback.
    backend_code: int = 0
    gpu_index: int | None = None
    stream: Callable[[], int] | None = None
    allocator: Any = torch  # Its `empty_strided` and `empty_like` give every buffer.

    def readable_copy(self, name: str, tensor: Tensor) -> Tensor:
        """For a tensor whose memory does not hold its values as they are."""
        _memory.check_storage(name, tensor)
        return tensor.clone()

    def upload(self, name: str, tensor: Tensor) -> Tensor:
        return _memory.upload(name, tensor, self.device)

    def run(self, kernel: str, **arguments: Any) -> Any:
        """Call a kernel with no operator in between."""
        return getattr(self.module, kernel)(self, tuple(arguments), tuple(arguments.values()), False)


# Runs a few small kernels, and returns each result with the values that it must have.
KnownAnswer = Callable[[Target], Iterable[tuple[Tensor, Any]]]


class Kernels:
    """The compiled module `_C` of one package, which may be missing or unable to serve a device."""

    def __init__(self, package: str, known_answer: KnownAnswer) -> None:
        self.package = package
        # A vendored copy has another parent, so its operators do not clash with an installed copy's.
        self.namespace = re.sub(r"[^0-9A-Za-z]+", "_", package).strip("_")
        self.module: Any = None
        self.targets: dict[torch.device, Target] = {}  # What `target` has settled.
        self._known_answer = known_answer
        self._import_problem = ""
        self._choices: dict[torch.device, tuple[str, str]] = {}
        self._warned: set[str] = set()
        try:
            self.module = importlib.import_module("._C", package)
        except ImportError as error:
            self._import_problem = f"its compiled module did not load ({error})"

    @functools.cached_property
    def library(self) -> torch.library.Library:
        return torch.library.Library(self.namespace, "DEF")

    @property
    def codes(self) -> dict[str, int]:
        """The module's backends, and their codes. The best one for this CPU is first."""
        if self.module is None:
            return {}
        found = getattr(self.module, "interface", 1)
        if found != _INTERFACE:
            raise ImportError(
                f"the compiled module of {self.package} has interface {found}, but tensorwrench-native needs "
                f"{_INTERFACE}: install both from the same release, or build the module again"
            )
        return self.module.backends()

    def choose(self, device: torch.device | str | int) -> tuple[str, str]:
        """Return the backend that serves `device` and, if that is the fallback and nobody asked for it, why."""
        device = torch.device(device)
        if device.type == "cuda" and device.index is None and torch.cuda.is_available():
            device = torch.device("cuda", torch.cuda.current_device())
        if device in self._choices:
            return self._choices[device]
        backend, problem = self._probe(device)
        if backend == "cuda":
            if _torch_private.is_intercepted() or _is_capturing(device):
                return backend, problem  # A later call checks the kernels, and settles the choice.
            problem = self._check_known_answer(device)
        if problem and device.type == "cuda" and _requested() == "cuda":
            raise ValueError(f"{BACKEND_VARIABLE} is 'cuda', but {self.package} cannot use {device}: {problem}")
        return self._choices.setdefault(device, (FALLBACK if problem else backend, problem))

    def target(self, device: torch.device) -> Target:
        """Return where a call on a tensor's `device` runs. A fallback that nobody asked for warns once."""
        if device in self.targets:
            return self.targets[device]
        backend, problem = self.choose(device)
        if problem and problem not in self._warned:
            self._warned.add(problem)
            message = f"{self.package} runs on PyTorch's own kernels, which are slower, because {problem}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        target = self._make_target(device, backend)
        if device in self._choices:
            self.targets[device] = target
        return target

    @contextlib.contextmanager
    def using(self, device: torch.device, backend: str, allocator: Any = torch) -> Iterator[None]:
        """For tests: serve a tensor's `device` with `backend`, in every thread."""
        choices, targets = dict(self._choices), dict(self.targets)
        self.targets[device] = self._make_target(device, backend, allocator)
        self._choices[device] = backend, ""
        try:
            yield
        finally:
            self._choices, self.targets = choices, targets

    def _make_target(self, device: torch.device, backend: str, allocator: Any = torch) -> Target:
        if backend == FALLBACK:
            return Target(device)
        index = device.index if device.type == "cuda" else None  # The emulator's "cuda" takes tensors on the CPU.
        stream = None if index is None else functools.partial(_torch_private.current_stream, index)
        return Target(device, self.module, self.codes[backend], index, stream, allocator)

    def _probe(self, device: torch.device) -> tuple[str, str]:
        requested = _requested()
        if requested == FALLBACK:
            return FALLBACK, ""
        possible = [name for name in self.codes if name != "cuda" or torch.cuda.is_available()]
        if requested:
            check_choice(f"{BACKEND_VARIABLE}, for {self.package} on this machine,", requested, [*possible, FALLBACK])
        if self.module is None:
            return FALLBACK, self._import_problem
        if device.type == "cpu":
            return possible[0] if requested in ("", "cuda") else requested, ""
        if device.type != "cuda" or torch.version.hip:
            return FALLBACK, f"it has kernels for CPUs and NVIDIA GPUs only, and {device} is neither"
        problem = self.module.cuda_problem(device.index) if torch.cuda.is_available() else "torch finds no GPU"
        return FALLBACK if problem else "cuda", problem

    def _check_known_answer(self, device: torch.device) -> str:
        """Return what is wrong with the kernels on `device`, or ""."""
        try:
            with _waiting_allowed(device):
                for result, expected in self._known_answer(self._make_target(device, "cuda")):
                    got, wanted = result.cpu().double(), torch.tensor(expected, dtype=torch.float64, device="cpu")
                    if not torch.allclose(got, wanted, rtol=0, atol=1e-4):
                        return f"its kernels gave a wrong answer on {device}, off by {(got - wanted).abs().max():.3g}"
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            return f"its kernels failed on {device} ({error})"
        return ""


def _requested() -> str:
    return os.environ.get(BACKEND_VARIABLE, "")


def _is_capturing(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.is_current_stream_capturing()


@contextlib.contextmanager
def _waiting_allowed(device: torch.device) -> Iterator[None]:
    """A program that has made waiting for the GPU an error should not lose its kernels to that."""
    mode = torch.cuda.get_sync_debug_mode() if device.type == "cuda" else 0
    if mode:
        torch.cuda.set_sync_debug_mode(0)
    try:
        yield
    finally:
        if mode:
            torch.cuda.set_sync_debug_mode(mode)
