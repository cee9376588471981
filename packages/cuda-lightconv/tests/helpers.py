"""An independent definition, through conv1d in float64, and a comparison with it."""

import torch
from torch.nn import functional as F

from tensorwrench.lightconv import backend, lightconv
from tensorwrench.lightconv._kernels import kernels

LAYOUTS = ["BCT", "BTC", "TBC"]
HALVES = [torch.float16, torch.bfloat16]
DTYPES = [torch.float32, torch.float64, *HALVES]


def _misaligned(x):
    return x.new_empty(x.numel() + 1)[1:].view(x.shape).copy_(x)


def _framed(x):
    """An aligned slice with NaNs all around it."""
    larger = x.new_full([size + 8 for size in x.shape], torch.nan)
    return larger[1:-7, 1:-7, :-8].copy_(x)


VIEWS = {
    "misaligned": _misaligned,
    "framed": _framed,
    "cropped": lambda x: F.pad(x, (0, 3), value=torch.nan)[..., :-3],
    "stepped": lambda x: torch.stack((x, x * torch.nan), dim=-1)[..., 0],
    "transposed": lambda x: x.transpose(0, 2).contiguous().transpose(0, 2),
    "swapped": lambda x: x.mT.contiguous().mT,
    "one value": lambda x: x[:1, :1, :1].expand(x.shape),
    "expanded first": lambda x: x[:1].expand(x.shape),
    "expanded middle": lambda x: x[:, :1].expand(x.shape),
    "expanded last": lambda x: x[:, :, :1].expand(x.shape),
}


def pretend(device, multiprocessors=1, shared_kib=227):
    """With one multiprocessor, even a small problem gives each block several tiles."""
    if device.type == "cpu":
        kernels.module.configure(multiprocessors, shared_kib * 1024, 75 if shared_kib == 64 else 90)


def from_bct(tensor, layout):
    return tensor.permute(["BCT".index(axis) for axis in layout])


def to_bct(tensor, layout):
    return tensor.permute([layout.index(axis) for axis in "BCT"])


def definition(x, weight, padding_l, layout="BCT", lengths=None, bias=None):
    rows = to_bct(x, layout)
    batch, channels, frames = rows.shape
    heads, taps = weight.shape
    keep = torch.arange(frames) < (torch.full((batch,), frames) if lengths is None else lengths.cpu())[:, None, None]
    padded = F.pad(rows.where(keep, 0), (padding_l, taps - 1 - padding_l))
    y = F.conv1d(
        padded.reshape(-1, heads, channels // heads, padded.shape[2]).transpose(1, 2).flatten(0, 1),
        weight[:, None],
        groups=heads,
    )
    y = y.unflatten(0, (batch, -1)).transpose(1, 2).flatten(1, 2)
    return from_bct((y if bias is None else y + bias[:, None]).where(keep, 0), layout)


def random_input(shape, layout, dtype, device):
    """A contiguous tensor in `layout`, for a shape given as (B, C, T)."""
    return from_bct(torch.randn(shape, dtype=torch.float64), layout).contiguous().to(device, dtype)


def results(function, x, weight, bias, dy, padding_l, layout, lengths):
    """The output, and the gradients of x, the weight and any bias."""
    leaves = [tensor.detach().requires_grad_() for tensor in (x, weight, bias) if tensor is not None]
    bias = None if bias is None else leaves[2]
    y = function(leaves[0], leaves[1], padding_l, layout=layout, lengths=lengths, bias=bias)
    return y.detach(), *torch.autograd.grad(y, leaves, dy)


def compare(x, weight, padding_l, layout="BCT", lengths=None, bias=None, dy=None):
    """Allow each result one rounding to its dtype, plus the accumulator's rounding of the terms that it sums."""
    if dy is None:
        dy = torch.randn(x.shape, dtype=torch.float64).to(x)
    ours = results(lightconv, x, weight, bias, dy, padding_l, layout, lengths)
    wide = [None if tensor is None else tensor.cpu().double() for tensor in (x, weight, bias, dy)]
    exact = results(definition, *wide, padding_l, layout, lengths)
    sizes = results(definition, *[None if t is None else t.abs() for t in wide], padding_l, layout, lengths)
    # Tensor cores take float32 taps as two bfloat16 parts, which hold 16 bits.
    split = x.dtype == torch.bfloat16 and weight.dtype == torch.float32
    summing = 8 * torch.finfo(torch.promote_types(x.dtype, torch.float32)).eps
    if (
        backend(x.device) == "pytorch" and x.dtype == torch.bfloat16
    ):  # conv1d also rounds the taps, and each channel's share of their gradient.
        summing += torch.finfo(x.dtype).eps
    for name, got, want, size, like in zip(
        ["y", "dx", "dw", "db"], ours, exact, sizes, [x, x, weight, bias], strict=False
    ):
        assert (got.shape, got.dtype, got.device) == (like.shape, like.dtype, like.device), name
        info = torch.finfo(got.dtype)
        slack = max(2**-16, summing) if split and name in ("y", "dx") else summing
        bound = info.eps / 2 * (want.abs() + info.smallest_normal * (size > 0)) + slack * size
        wrong = ~((got.cpu().double() - want).abs() <= bound)
        assert not wrong.any(), (
            f"{name}: {int(wrong.sum())} of {wrong.numel()} wrong, from {wrong.nonzero()[0].tolist()}"
        )


def check(
    device,
    shape,
    heads,
    taps,
    padding_l=None,
    layout="BCT",
    dtype=torch.float32,
    *,
    lengths=None,
    bias=False,
    weight_dtype=None,
):
    """Compare on random data of shape (B, C, T). Frames past `lengths` hold NaNs, in x and in dy."""
    x, dy = (random_input(shape, layout, dtype, device) for _ in range(2))
    weight = torch.randn(heads, taps, dtype=torch.float64).to(device, weight_dtype or dtype)
    if lengths is not None:
        for row, length in enumerate(lengths):
            to_bct(x, layout)[row, :, length:] = to_bct(dy, layout)[row, :, length:] = torch.nan
        lengths = torch.tensor(lengths, device=device)
    bias = torch.randn(shape[1]).to(weight) if bias else None
    compare(x, weight, taps // 2 if padding_l is None else padding_l, layout, lengths, bias, dy)
