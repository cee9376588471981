"""The operators in plain PyTorch. They state the meaning, and serve where no kernel can."""

import torch
from torch import Tensor
from torch.nn import functional as F


def forward(
    x: Tensor, weight: Tensor, bias: Tensor | None, lengths: Tensor | None, padding_l: int, layout: str
) -> Tensor:
    """y[b, c, t] = bias[c] + sum over k of weight[head of c, k] * x[b, c, t + k - padding_l]."""
    heads, taps = weight.shape
    rows = _to_rows(x, lengths, layout)
    frames = rows.shape[2]
    padded = F.pad(rows, (padding_l, taps - 1 - padding_l))
    channel_taps = weight.to(rows.dtype).repeat_interleave(rows.shape[1] // heads, dim=0)
    y = sum((channel_taps[:, k, None] * padded.narrow(2, k, frames) for k in range(taps)), torch.zeros_like(rows))
    if bias is not None:
        y = y + bias[:, None]
    y = masked(y, lengths, "BCT").permute(["BCT".index(axis) for axis in layout])
    return y.to(x.dtype).contiguous()


def backward(
    dy: Tensor,
    x: Tensor | None,
    weight: Tensor,
    lengths: Tensor | None,
    padding_l: int,
    layout: str,
    input_gradient: bool,
) -> tuple[Tensor | None, Tensor | None]:
    """Return the input's gradient if `input_gradient`, and the weight's if `x` is given."""
    heads, taps = weight.shape
    dx = forward(dy, weight.flip(1), None, lengths, taps - 1 - padding_l, layout) if input_gradient else None
    if x is None:
        return dx, None
    rows = _to_rows(dy, lengths, layout)
    _, channels, frames = rows.shape
    padded = F.pad(_to_rows(x, lengths, layout), (padding_l, taps - 1 - padding_l))
    sums = torch.stack([(rows * padded.narrow(2, k, frames)).sum((0, 2)) for k in range(taps)], dim=1)
    return dx, sums.reshape(heads, channels // heads, taps).sum(1).to(weight.dtype)


def masked(x: Tensor, lengths: Tensor | None, layout: str) -> Tensor:
    """Select the frames before each row's end. Multiplying by a mask would keep NaNs."""
    if lengths is None:
        return x
    frames = torch.arange(x.shape[layout.index("T")], device=x.device)
    keep = frames < lengths.to(x.device, torch.int64)[:, None, None]
    return torch.where(keep.permute(["BCT".index(axis) for axis in layout]), x, 0)


def _to_rows(x: Tensor, lengths: Tensor | None, layout: str) -> Tensor:
    rows = masked(x, lengths, layout).permute([layout.index(axis) for axis in "BCT"])
    return rows.to(torch.promote_types(x.dtype, torch.float32))
