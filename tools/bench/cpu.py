"""The CPU kernels' own targets: the fastest peers, instruction sets, threads, well-learnt rows, and the bytes moved.

Page faults would flatter us, so set MALLOC_MMAP_THRESHOLD_=4000000000 and MALLOC_TRIM_THRESHOLD_=8000000000.
"""

import functools
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from tensorwrench.ctc._kernels import kernels as ctc_kernels
from tensorwrench.lightconv import lightconv
from tensorwrench.lightconv._kernels import kernels as lightconv_kernels

from . import ctc
from .harness import Options, Table, on_backend
from .lightconv import Case, agree, training

CPU = torch.device("cpu")
Step = Callable[[], object]

# B, C, T, K and the left padding.
DEPTHWISE = {"Conformer": (8, 512, 400, 31, 15), "Short Conformer": (8, 512, 400, 9, 4), "Mamba": (2, 1536, 1024, 4, 3)}


def fastest(
    rivals: Mapping[str, Step], options: Options, rounds: int = 12, clock: Callable[[], float] = time.process_time
) -> list[float]:
    """Each rival's least seconds. These calls are short and bound by the caches, so other work disturbs a median.

    Rivals take turns of three calls, or of one if it is slow.
    """
    least = dict.fromkeys(rivals, float("inf"))
    for _ in range(1 if options.quick else rounds):
        for name, function in rivals.items():
            for _ in range(3):
                start = clock()
                function()
                least[name] = min(least[name], clock() - start)
                if least[name] > 0.03:
                    break
    return list(least.values())


def on_threads(threads: int, step: Step) -> Step:
    def call() -> None:
        before = torch.get_num_threads()
        torch.set_num_threads(threads)
        step()
        torch.set_num_threads(before)

    return call


def ctc_workload(shape: tuple[int, int, int, int], options: Options) -> tuple[str, ctc.Workload]:
    workload = ctc.make_workload(next(iter(ctc.QUICK_SHAPES)) if options.quick else shape, CPU)
    return "CTC, T={}, N={}, C={}, S={}".format(*shape), workload


def ctc_tables(options: Options) -> Iterator[Table]:
    peer = Table("CTC forward and backward", "torch")
    learnt = Table("CTC with every row well learnt", "Ours, random logits")
    for shape in ctc.SHAPES:
        name, workload = ctc_workload(shape, options)
        if target := {64: 14, 188: 22, 500: 39}.get(shape[0]):
            steps: dict[str, Step] = {"ours": workload.ours, "torch": workload.torch_routes()["native"]}
            ours, theirs = fastest(steps, options)
            peer.add(name, ours, theirs, target)
        ours, theirs = fastest({"learnt": ctc.converged(workload).ours, "random": workload.ours}, options, rounds=6)
        learnt.add(name, ours, theirs, 1 / 1.5)
    threads = Table("One long row on two threads", "One thread")
    name, workload = ctc_workload((8000, 1, 32, 2000), options)
    steps = {str(count): on_threads(count, workload.ours) for count in (2, 1)}
    ours, theirs = fastest(steps, options, rounds=24, clock=time.perf_counter)
    threads.add(name, ours, theirs, 1.5)
    yield from (peer, learnt, threads)


def depthwise_times(sizes: tuple[int, int, int, int, int], options: Options) -> tuple[list[float], list[float]]:
    """Ours and then the peers', forward and with backward. conv2d is fastest on a channels-last view."""
    batch, channels, frames, taps, left = (1, 16, 12, *sizes[3:]) if options.quick else sizes
    x, dy, weight = (
        torch.randn(batch, frames, channels),
        torch.randn(batch, frames, channels),
        torch.randn(channels, taps),
    )

    def ours(x: Tensor, weight: Tensor) -> Tensor:
        return lightconv(x, weight, left, layout="BTC")

    def conv2d(x: Tensor, weight: Tensor) -> Tensor:
        y = F.conv2d(x.mT[:, :, None], weight[:, None, None], padding=(0, left), groups=channels)
        return y[:, :, 0, :frames].mT

    def conv1d(x: Tensor, weight: Tensor) -> Tensor:
        return F.conv1d(x.mT, weight[:, None], padding=left, groups=channels)[:, :, :frames].mT

    agree(ours(x, weight), conv2d(x, weight), Case(batch, frames, taps, x.dtype))
    forward = fastest({"ours": lambda: ours(x, weight), "conv2d": lambda: conv2d(x, weight)}, options)
    leaves = x.clone().requires_grad_(), weight.requires_grad_()
    return forward, fastest({f.__name__: training(f, *leaves, dy) for f in (ours, conv2d, conv1d)}, options, rounds=5)


def convolution_tables(options: Options) -> Iterator[Table]:
    forward = Table("Depthwise BTC forward", "conv2d, channels last")
    both = Table("Depthwise BTC forward and backward", "The faster of conv2d and conv1d")
    for model, sizes in DEPTHWISE.items():
        name = "{}: B={}, C={}, T={}, K={}".format(model, *sizes)
        alone, trained = depthwise_times(sizes, options)
        forward.add(name, alone[0], alone[1], 1.1)
        both.add(name, trained[0], min(trained[1:]), 6)
    yield from (forward, both)


def beside_the_bytes(options: Options) -> Table:
    table = Table("Lightweight convolution forward and backward, beside moving its bytes", "Copy + add")
    # The most that each may take, as a multiple of the bytes' time. Longer filters are bound by their arithmetic.
    limits = {3: 1.5, 9: 1.6, 15: 1.9, 31: None, 63: None}
    cases = [(Case(8, 512, k, torch.float32, layout), limits[k]) for k in limits for layout in ("BCT", "BTC")]
    for case, limit in [*cases, (Case(128, 28, 7, torch.float32), 2.0)]:
        x, weight, dy = case.tensors(options)
        move = functools.partial(copy_and_add, x.detach(), dy, torch.empty_like(dy))
        ours, theirs = fastest({"ours": training(case.ours, x, weight, dy), "bytes": move}, options, rounds=6)
        table.add(str(case), ours, theirs, limit and 1 / limit)
    return table


def copy_and_add(x: Tensor, dy: Tensor, out: Tensor) -> None:
    out.copy_(x)
    torch.add(x, dy, out=out)


def instruction_sets(options: Options) -> Iterator[Table]:
    if not {"avx512", "avx2"} <= ctc_kernels.codes.keys():
        return
    name, workload = ctc_workload((500, 32, 32, 150), options)
    steps: dict[str, tuple[Any, Step]] = {name: (ctc_kernels, workload.ours)}
    for layout in ("BTC", "BCT"):
        case = Case(8, 512, 31, torch.float32, layout)
        steps[f"Convolution, {case}"] = lightconv_kernels, training(case.ours, *case.tensors(options))
    table = Table("AVX-512, forward and backward", "AVX2")
    for name, (kernels, step) in steps.items():
        ours, theirs = fastest(
            {backend: on_backend(kernels, CPU, backend, step) for backend in ("avx512", "avx2")}, options
        )
        table.add(name, ours, theirs, 1.3)
    yield table


def run(options: Options) -> Iterator[Table]:
    options = replace(options, device=CPU)
    yield from ctc_tables(options)
    yield from convolution_tables(options)
    yield beside_the_bytes(options)
    yield from instruction_sets(options)
