"""Cases that take every route through the convolution's kernels."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ..native._selftest.entries import Case, Entry, Timing, dtype_name, misaligned
from . import _operators, _reference
from ._checks import DTYPES, HALVES, LAYOUTS, rearranged
from ._dynamic.functional import dynamic_conv
from ._functional import lightconv
from ._kernels import kernels

_VIEWS: dict[str, Callable[[Tensor], Tensor]] = {
    "contiguous": lambda x: x,
    "misaligned": misaligned,
    "transposed": lambda x: x.mT.contiguous().mT,
    "expanded": lambda x: x[:1, :1, :1].clone().expand(x.shape),
}


@dataclass(frozen=True)
class _Problem:
    """`wanted` names the inputs whose gradients are computed. Ragged rows come with a bias."""

    batch: int
    channels: int
    frames: int
    heads: int
    taps: int
    dtype: torch.dtype
    layout: Any = "BCT"
    causal: bool = False
    ragged: bool = False
    view: str = "contiguous"
    float32_weight: bool = False
    wanted: tuple[str, ...] = ("x", "weight", "bias")
    on_host: tuple[str, ...] = ()
    dynamic: bool = False
    options: tuple[tuple[str, Any], ...] = ()

    def __str__(self) -> str:
        words = [f"B={self.batch} C={self.channels} T={self.frames} H={self.heads} K={self.taps}"]
        words += [dtype_name(self.dtype), self.layout, self.view] + ["causal"] * self.causal + ["ragged"] * self.ragged
        words += ["float32 weight"] * self.float32_weight + [f"{name} on the host" for name in self.on_host]
        words += [f"{name}={value}" for name, value in self.options]
        return ", ".join(words + [f"gradients of {self.wanted}"] * (len(self.wanted) < 3))

    def inputs(self, generator: torch.Generator) -> dict[str, Tensor]:
        def draw(*shape: int) -> Tensor:
            return torch.randn(shape, generator=generator, dtype=torch.float64)

        kind = torch.float32 if self.float32_weight else self.dtype
        tensors = {"weight": (draw(self.heads, self.taps) / math.sqrt(self.taps)).to(kind)}
        lengths = torch.full((self.batch,), self.frames)
        if self.ragged:
            lengths = torch.linspace(self.frames, 0, self.batch).long()
            tensors |= {"lengths": lengths, "bias": draw(self.channels).to(kind)}
        past_the_end = torch.arange(self.frames) >= lengths[:, None, None]
        if self.dynamic:
            taps = draw(self.batch, self.heads, self.taps, self.frames).to(kind)
            taps = taps.masked_fill(past_the_end[:, None], math.nan)
            tensors["weight"] = rearranged(taps, "BHKT", self.layout.replace("C", "HK")).contiguous()
        for name in ("x", "dy"):
            rows = draw(self.batch, self.channels, self.frames).to(self.dtype)
            rows.masked_fill_(past_the_end, math.nan)
            tensors[name] = _VIEWS[self.view](rearranged(rows, "BCT", self.layout).contiguous())
        return tensors

    def results(
        self, convolve: Callable[..., Tensor], dy: Tensor, lengths: Tensor | None = None, **tensors: Tensor
    ) -> list[Tensor]:
        leaves = {name: tensor.detach().requires_grad_(name in self.wanted) for name, tensor in tensors.items()}
        padding_l = self.taps - 1 if self.causal else self.taps // 2
        options = {"layout": self.layout, "lengths": lengths, "bias": leaves.get("bias"), **dict(self.options)}
        y = convolve(leaves["x"], leaves["weight"], padding_l, **options)
        wanted = [leaf for leaf in leaves.values() if leaf.requires_grad]
        return [y, *(torch.autograd.grad(y, wanted, dy) if wanted else ())]

    def exact(self, lengths: Tensor | None = None, **tensors: Tensor) -> list[Tensor]:
        wide = {name: tensor.double() for name, tensor in tensors.items()}
        return self.results(_reference.convolve, lengths=lengths, **wide)

    def step_inputs(self, generator: torch.Generator) -> dict[str, Tensor]:
        tensors = replace(self, frames=self.taps - 1 + self.frames, layout="TBC").inputs(generator)
        history, x = (_VIEWS[self.view](part.clone()) for part in tensors["x"].split([self.taps - 1, self.frames]))
        bias = torch.randn(self.channels, generator=generator).to(tensors["weight"].dtype)
        return {"history": history, "x": x, "weight": tensors["weight"], "bias": bias}

    def exact_step(self, history: Tensor, x: Tensor, weight: Tensor, bias: Tensor) -> list[Tensor]:
        window = torch.cat((history, x)).double()
        y = _reference.convolve(window, weight.double(), self.taps - 1, layout="TBC", lengths=None, bias=bias.double())
        return [y[self.taps - 1 :], window[self.frames :]]

    @property
    def tolerances(self) -> tuple[float, float]:
        """`conv1d` rounds taps and partial sums to x's dtype, and may use TF32."""
        return (1e-12, 1e-12) if self.dtype == torch.float64 else (2e-5, max(4 * torch.finfo(self.dtype).eps, 2e-3))


