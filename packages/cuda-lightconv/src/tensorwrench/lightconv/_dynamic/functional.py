"""The public function."""

import torch
from torch import Tensor
from torch.fx import Proxy

from .._checks import Layout, check_common, check_input, check_types
from .._functional import autocast
from . import operators
from .fallback import taps_layout


def dynamic_conv(
    x: Tensor,
    taps: Tensor,
    padding_l: int,
    *,
    layout: Layout = "BCT",
    lengths: Tensor | None = None,
    bias: Tensor | None = None,
    softmax: bool = False,
) -> Tensor:
    """Convolve each channel over time, with the taps that its head has at each frame of the result.

    With C channels and H heads, `y[t, c] = bias[c] + sum(taps[t, c // (C // H), k] * x[t + k - padding_l, c])` over the
    K taps, where x is zero outside its frames. Arguments that are not described here are as in `lightconv`.

    Args:
        taps: x's axes with (H, K) in place of C: (B, H, K, T), (B, T, H, K) or (T, B, H, K), with any strides. It has
            x's dtype, or float32 if x has 16 bits. Frames past `lengths` are not read.
        softmax: whether each frame's K taps first pass through a softmax. Those that meet padding take their share.

    >>> x, taps = torch.tensor([[[1.0], [2.0], [3.0]]]), torch.tensor([[[[0.0, 1.0]], [[10.0, 0.0]], [[1.0, 1.0]]]])
    >>> dynamic_conv(x, taps, padding_l=1, layout="BTC").flatten()
    tensor([ 1., 10.,  5.])
    """
    if isinstance(x, Proxy) or isinstance(taps, Proxy) or isinstance(bias, Proxy) or isinstance(lengths, Proxy):
        options = {"layout": layout, "lengths": lengths, "bias": bias, "softmax": softmax}
        return torch.overrides.handle_torch_function(
            dynamic_conv, (x, taps, bias, lengths), x, taps, padding_l, **options
        )
    padding_l = check_types(x, ("taps", taps), bias, lengths, padding_l)
    x, taps, bias = autocast(x, taps, bias)
    check_input(x, layout)
    axis, shape = layout.index("C"), tuple(taps.shape)
    before, after = tuple(x.shape[:axis]), tuple(x.shape[axis + 1 :])
    if len(shape) != 4 or shape[:axis] != before or shape[axis + 2 :] != after or 0 in shape[axis : axis + 2]:
        needed = ", ".join(map(str, (*before, "H", "K", *after)))
        raise ValueError(
            f"taps must have shape ({', '.join(taps_layout(layout))}) = ({needed}) with H and K positive, for x of "
            f"shape {tuple(x.shape)} in layout {layout}, got {shape}"
        )
    check_common(x, ("taps", taps), shape[axis], shape[axis + 1], bias, lengths, padding_l, layout)
    return operators.forward(x, taps, bias, lengths, padding_l, layout, bool(softmax))
