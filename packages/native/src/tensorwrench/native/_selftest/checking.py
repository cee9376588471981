"""Run a case in each way that a device can, and compare it with float64."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from .._kernels import FALLBACK, Kernels
from .._torch_private import keep_gpu_busy
from .entries import Case
from .guards import GuardedMemory

Call = Callable[[], Sequence[Tensor]]


@dataclass
class Outcome:
    """`error` and `limit` are those of the result that came nearest to its limit."""

    name: str
    error: float = 0.0
    limit: float = 0.0
    problems: list[str] = field(default_factory=list)


def ways_to_run(device: torch.device, backend: str) -> list[str]:
    if device.type != "cuda":
        return ["guard bands"]
    # torch's CTC waits for the GPU, and nothing can be captured without the caching allocator.
    captures = backend != FALLBACK and os.environ.get("PYTORCH_NO_CUDA_MEMORY_CACHING", "0") == "0"
    return ["guard bands", "side stream", *(["graph capture"] if captures else [])]


def check(case: Case, kernels: Kernels, device: torch.device, backends: Sequence[str]) -> list[Outcome]:
    """Return the outcome on each backend."""
    inputs = case.inputs(torch.Generator().manual_seed(0))
    exact = case.exact(**inputs)
    outcomes = [Outcome(case.name) for _ in backends]
    for backend, outcome in zip(backends, outcomes, strict=True):
        try:
            _run(case, inputs, exact, kernels, device, backend, outcome)
        except (RuntimeError, ValueError) as error:
            outcome.problems.append(f"it raised {type(error).__name__}: {' '.join(str(error).split())}")
    return outcomes


def _run(
    case: Case,
    inputs: dict[str, Tensor],
    exact: Sequence[Tensor],
    kernels: Kernels,
    device: torch.device,
    backend: str,
    outcome: Outcome,
) -> None:
    memory, ways = GuardedMemory(device), ways_to_run(device, backend)
    placed = {name: tensor if name in case.on_host else memory.place(tensor) for name, tensor in inputs.items()}

    def call() -> Sequence[Tensor]:
        return [result.detach() for result in case.ours(**placed)]

    with kernels.using(device, backend, memory):
        first = [result.cpu() for result in call()]
    outcome.error, outcome.limit = _worst_error(first, exact, case, backend)
    if not outcome.error <= outcome.limit:
        outcome.problems.append(f"its error is {outcome.error:.2g}, over the limit of {outcome.limit:.2g}")
    outcome.problems += memory.problems()
    for way, run in (("side stream", _on_side_stream), ("graph capture", _from_graph)):
        if outcome.problems or way not in ways or (run is _from_graph and not case.capturable):
            continue
        with kernels.using(device, backend):
            again = run(call, memory)
        error, limit = _worst_error(again, exact, case, backend)
        if not (error <= limit if backend == FALLBACK else all(map(torch.equal, again, first))):
            outcome.problems.append(f"its results differ under {way}, where its error is {error:.2g}")


def _on_side_stream(call: Call, memory: GuardedMemory) -> list[Tensor]:
    """The inputs arrive late on that stream, so a kernel on any other would read zeros."""
    memory.erase_inputs()
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        keep_gpu_busy(5_000_000)
        memory.restore_inputs()
        results = [result.cpu() for result in call()]
    torch.cuda.synchronize()
    return results


def _from_graph(call: Call, memory: GuardedMemory) -> list[Tensor]:
    """The inputs arrive after the capture. `torch.cuda.graph` would collect garbage each time, which is slow."""
    memory.erase_inputs()
    torch.cuda.synchronize()
    torch.cuda.empty_cache()  # Frees the pools of earlier graphs.
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.stream(torch.cuda.Stream()):
        graph.capture_begin()
        try:
            results = call()
        finally:
            graph.capture_end()
    memory.restore_inputs()
    graph.replay()
    torch.cuda.synchronize()
    return [result.cpu() for result in results]


def _worst_error(results: Sequence[Tensor], exact: Sequence[Tensor], case: Case, backend: str) -> tuple[float, float]:
    pairs = []
    for result, expected in zip(results, exact, strict=True):
        rounding = torch.finfo(result.dtype if result.is_floating_point() else torch.float64)
        tolerance, floor = (case.fallback_tolerance, 1.0) if backend == FALLBACK else (case.tolerance, rounding.tiny)
        limit = rounding.eps + (tolerance if result.is_floating_point() else 0)
        pairs.append((_error(result.double(), expected.double(), floor), limit))
    return max(pairs, key=lambda pair: pair[0] / pair[1])


def _error(result: Tensor, expected: Tensor, floor: float) -> float:
    """The largest difference, relative to the largest finite value or to `floor`. Infinities must match."""
    if result.shape != expected.shape or result.isnan().any():
        return math.inf
    if expected.numel() == 0:
        return 0.0
    difference = (result - expected).where(result != expected, 0).abs().max().item()
    return difference / max(expected.nan_to_num(0, 0, 0).abs().max().item(), floor)
