"""The transducer losses beside torchaudio's and transformers'. torchaudio needs a torch that is built for CUDA."""

import ctypes
import functools
import importlib
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from tensorwrench.transducer import tdt_loss

from .harness import Options, Table, race
from .transducer import Joint, Logits, Results, assert_agree


def transformers_tdt_loss() -> Callable[..., Tensor]:
    return importlib.import_module("transformers.loss.loss_tdt").tdt_loss


class Measured(NamedTuple):
    results: Results
    seconds: float
    megabytes: float  # How far the call raised the process's resident memory, or the GPU's.


def measure_once(function: Callable[[], Results], device: torch.device) -> Measured:
    """For a call that is too long to repeat. One thread is timed by its CPU time, which other work disturbs less."""

    def resident(field: str) -> float:
        return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6

    if device.type == "cuda":
        torch.cuda.synchronize()
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device) / 1e6
    else:
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
        before = resident("VmRSS")
    clock = time.process_time if device.type == "cpu" and torch.get_num_threads() == 1 else time.perf_counter
    start = clock()
    results = function()
    torch.get_device_module(device).synchronize()
    seconds = clock() - start
    peak = torch.cuda.max_memory_allocated(device) / 1e6 if device.type == "cuda" else resident("VmHWM")
    return Measured(results, seconds, max(peak - before, 0))


def compared(title: str, workload: str, ours: Measured, peer: Measured, target: float | None = None) -> Iterator[Table]:
    assert_agree(ours.results, peer.results)
    seconds, memory = Table(title, "transformers"), Table(f"{title}: peak extra memory", "transformers", "MB")
    seconds.add(workload, ours.seconds, peer.seconds, target)
    memory.add(workload, ours.megabytes, peer.megabytes)
    yield from (seconds, memory)


def compare_joint(title: str, workload: str, joint: Joint, options: Options, target: float) -> Iterator[Table]:
    """Our side goes first, so it pays for what torch sets up at a first call."""
    ours = measure_once(joint.fused, options.device)
    peer = measure_once(functools.partial(joint.unfused, transformers_tdt_loss()), options.device)
    yield from compared(title, workload, ours, peer, target)


def run(options: Options) -> Iterator[Table]:
    torchaudio_loss = importlib.import_module("torchaudio.functional").rnnt_loss
    rnnt, tdt = Table("rnnt_loss", "torchaudio"), Table("tdt_loss", "transformers")
    for logits in Logits.of_each_size(options):
        summed = [functools.partial(loss, reduction="sum") for loss in (tdt_loss, transformers_tdt_loss())]
        pairs: list[tuple[Table, Callable[[], Results], Callable[[], Results], float]] = [
            (rnnt, logits.rnnt, functools.partial(logits.rnnt, torchaudio_loss), 4),
            (tdt, functools.partial(logits.tdt, summed[0]), functools.partial(logits.tdt, summed[1]), 10),
        ]
        for table, ours, peer, target in pairs:
            assert_agree(ours(), peer())
            seconds = race({"ours": ours, "peer": peer}, options, rounds=3, warm_up=False)
            table.add(str(logits), seconds["ours"], seconds["peer"], target)
    yield from (rnnt, tdt)

    joint = Joint.random(9 if options.quick else 8193, options)
    yield from compare_joint("joint_loss", "Random weights, V=8193", joint, options, 4)
