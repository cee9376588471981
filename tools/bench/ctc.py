"""The CTC loss beside torch's: time, gradient error and peak memory."""

import functools
import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.profiler import ProfilerActivity, profile

from tensorwrench.ctc import backend, ctc_loss
from tensorwrench.ctc._kernels import kernels

from .harness import Options, Table, on_backend, race, replayed

# (T, N, C, S), and the least speed-up asked for on the CPU and on a GPU.
SHAPES = {
    (500, 32, 32, 150): (8, 6),
    (400, 32, 5000, 80): (3, 4),
    (2000, 8, 32, 600): (8, 6),
    (64, 256, 100, 20): (14, 4),
    (188, 16, 1025, 50): (22, None),
}
QUICK_SHAPES = {(20, 3, 8, 5): (None, None)}


@dataclass(frozen=True)
class Workload:
    """Scores and padded targets on the device. Lengths are on the CPU, where torch wants them."""

    scores: Tensor
    targets: Tensor
    input_lengths: Tensor
    target_lengths: Tensor
    from_logits: bool = True
    backward: bool = True

    def step(self, loss_of: Callable[[Tensor], Tensor]) -> tuple[Tensor, ...]:
        scores = self.scores.detach().requires_grad_(self.backward)
        loss = loss_of(scores)
        return (loss.detach(), *torch.autograd.grad(loss, scores)) if self.backward else (loss,)

    def ours(self) -> tuple[Tensor, ...]:
        return self.step(
            lambda x: ctc_loss(x, self.targets, self.input_lengths, self.target_lengths, from_logits=self.from_logits)
        )

    def theirs(self, indices: tuple[Tensor, Tensor, Tensor]) -> tuple[Tensor, ...]:
        dtype = torch.promote_types(self.scores.dtype, torch.float32)
        return self.step(
            lambda x: torch.nn.functional.ctc_loss(x.log_softmax(2, dtype) if self.from_logits else x, *indices)
        )

    def torch_routes(self) -> dict[str, Callable[[], tuple[Tensor, ...]]]:
        """The native route, and cuDNN's where torch is seen to take it."""
        routes = {"native": (self.targets, self.input_lengths, self.target_lengths)}
        if self.scores.is_cuda:
            joined = self.targets.cpu()[torch.arange(self.targets.shape[1]) < self.target_lengths[:, None]]
            indices = joined.int(), self.input_lengths.int(), self.target_lengths.int()
            probe = self.scores.float().log_softmax(2).requires_grad_()
            if "Cudnn" in type(torch.nn.functional.ctc_loss(probe, *indices, reduction="none").grad_fn).__name__:
                routes["cuDNN"] = indices
        return {name: functools.partial(self.theirs, indices) for name, indices in routes.items()}


def make_workload(shape: tuple[int, int, int, int], device: torch.device) -> Workload:
    frames, rows, classes, labels = shape
    scores = torch.randn(frames, rows, classes, device=device)
    targets = torch.randint(1, classes, (rows, labels), device=device)
    return Workload(scores, targets, torch.full((rows,), frames), torch.full((rows,), labels))


def ragged(workload: Workload) -> Workload:
    kept = torch.linspace(0.5, 1, len(workload.targets))
    lengths = (workload.input_lengths * kept).long(), (workload.target_lengths * kept).long()
    return replace(workload, input_lengths=lengths[0], target_lengths=lengths[1])


