"""Lightweight convolution beside grouped `F.conv1d`, and beside the time that moving its bytes takes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from tensorwrench.lightconv import LightconvLayer, backend, lightconv
from tensorwrench.lightconv._kernels import kernels

from .harness import Options, Table, on_backend, race

TAPS = (3, 7, 15, 31, 63)
TARGETS = {"cpu": (6, 6, 8, 8, 8), "cuda": (1.5, 2, 3, 5, 8)}
LAYOUTS = ("BCT", "BTC", "TBC")
HEADS = 16


@dataclass(frozen=True)
class Case:
    batch: int
    frames: int
    taps: int
    dtype: torch.dtype
    layout: Any = "BCT"
    depthwise: bool = False
    autocast: bool = False  # Whether the weight is float32, as autocast leaves it.

    def __str__(self) -> str:
        dtype = str(self.dtype).removeprefix("torch.") + (" with float32 weights" if self.autocast else "")
        return f"{dtype}, {self.layout}, B={self.batch}, T={self.frames}, K={self.taps}" + ", H=C" * self.depthwise

    def tensors(self, options: Options) -> tuple[Tensor, Tensor, Tensor]:
        """Return x, the weight and the output's gradient."""
        sizes = {"B": self.batch, "C": 1024, "T": self.frames}
        if options.quick:
            sizes = {"B": 2, "C": 32, "T": min(self.frames, 9)}
        x = torch.randn([sizes[axis] for axis in self.layout], dtype=self.dtype, device=options.device)
        weight = torch.randn(sizes["C"] if self.depthwise else HEADS, self.taps, device=options.device).softmax(1)
        weight = weight if self.autocast else weight.to(self.dtype)
        return x.requires_grad_(), weight.requires_grad_(), torch.randn_like(x)

    def ours(self, x: Tensor, weight: Tensor) -> Tensor:
        return lightconv(x, weight, self.taps // 2, layout=self.layout)

    def conv1d(self, x: Tensor, weight: Tensor) -> Tensor:
        """It takes and returns permuted views, so it pays for no copy that it does not need."""
        rows = x.permute([self.layout.index(axis) for axis in "BCT"])
        y = F.conv1d(rows, per_channel(weight.to(x.dtype), rows.shape[1]), padding=self.taps // 2, groups=rows.shape[1])
        return y.permute(["BCT".index(axis) for axis in self.layout])


def per_channel(weight: Tensor, channels: int) -> Tensor:
    return weight[:, None].expand(-1, channels // len(weight), -1).reshape(channels, 1, -1)


def agree(ours: Tensor, peer: Tensor, case: Case) -> None:
    error = float((ours.double() - peer.double()).norm() / peer.double().norm())
    assert error < max(1e-4, 4 * torch.finfo(case.dtype).eps), f"{case}: the results differ by {error:.2g}"


def training(function: Callable[[Tensor, Tensor], Tensor], x: Tensor, weight: Tensor, dy: Tensor) -> Callable[[], Any]:
    def step() -> tuple[Tensor, ...]:
        y = function(x, weight)
        return y.detach(), *torch.autograd.grad(y, (x, weight), dy)

    return step


def against_conv1d(title: str, cases: list[tuple[Case, float]], options: Options) -> Table:
    table = Table(title, "conv1d")
    for case, target in cases:
        tensors = case.tensors(options)
        rivals = {"ours": training(case.ours, *tensors), "peer": training(case.conv1d, *tensors)}
        for ours, peer in zip(rivals["ours"](), rivals["peer"](), strict=True):
            agree(ours, peer, case)
        times = race(rivals, options, rounds=7 if options.device.type == "cuda" or target > 1 else 3)
        table.add(str(case), times["ours"], times["peer"], target)
    return table


def fallback_against_conv1d(cases: list[Case], options: Options) -> Table:
    table = Table("Forward and backward on the fallback", "conv1d")
    for case in cases:
        tensors = case.tensors(options)
        ours = on_backend(kernels, options.device, "pytorch", training(case.ours, *tensors))
        times = race({"ours": ours, "peer": training(case.conv1d, *tensors)}, options, rounds=3)
        table.add(str(case), times["ours"], times["peer"], 1 / 1.5)
    return table


def floor_times(case: Case, options: Options) -> dict[str, float]:
    x, weight, dy = case.tensors(options)
    plain, taps, out = x.detach(), weight.detach(), torch.empty_like(dy)
    rivals = {
        "forward": lambda: case.ours(plain, taps),
        "both": training(case.ours, x, weight, dy),
        "copy": lambda: out.copy_(plain),
        "add": lambda: torch.add(plain, dy, out=out),
    }
    return race(rivals, options, rounds=3 if options.device.type == "cuda" else 7)


def against_floor(cases: list[Case], options: Options) -> Iterator[Table]:
    forward = Table("Forward, beside a copy of x", "Copy")
    both = Table("Forward and backward, beside a copy and an add", "Copy + add")
    on_gpu = options.device.type == "cuda"
    for case in cases:
        times = floor_times(case, options)
        forward.add(str(case), times["forward"], times["copy"], 1 / 1.3 if on_gpu else None)
        both.add(str(case), times["both"], times["copy"] + times["add"], 1 / 1.5 if on_gpu else None)
    yield from (forward, both)


@torch.no_grad()
def decoding_times(case: Case, options: Options) -> dict[str, float]:
    """Both sides join the new frame to their history, and filter that window."""
    x, weight, _ = case.tensors(options)
    channels = x.shape[2]
    layer = LightconvLayer(channels, case.taps, num_heads=HEADS).to(x).eval()
    layer.weight.copy_(weight)
    state: dict[str, Tensor] = {}
    window = x.new_zeros(x.shape[1], channels, case.taps)
    taps = per_channel(weight, channels)

    def peer() -> Tensor:
        nonlocal window
        window = torch.cat((window[:, :, 1:], x.permute(1, 2, 0)), dim=2)
        return F.conv1d(window, taps, groups=channels).permute(2, 0, 1)

    layer(x.expand(case.taps - 1, -1, -1), state)
    window += x.permute(1, 2, 0)
    agree(layer(x, state), peer(), case)
    return race({"ours": lambda: layer(x, state), "peer": peer}, options, rounds=3)


def run(options: Options) -> Iterator[Table]:
    assert backend(options.device) != "pytorch", f"no kernel serves {options.device}"
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    on_gpu = options.device.type == "cuda"
    dtypes = [torch.float16, torch.bfloat16] if on_gpu else [torch.float32]
    base = Case(64, 1024, 31, dtypes[0]) if on_gpu else Case(8, 512, 31, dtypes[0])
    targets = list(zip(TAPS, TARGETS[options.device.type], strict=True))

    cases = [(replace(base, dtype=dtype, taps=taps), target) for dtype in dtypes for taps, target in targets]
    yield against_conv1d("Lightweight convolution forward and backward, C=1024, H=16", cases, options)

    if on_gpu:
        others = [replace(base, dtype=torch.float32, taps=taps) for taps in TAPS]
        others += [replace(base, dtype=dtype, autocast=True) for dtype in dtypes]
    else:  # conv1d is so slow on 16-bit types that one row must do.
        others = [
            replace(base, batch=1, taps=7, dtype=dtype) for dtype in (torch.float16, torch.bfloat16, torch.float64)
        ]
    others += [replace(base, taps=255, batch=base.batch if on_gpu else 2)]
    for taps in (3, 31):
        others += [replace(base, taps=taps, layout=layout) for layout in LAYOUTS[1:]]
        others += [replace(base, taps=taps, frames=base.frames - 1)]
        others += [replace(base, taps=taps, batch=b, frames=t) for b, t in [(128, 28), (32, 128)]]
    others += [replace(base, taps=3, batch=640, frames=1)]
    yield against_conv1d("Forward and backward, other shapes", [(case, 1) for case in others], options)

    table = Table("One step of incremental decoding", "cat + conv1d")
    for taps in (3, 7, 31):
        case = Case(640, 1, taps, dtypes[0], "TBC")
        times = decoding_times(case, options)
        table.add(str(case), times["ours"], times["peer"], 1)
    yield table

    yield fallback_against_conv1d([replace(base, taps=k, layout=a) for a in LAYOUTS[:2] for k in (3, 31)], options)

    sizes = TAPS if on_gpu else (3, 15, 63)
    dtypes = [torch.float16, torch.float32] if on_gpu else dtypes
    floors = [replace(base, dtype=d, layout=layout, taps=taps) for d in dtypes for layout in LAYOUTS for taps in sizes]
    if on_gpu:
        floors += [replace(case, depthwise=True) for case in floors if case.taps in (3, 7, 31) and case.layout != "TBC"]
    yield from against_floor(floors, options)
