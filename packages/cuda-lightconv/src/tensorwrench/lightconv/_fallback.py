"""The operators on torch's `conv1d`, for where our kernels cannot run. Autograd, `torch.func` and ONNX follow them."""

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.grad import conv1d_weight

from ..native._torch_private import is_tracing
from ._checks import check_length_values, rearranged


def forward(
    x: Tensor, weight: Tensor, bias: Tensor | None, lengths: Tensor | None, padding_l: int, layout: str
) -> Tensor:
    if lengths is not None:
        check_length_values(lengths, x.shape[layout.index("T")])
    if x.numel() == 0:  # `conv1d` refuses it. The parameters still get their gradients, which are zero.
        return (x * weight.sum() + (0 if bias is None else bias.sum())).to(x.dtype).contiguous()
    inside = frames_inside(x, lengths, layout)
    sizes = (*weight.shape, x.shape[layout.index("C")])
    heads, taps, channels = map(int, sizes) if is_tracing() else sizes  # ONNX needs the filter's shape as a constant.
    rows, padding = _padded_rows(masked(x, inside), taps, padding_l, layout)
    weight = weight.to(torch.promote_types(weight.dtype, rows.dtype))  # A head's channels add their gradients in this.
    filters = weight[:, None].expand(heads, channels // heads, taps).reshape(channels, 1, taps).to(rows.dtype)
    y = F.conv1d(rows, filters, None if bias is None else bias.to(rows.dtype), padding=padding, groups=channels)
    return masked(rearranged(y.to(x.dtype), "BCT", layout), inside).contiguous()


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
    if x is None or x.numel() == 0:
        return dx, None if x is None else weight.new_zeros(weight.shape)
    inside = frames_inside(x, lengths, layout)
    rows, padding = _padded_rows(masked(x, inside), taps, padding_l, layout)
    dy = rearranged(masked(dy, inside), layout, "BCT").to(rows.dtype)
    channels = rows.shape[1]
    sums = conv1d_weight(rows, (channels, 1, taps), dy, padding=padding, groups=channels)
    return dx, sums.reshape(heads, channels // heads, taps).sum(
        1, dtype=torch.promote_types(sums.dtype, weight.dtype)
    ).to(weight.dtype)


def frames_inside(x: Tensor, lengths: Tensor | None, layout: str) -> Tensor | None:
    """Return whether each frame is before its row's end, in a shape that broadcasts with x."""
    if lengths is None:
        return None
    frames = torch.arange(x.shape[layout.index("T")], device=x.device)
    inside = frames < lengths.to(x.device, torch.int64)[:, None, None]
    return rearranged(inside, "BCT", layout)


def masked(x: Tensor, inside: Tensor | None) -> Tensor:
    """Multiplying by the mask would keep NaNs."""
    return x if inside is None else torch.where(inside, x, 0)


def _padded_rows(x: Tensor, taps: int, padding_l: int, layout: str) -> tuple[Tensor, int]:
    """Return x as (B, C, T), and the padding that `conv1d` must still add. It can only add as much on both sides."""
    if x.dtype == torch.float16 and x.is_cpu:  # There torch is far slower in float16.
        x = x.float()
    rows, padding_r = rearranged(x, layout, "BCT"), taps - 1 - padding_l
    return (rows, padding_l) if padding_l == padding_r else (F.pad(rows, (padding_l, padding_r)), 0)
