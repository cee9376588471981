"""The operators in plain PyTorch, a tap at a time, so that no K-fold copy is made. Autograd and ONNX follow them."""

import torch
from torch import Tensor

from ...native._torch_private import is_tracing
from .._checks import check_length_values, rearranged
from .._fallback import frames_inside, masked


def forward(
    x: Tensor, taps: Tensor, bias: Tensor | None, lengths: Tensor | None, padding_l: int, layout: str, softmax: bool
) -> Tensor:
    if lengths is not None:
        check_length_values(lengths, x.shape[layout.index("T")])
    inside = frames_inside(x, lengths, layout)
    columns = _columns(normalised(taps, inside, layout, softmax), layout)
    windows = _windows(_by_head(x, taps, inside, layout), len(columns), padding_l)
    y = columns[0] * windows[0]
    for column, window in zip(columns[1:], windows[1:], strict=True):
        y = y + column * window
    return _as_result(y if bias is None else y + bias.reshape(y.shape[2:]), x, inside, layout)


def backward(
    dy: Tensor,
    x: Tensor | None,
    taps: Tensor,
    lengths: Tensor | None,
    padding_l: int,
    layout: str,
    softmax: bool,
    input_gradient: bool,
) -> tuple[Tensor | None, Tensor | None]:
    """Return the input's gradient if `input_gradient`, and that of the taps if `x` is given."""
    inside = frames_inside(dy, lengths, layout)
    weights, upstream = normalised(taps, inside, layout, softmax), _by_head(dy, taps, inside, layout)
    columns, frames = _columns(weights, layout), upstream.shape[1]
    dx = gradient = None
    if input_gradient:
        total = torch.zeros_like(upstream)
        for k, column in enumerate(columns):
            padded = _padded(column * upstream, k, len(columns) - 1 - k)
            total = total + padded.narrow(1, padding_l, frames)
        dx = _as_result(total, dy, inside, layout)
    if x is not None:
        windows = _windows(_by_head(x, taps, inside, layout), len(columns), padding_l)
        products = torch.stack([(upstream * window).sum(3) for window in windows], 3)
        gradient = masked(rearranged(products, "BTHK", taps_layout(layout)), _for_taps(inside, layout))
        gradient = (through_softmax(gradient, weights, layout) if softmax else gradient).to(taps.dtype).contiguous()
    return dx, gradient


def taps_layout(layout: str) -> str:
    return layout.replace("C", "HK")


def normalised(taps: Tensor, inside: Tensor | None, layout: str, softmax: bool) -> Tensor:
    """The taps in the dtype of the sums, and finite past a row's end."""
    taps = masked(taps, _for_taps(inside, layout)).to(torch.promote_types(taps.dtype, torch.float32))
    return taps.softmax(taps_layout(layout).index("K")) if softmax else taps


def through_softmax(gradient: Tensor, shares: Tensor, layout: str) -> Tensor:
    return shares * (gradient - (shares * gradient).sum(taps_layout(layout).index("K"), keepdim=True))


def _for_taps(inside: Tensor | None, layout: str) -> Tensor | None:
    return None if inside is None else inside.unsqueeze(layout.index("C"))


def _columns(taps: Tensor, layout: str) -> list[Tensor]:
    """Each tap, as (B, T, H, 1)."""
    return [column[..., None] for column in rearranged(taps, taps_layout(layout), "BTHK").unbind(3)]


def _by_head(x: Tensor, taps: Tensor, inside: Tensor | None, layout: str) -> Tensor:
    """x as (B, T, H, C / H), in the dtype of the sums."""
    sizes = taps.shape[layout.index("C")], x.shape[layout.index("C")]
    heads, channels = map(int, sizes) if is_tracing() else sizes
    rows = rearranged(masked(x, inside), layout, "BTC").to(torch.promote_types(x.dtype, torch.float32))
    return rows.reshape(rows.shape[0], rows.shape[1], heads, channels // heads)


def _padded(rows: Tensor, before: int, after: int) -> Tensor:
    """Add frames of zeros. `F.pad` refuses an empty axis on torch 2.6."""
    early, late = (rows.new_zeros(rows.shape[0], count, rows.shape[2], rows.shape[3]) for count in (before, after))
    return torch.cat((early, rows, late), 1)


def _windows(rows: Tensor, taps: int, padding_l: int) -> list[Tensor]:
    padded = _padded(rows, padding_l, taps - 1 - padding_l)
    return [padded[:, k : (k + 1 - taps) or None] for k in range(taps)]


def _as_result(rows: Tensor, like: Tensor, inside: Tensor | None, layout: str) -> Tensor:
    rows = rows.reshape(rows.shape[0], rows.shape[1], like.shape[layout.index("C")])
    return masked(rearranged(rows.to(like.dtype), "BTC", layout), inside).contiguous()