def _problems() -> Iterator[_Problem]:
    for dtype, layout in itertools.product(DTYPES, LAYOUTS):
        yield _Problem(2, 32, 72, 2, 3, dtype, layout)  # Aligned, with heads that suit tensor cores.
        yield _Problem(3, 32, 67, 1, 17, dtype, layout, causal=True, ragged=True)
        yield _Problem(3, 18, 25, 3, 7, dtype, layout, ragged=True)
        yield _Problem(2, 40, 72, 40, 4, dtype, layout, causal=True)  # Depthwise.
        yield _Problem(3, 32, 2, 2, 6, dtype, layout, ragged=True)  # Too few frames for a tile.
        yield _Problem(2, 6, 1, 2, 3, dtype, layout)
        for taps, heads in itertools.product((3, 7, 15, 31, 63), (2, 128)):
            if dtype != torch.float64 and layout != "TBC":
                yield _Problem(2, 128, 264, heads, taps, dtype, layout)
    for dtype, layout in itertools.product((torch.float32, torch.float16), ("BCT", "BTC")):
        small = _Problem(2, 32, 40, 2, 5, dtype, layout)
        yield from (replace(small, view=view) for view in list(_VIEWS)[1:])
        yield from (replace(small, wanted=wanted) for wanted in ((), ("x",), ("weight",)))
        yield replace(small, ragged=True, on_host=("lengths",))
        yield replace(small, taps=1)
        yield _Problem(2, 144, 20, 3, 4, dtype, layout)  # Heads that straddle tiles.
        yield _Problem(3, 33, 131, 33, 31, dtype, layout, ragged=True)
        yield _Problem(1, 16, 300, 1, 255, dtype, layout)
        yield _Problem(1, 16, 12, 1, 3000, dtype, layout)  # More taps than shared memory holds.
        yield _Problem(5, 512, 1031, 8, 3, dtype, layout, ragged=True)  # Each block gets several tiles.
        yield _Problem(4, 512, 1024, 8, 7, dtype, layout)
    for dtype, layout, heads in itertools.product(HALVES, ("BCT", "BTC"), (2, 32)):
        yield _Problem(3, 32, 40, heads, 9, dtype, layout, ragged=True, float32_weight=True)
    for dtype in HALVES:  # Depthwise, on tensor cores.
        yield _Problem(3, 6, 420, 6, 15, dtype, ragged=True, float32_weight=dtype == torch.float16)
        yield _Problem(6, 256, 1031, 256, 31, dtype, ragged=True)
    for frames in (8, 28, 129, 512, 1032):
        yield _Problem(1, 48, frames, 1, 7, torch.float16)


def _silu_problems() -> Iterator[_Problem]:
    silu = (("activation", "silu"),)
    for dtype, layout, frames in itertools.product(DTYPES, ("BCT", "BTC"), (2, 72)):
        yield _Problem(2, 32, frames, 32, 4, dtype, layout, causal=True, ragged=True, options=silu)
    for dtype, (layout, heads) in itertools.product(HALVES, [("BCT", 1), ("BTC", 1), ("BCT", 16)]):  # Tensor cores.
        yield _Problem(3, 16, 170, heads, 37, dtype, layout, ragged=True, options=silu)