def converged(workload: Workload) -> Workload:
    """A model that is sure and right, so that losses are near zero. Each label might as well last a second frame."""
    frames, labels = len(workload.scores), workload.targets.shape[1]
    path = workload.targets.new_zeros(workload.scores.shape[:2])
    path[torch.arange(labels) * frames // labels] = workload.targets.T
    scores = workload.scores.scatter(2, path[..., None], 20.0)
    second = path.roll(1, 0)[..., None]
    return replace(workload, scores=scores.scatter(2, second, 19.7).where(second > 0, scores))


VARIANTS: dict[str, Callable[[Workload], Workload]] = {
    "ragged": ragged,
    "bfloat16": lambda workload: replace(workload, scores=workload.scores.bfloat16()),
    "log-probabilities": lambda workload: replace(workload, scores=workload.scores.log_softmax(2), from_logits=False),
    "no gradient": lambda workload: replace(workload, backward=False),
}


def time_both(workload: Workload, options: Options, least_rounds: int) -> tuple[float, float]:
    """Check our results, which also warms both sides up. Return our seconds and those of torch's faster route."""
    routes = workload.torch_routes()
    start = time.perf_counter()
    ours, theirs = workload.ours(), routes["native"]()
    on_gpu = options.device.type == "cuda"
    rounds = 9 if on_gpu else max(least_rounds, min(9, int(3 / (time.perf_counter() - start))))  # About 3 s.
    torch.testing.assert_close(ours[0], theirs[0], rtol=1e-4, atol=1e-4)
    if workload.backward and workload.from_logits:  # Otherwise torch's gradient is not the derivative.
        assert (ours[1] - theirs[1]).norm() < 0.02 * theirs[1].norm() + 1e-5
    del ours, theirs
    seconds = race({"ours": workload.ours, **routes}, options, rounds=rounds, warm_up=on_gpu)
    return seconds.pop("ours"), min(seconds.values())


def gradient_errors(workload: Workload) -> tuple[float, float]:
    """Ours and torch's, relative to the norm of torch's float64 gradient."""
    exact = replace(workload, scores=workload.scores.double()).torch_routes()["native"]()[1]
    ours, theirs = (
        ((f()[1] - exact).norm() / exact.norm()).item() for f in (workload.ours, workload.torch_routes()["native"])
    )
    return ours, theirs


def peak_megabytes(function: Callable[[], object], device: torch.device) -> float:
    """The most that torch's allocator holds during the call, beyond what it held before."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        function()
        return (torch.cuda.max_memory_allocated(device) - before) / 1e6
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
        function()
    events = [event for event in profiler.profiler.kineto_results.events() if event.name() == "[memory]"]
    return max(itertools.accumulate(event.nbytes() for event in sorted(events, key=lambda e: e.start_ns()))) / 1e6


def run(options: Options) -> Iterator[Table]:
    assert backend(options.device) != "pytorch", f"no kernel serves {options.device}"
    on_gpu = options.device.type == "cuda"
    peer = "torch, faster route" if on_gpu else "torch"
    main = Table(f"CTC forward and backward from float32 logits ({backend(options.device)} kernels)", peer)
    variants = Table("CTC, other calls", peer)
    learnt = Table("CTC with every row well learnt", "Ours, random logits")
    graphs = Table("CTC replayed from a CUDA graph", peer)
    fallback = Table("CTC on the fallback", "torch")
    errors = Table("CTC gradient error against float64, relative norm", "torch", unit="")
    memory = Table("CTC peak extra memory", "torch", unit="MB")
    for shape, targets in (QUICK_SHAPES if options.quick else SHAPES).items():
        name, workload = "T={}, N={}, C={}, S={}".format(*shape), make_workload(shape, options.device)
        seconds, peers = time_both(workload, options, least_rounds=5)
        main.add(name, seconds, peers, targets[on_gpu])
        steps: dict[str, Callable[[], object]] = {"learnt": converged(workload).ours, "random": workload.ours}
        times = race(steps, options)
        learnt.add(name, times["learnt"], times["random"], 1 / 1.5)
        if on_gpu:
            times = race({key: replayed(step) for key, step in steps.items()}, options)
            learnt.add(f"{name}, from a graph", times["learnt"], times["random"], 1 / 1.5)
            graphs.add(name, times["random"], peers)
        steps = {
            "ours": on_backend(kernels, options.device, "pytorch", workload.ours),
            "torch": workload.torch_routes()["native"],
        }
        times = race(steps, options, rounds=3)
        fallback.add(name, times["ours"], times["torch"], 1 / 1.5)
        for variant, change in VARIANTS.items():
            variants.add(f"{name}, {variant}", *time_both(change(workload), options, least_rounds=1))
        errors.add(name, *gradient_errors(workload))
        ours, theirs = (peak_megabytes(f, options.device) for f in (workload.ours, workload.torch_routes()["native"]))
        memory.add(name, ours, theirs, (2 if shape[2] == 5000 else 1) if on_gpu else None)
    yield from (table for table in (main, graphs, learnt, variants, fallback, errors, memory) if table.rows)
