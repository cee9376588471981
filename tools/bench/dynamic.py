"""Dynamic convolution beside its two forms in plain PyTorch, and beside the time that moving its bytes takes."""

from collections.abc import Iterator

import torch
from torch import Tensor

from tensorwrench.lightconv import backend, dynamic_conv
from tensorwrench.lightconv._selftest import unfolded

from .harness import Options, Table, race
from .lightconv import HEADS, Case, agree, training


def ours(x: Tensor, taps: Tensor) -> Tensor:
    return dynamic_conv(x, taps, taps.shape[3] // 2, layout="BTC", softmax=True)


def by_unfolding(x: Tensor, taps: Tensor) -> Tensor:
    return unfolded(x, taps, taps.shape[3] // 2)


def by_band_matrix(x: Tensor, taps: Tensor) -> Tensor:
    _, frames, heads, size = taps.shape
    # Read with one element less in each row, these rows slant into a band.
    padded = torch.nn.functional.pad(taps.softmax(3).transpose(1, 2), (0, frames))
    band = padded.flatten(2)[..., :-frames].unflatten(2, (frames, -1))[..., size // 2 : size // 2 + frames]
    return (band @ x.unflatten(2, (heads, -1)).transpose(1, 2)).transpose(1, 2).flatten(2)


def times(case: Case, options: Options) -> tuple[float, float, float]:
    """Ours, that of moving the bytes, and the faster peer's."""
    x, _, dy = case.tensors(options)
    taps = torch.randn(*x.shape[:2], HEADS, case.taps, dtype=x.dtype, device=x.device, requires_grad=True)
    steps = {function.__name__: training(function, x, taps, dy) for function in (ours, by_unfolding, by_band_matrix)}
    for peer in ("by_unfolding", "by_band_matrix"):
        for result, expected in zip(steps["ours"](), steps[peer](), strict=True):
            agree(result, expected, case)
    # The taps are read twice, and their gradient is written.
    plain, flat, out, flat_out = x.detach(), taps.detach(), torch.empty_like(dy), torch.empty_like(taps)
    other = flat.clone()
    steps["bytes"] = lambda: (out.copy_(plain), torch.add(plain, dy, out=out), torch.add(flat, other, out=flat_out))
    seconds = race(steps, options, rounds=5)
    return seconds.pop("ours"), seconds.pop("bytes"), min(seconds.values())


def run(options: Options) -> Iterator[Table]:
    assert backend(options.device) != "pytorch", f"no kernel serves {options.device}"
    on_gpu = options.device.type == "cuda"
    title = "Dynamic convolution with softmax, forward and backward, C=1024, H=16"
    peers, moving = (
        Table(title, "The faster of unfold and band matrix"),
        Table("Dynamic convolution, beside moving its bytes", "Moving the bytes"),
    )
    for dtype in (torch.float16, torch.float32) if on_gpu else (torch.float32,):
        for taps in (3, 7, 31):
            case = Case(64 if on_gpu else 8, 512, taps, dtype, "BTC")
            seconds, floor, peer = times(case, options)
            peers.add(str(case), seconds, peer, 1 if on_gpu else 10)
            moving.add(str(case), seconds, floor, 1 / 1.5 if on_gpu else None)
    yield from (peers, moving)
