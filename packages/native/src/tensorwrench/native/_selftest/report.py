"""Run entries on a device, and report as they finish."""

import contextlib
import ctypes
import dataclasses
import math
import os
import platform
from collections.abc import Iterable
from typing import Any

import torch

from .._kernels import BACKEND_VARIABLE, FALLBACK
from .checking import Outcome, check, ways_to_run
from .entries import Entry
from .timing import microseconds

FORMAT_VERSION = 1


def run(entries: Iterable[Entry], device: torch.device) -> dict[str, Any]:
    """Print a report, and return it as JSON's types."""
    if device.type != "cpu" and device.index is None:
        device = torch.empty(0, device=device).device
    with torch.cuda.device(device) if device.type == "cuda" else contextlib.nullcontext():
        machine = _describe(device)
        for name, value in machine.items():
            print(f"{name}: {value}")
        operators = [_run_entry(entry, torch.device("cpu") if device.type == "cpu" else device) for entry in entries]
    passed = all(operator["passed"] for operator in operators)
    print("\nPASSED" if passed else "\nFAILED")
    return {"version": FORMAT_VERSION, "passed": passed, **machine, "operators": operators}


def _run_entry(entry: Entry, device: torch.device) -> dict[str, Any]:
    backend, problem = entry.kernels.choose(device)
    print(f"\n{entry.name}: backend {backend}")
    if problem:
        print(f"  FAILED: the fallback runs though nobody asked for it, because {problem}")
    backends = [backend]
    if device.type == "cpu" and backend not in (FALLBACK, os.environ.get(BACKEND_VARIABLE)):
        backends = [name for name in entry.kernels.codes if name != "cuda"]
    by_case = [check(case, entry.kernels, device, backends) for case in entry.cases()]
    checks = [
        _summarise(name, ways_to_run(device, name), outcomes)
        for name, outcomes in zip(backends, zip(*by_case, strict=True), strict=True)
    ]
    is_right = not any(outcome.problems for outcomes in by_case for outcome in outcomes)
    times = []
    with entry.kernels.using(device, backend):
        for timing in entry.timings(device) if is_right else ():
            ours, theirs = microseconds(timing, device)
            print(f"  {timing.name}: {ours:.0f} us, torch {theirs:.0f} us, speed-up {theirs / ours:.2f}")
            times.append({"name": timing.name, "ours_us": ours, "torch_us": theirs, "speed_up": theirs / ours})
    verdict = {"passed": is_right and not problem, "backend": backend, "fallback_reason": problem or None}
    return {"name": entry.name, **verdict, "checks": checks, "times": times}


def _summarise(backend: str, ways: list[str], outcomes: tuple[Outcome, ...]) -> dict[str, Any]:
    wrong = [outcome for outcome in outcomes if outcome.problems]
    worst = max(outcomes, key=lambda outcome: outcome.error / outcome.limit if outcome.limit else 0)
    print(f"  {backend}: {len(outcomes) - len(wrong)} of {len(outcomes)} cases right, with {', '.join(ways)}")
    print(f"    nearest to its limit: error {worst.error:.2g} of {worst.limit:.2g} in {worst.name}")
    for outcome in wrong:
        print(f"    FAILED {outcome.name}: {'; '.join(outcome.problems)}")
    cases = [{**dataclasses.asdict(each), "error": each.error if each.error < math.inf else None} for each in outcomes]
    return {"backend": backend, "ways": ways, "cases": cases}


def _describe(device: torch.device) -> dict[str, Any]:
    facts = {"device": str(device), "card": "none", "driver": "none"}
    if device.type == "cuda":
        card = torch.cuda.get_device_properties(device)
        facts |= {"card": f"{card.name}, compute capability {card.major}.{card.minor}", "driver": _driver()}
    system = f"{platform.system()} {platform.machine()}"
    versions = {"python": platform.python_version(), "torch": str(torch.__version__)}
    return {**facts, "system": system, "threads": torch.get_num_threads(), **versions}


def _driver() -> str:
    version = ctypes.c_int()
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    except OSError:
        return "not NVIDIA's"
    return f"CUDA {version.value // 1000}.{version.value % 1000 // 10}"
