"""The convolution as its definition states it. The selftest compares every backend with this, in float64."""

import torch
from torch import Tensor
from torch.nn import functional as F


def convolve(
    x: Tensor, weight: Tensor, padding_l: int, *, layout: str, lengths: Tensor | None, bias: Tensor | None
) -> Tensor:
    """y[b, c, t] = bias[c] + sum over k of weight[head of c, k] * x[b, c, t + k - padding_l]."""
    heads, taps = weight.shape
    rows = x.permute([layout.index(axis) for axis in "BCT"])
    _, channels, frames = rows.shape
    inside = torch.arange(frames, device=x.device) < (frames if lengths is None else lengths[:, None, None])
    padded = F.pad(rows.where(inside, 0), (padding_l, taps - 1 - padding_l))
    channel_taps = weight.repeat_interleave(channels // heads, dim=0)
    y = torch.zeros_like(rows) if bias is None else bias[:, None]
    for k in range(taps):
        y = y + channel_taps[:, k, None] * padded.narrow(2, k, frames)
    return y.where(inside, 0).permute(["BCT".index(axis) for axis in layout])
