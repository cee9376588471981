"""Time rivals in one run, and report them as tables."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch


@dataclass(frozen=True)
class Options:
    """What the command line asks of a benchmark."""

    device: torch.device
    quick: bool  # Tiny workloads, which only show that the benchmark runs.


class Median(float):
    """The median of some turns' times, which keeps them."""

    turns: list[float]

    def __new__(cls, turns: list[float]) -> "Median":
        median = super().__new__(cls, statistics.median(turns))
        median.turns = turns
        return median


def _times_as_fast(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.3g}x"


@dataclass(frozen=True)
class Row:
    """One workload: our figure beside the peer's. Lower is better for both."""

    workload: str
    ours: float
    peer: float
    target: float | None = None  # The least peer / ours that is asked for.

    @property
    def ratio(self) -> float:
        return self.peer / self.ours if self.ours else float("inf")

    @property
    def ratio_text(self) -> str:
        return _times_as_fast(self.ratio)

    @property
    def range_text(self) -> str:
        """The lowest and highest ratio of one turn, where both figures come from one race."""
        if not (isinstance(self.ours, Median) and isinstance(self.peer, Median)):
            return ""
        if not 1 < len(self.ours.turns) == len(self.peer.turns):
            return ""
        ratios = [peer / ours for ours, peer in zip(self.ours.turns, self.peer.turns, strict=True)]
        return f" ({_times_as_fast(min(ratios))} to {_times_as_fast(max(ratios))})"


@dataclass
class Table:
    """Rows that share a peer and a unit. Seconds (`"s"`) are printed with a fitting prefix."""

    title: str
    peer: str
    unit: str = "s"
    rows: list[Row] = field(default_factory=list)

    def add(self, workload: str, ours: float, peer: float, target: float | None = None) -> None:
        self.rows.append(Row(workload, ours, peer, target))

    def markdown(self, with_targets: bool = True) -> str:
        """A peer called "Limit" is a target too, so without the targets only our own figure is left."""
        rows = [["Workload", "Ours", self.peer, "Ratio", "Target"], ["---"] * 5]
        for row in self.rows:
            target = "" if row.target is None else f"{row.target:.3g}x{'' if row.ratio >= row.target else ' (missed)'}"
            ratio = row.ratio_text + row.range_text
            rows.append([row.workload, self._show(row.ours), self._show(row.peer), ratio, target])
        columns = 5 if with_targets else 2 if self.peer.lower() in ("limit", "the limit") else 4
        return "\n".join([f"### {self.title}", "", *(f"| {' | '.join(cells[:columns])} |" for cells in rows)])

    def _show(self, value: float) -> str:
        if self.unit != "s":
            return f"{value:.4g} {self.unit}".rstrip()
        prefix, scale = next(((p, s) for p, s in [("", 1), ("m", 1e3), ("u", 1e6)] if value * s >= 1), ("n", 1e9))
        return f"{value * scale:.3g} {prefix}s"


def replayed(function: Callable[[], object]) -> Callable[[], object]:
    """Capture `function` in a CUDA graph, which leaves out the host's time."""
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        function()
    with torch.cuda.graph(graph, stream=stream):
        function()
    return graph.replay


def on_backend(
    kernels: Any, device: torch.device, backend: str, function: Callable[[], object]
) -> Callable[[], object]:
    """`function`, with a package's `kernels` held to one backend."""
    device = torch.empty(0, device=device).device

    def call() -> object:
        with kernels.using(device, backend):
            return function()

    return call


def race(
    rivals: Mapping[str, Callable[[], object]], options: Options, *, rounds: int = 7, warm_up: bool = True
) -> dict[str, float]:
    """Return each rival's median seconds per call. Rivals take turns, so that a busy host slows all alike."""

    def clock(function: Callable[[], object], calls: int) -> float:
        synchronise = torch.cuda.synchronize if options.device.type == "cuda" else lambda: None
        synchronise()
        start = time.perf_counter()
        for _ in range(calls):
            function()
        synchronise()
        return (time.perf_counter() - start) / calls

    calls = dict.fromkeys(rivals, 1)
    if warm_up and not options.quick:
        for name, function in rivals.items():
            function()
            calls[name] = max(1, int(0.03 / clock(function, 1)))
    samples: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(1 if options.quick else rounds):
        for name, function in rivals.items():
            samples[name].append(clock(function, calls[name]))
    return {name: Median(times) for name, times in samples.items()}
