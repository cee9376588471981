"""The public function."""

from typing import Literal

import torch
from torch import Tensor
from torch.fx import Proxy

from ..core._checks import check_choice
from ..native._memory import readable
from . import _kernels, _operators
from ._checks import HALVES, Layout, check_arguments, check_types


def lightconv(
    x: Tensor,
    weight: Tensor,
    padding_l: int,
    *,
    layout: Layout = "BCT",
    lengths: Tensor | None = None,
    bias: Tensor | None = None,
    activation: Literal["silu"] | None = None,
) -> Tensor:
    """Convolve each channel over time with the taps of its head.

    With C channels and H heads, `y[t, c] = bias[c] + sum(weight[c // (C // H), k] * x[t + k - padding_l, c])` over the
    K taps, where x is zero outside its frames.

    Args:
        x: float16, bfloat16, float32 or float64, with any strides. Autocast lowers it as it would for `conv1d`.
        weight: shape (H, K), where H divides C. It has x's dtype, or float32 if x has 16 bits.
        padding_l: frames of left context, in [0, K). K - 1 is causal and K // 2 is centred.
        layout: the order of x's batch, channel and time axes: "BCT", "BTC" or "TBC".
        lengths: integers of shape (B,), on the CPU or on x's device. Later frames count as zero whatever they hold,
            and are zero in the result and in x's gradient.
        bias: shape (C,), in a dtype that `weight` could have.
        activation: "silu" passes each sum through `s * sigmoid(s)` before it is rounded.

    Returns:
        A contiguous tensor of x's shape.

    >>> import torch
    >>> x = torch.tensor([[[1.0, 2.0, 3.0, 4.0]]])
    >>> lightconv(x, torch.tensor([[1.0, 10.0, 100.0]]), padding_l=2)
    tensor([[[100., 210., 321., 432.]]])
    """
    if isinstance(x, Proxy) or isinstance(weight, Proxy) or isinstance(bias, Proxy) or isinstance(lengths, Proxy):
        options = {"layout": layout, "lengths": lengths, "bias": bias, "activation": activation}
        return torch.overrides.handle_torch_function(
            lightconv, (x, weight, bias, lengths), x, weight, padding_l, **options
        )
    if activation is not None:
        check_choice("activation", activation, (None, "silu"))
    padding_l = check_types(x, ("weight", weight), bias, lengths, padding_l)
    x, weight, bias = autocast(x, weight, bias)
    check_arguments(x, weight, bias, lengths, padding_l, layout)
    operator = _operators.forward if activation is None else _operators.silu_forward
    return operator(x, weight, bias, lengths, padding_l, layout)


def backend(device: torch.device | str | int) -> str:
    """Name what runs `lightconv` on `device`: "cuda", "avx512", "avx2", "neon", "portable", or else "pytorch".

    >>> backend("cpu") in ("avx512", "avx2", "neon", "portable")
    True
    """
    return _kernels.kernels.choose(device)[0]


def autocast(x: Tensor, weight: Tensor, bias: Tensor | None) -> tuple[Tensor, Tensor, Tensor | None]:
    """Under autocast, lower x. float32 parameters stay as they are, since the kernels read them directly."""
    kind = "cpu" if x.is_cpu else "cuda" if x.is_cuda else x.device.type
    if kind == "meta" or not torch.is_autocast_enabled(kind) or (x.dtype != torch.float32 and x.dtype not in HALVES):
        return x, weight, bias
    dtype = torch.get_autocast_dtype(kind)
    if x.dtype != dtype or weight.dtype in HALVES or (bias is not None and bias.dtype in HALVES):
        x, weight, bias = readable(("x", "weight", "bias"), (x, weight, bias))
    if weight.dtype != dtype and weight.dtype in HALVES:
        weight = weight.float()
    if bias is not None and bias.dtype != dtype and bias.dtype in HALVES:
        bias = bias.float()
    return x.to(dtype), weight, bias
