"""The convolution as its definition states it. The selftest compares every backend with this, in float64."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ._checks import rearranged


def convolve(
    x: Tensor,
    weight: Tensor,
    padding_l: int,
    *,
    layout: str,
    lengths: Tensor | None,
    bias: Tensor | None,
    activation: str | None = None,
    softmax: bool = False,
) -> Tensor:
    """y[b, c, t] = bias[c] + sum over k of weight[b, head of c, k, t] * x[b, c, t + k - padding_l].

    A weight of shape (H, K) is the same for every row and frame.
    """
    rows = rearranged(x, layout, "BCT")
    _, channels, frames = rows.shape
    inside = torch.arange(frames, device=x.device) < (frames if lengths is None else lengths[:, None, None])
    if weight.dim() == 2:
        weight = weight[None, :, :, None]
    else:
        weight = rearranged(weight, layout.replace("C", "HK"), "BHKT").where(inside.unsqueeze(-2), 0)
    _, heads, taps, _ = weight.shape
    padded = F.pad(rows.where(inside, 0), (padding_l, taps - 1 - padding_l))
    y = torch.zeros_like(rows) if bias is None else bias[:, None]
    for k, tap in enumerate((weight.softmax(2) if softmax else weight).unbind(2)):
        y = y + tap.repeat_interleave(channels // heads, dim=1) * padded.narrow(2, k, frames)
    return rearranged((y * y.sigmoid() if activation else y).where(inside, 0), "BCT", layout)