def _dynamic_problems() -> Iterator[_Problem]:
    for dtype, layout in itertools.product(DTYPES, LAYOUTS):
        plain = _Problem(2, 64, 72, 1, 3, dtype, layout, dynamic=True, options=(("softmax", True),))
        yield plain
        yield replace(plain, batch=3, channels=18, frames=67, heads=3, taps=7, ragged=True, options=())
        yield replace(plain, channels=160, frames=131, heads=2, taps=31, causal=True, ragged=True)
        yield replace(plain, channels=5, frames=1, heads=5, float32_weight=dtype in HALVES)
        if dtype in (torch.float32, torch.float16):
            yield replace(plain, channels=8, frames=40, taps=100)  # The taps take several runs.
            yield from (replace(plain, frames=9, wanted=wanted) for wanted in (("x",), ("weight",)))
            yield replace(plain, frames=9, view="misaligned")


def _cases(problems: Callable[[], Iterator[_Problem]]) -> Iterator[Case]:
    for problem in problems():
        yield Case(
            str(problem),
            problem.inputs,
            functools.partial(problem.results, dynamic_conv if problem.dynamic else lightconv),
            problem.exact,
            *problem.tolerances,
            on_host=problem.on_host,
            capturable=not problem.on_host,
            large=problem.batch * problem.channels * problem.frames * (8 + problem.taps) > 200_000,
        )


def _step_cases() -> Iterator[Case]:
    def step(history: Tensor, x: Tensor, weight: Tensor, bias: Tensor) -> list[Tensor]:
        return list(_operators.step(history, x, weight, bias))

    for dtype in DTYPES:
        aligned = _Problem(3, 64, 1, 4, 7, dtype, "TBC", causal=True, float32_weight=dtype == torch.bfloat16)
        for problem in (
            aligned,
            replace(aligned, frames=4, heads=64, taps=2),
            replace(aligned, frames=3, channels=18, heads=3, taps=31),
            replace(aligned, view="misaligned"),
        ):
            yield Case(str(problem), problem.step_inputs, step, problem.exact_step, *problem.tolerances)


def _timings(device: torch.device) -> Iterator[Timing]:
    batch, dtypes = (2, [torch.float32]) if device.type == "cpu" else (32, [torch.float32, torch.float16])
    for dtype, taps in itertools.product(dtypes, (3, 31)):
        x = torch.randn(batch, 1024, 1024, dtype=dtype, device=device, requires_grad=True)
        weight = torch.randn(16, taps, dtype=dtype, device=device, requires_grad=True)
        step = functools.partial(_train, x, weight, torch.randn_like(x))
        name = f"B={batch} C=1024 T=1024 H=16 K={taps}, {dtype_name(dtype)}, forward and backward"
        yield Timing(name, functools.partial(step, lightconv), functools.partial(step, _conv1d))


def _train(x: Tensor, weight: Tensor, dy: Tensor, convolve: Callable[[Tensor, Tensor, int], Tensor]) -> None:
    torch.autograd.grad(convolve(x, weight, weight.shape[-1] // 2), (x, weight), dy)


def _conv1d(x: Tensor, weight: Tensor, padding: int) -> Tensor:
    taps = weight.repeat_interleave(x.shape[1] // len(weight), 0)[:, None]
    return F.conv1d(x, taps, padding=padding, groups=x.shape[1])


def _dynamic_timings(device: torch.device) -> Iterator[Timing]:
    batch = 1 if device.type == "cpu" else 16
    for size in (3, 31):
        x = torch.randn(batch, 512, 1024, device=device, requires_grad=True)
        taps = torch.randn(batch, 512, 16, size, device=device, requires_grad=True)
        step = functools.partial(_train, x, taps, torch.randn_like(x))
        ours = functools.partial(dynamic_conv, layout="BTC", softmax=True)
        name = f"B={batch} C=1024 T=512 H=16 K={size}, float32, forward and backward"
        yield Timing(name, functools.partial(step, ours), functools.partial(step, unfolded))


def unfolded(x: Tensor, taps: Tensor, padding: int) -> Tensor:
    """Centred dynamic convolution in the layout BTC, by `unfold` and a matrix product."""
    windows = F.pad(x, (0, 0, padding, padding)).unfold(1, taps.shape[3], 1).unflatten(2, (taps.shape[2], -1))
    return (windows @ taps.softmax(3)[..., None]).flatten(2)


ENTRIES = [
    Entry("lightconv", kernels, functools.partial(_cases, _problems), _timings),
    Entry("lightconv with SiLU", kernels, functools.partial(_cases, _silu_problems)),
    Entry("lightconv's decoding step", kernels, _step_cases),
    Entry("dynamic_conv", kernels, functools.partial(_cases, _dynamic_problems), _dynamic_timings),
]
