"""Put the kernels behind a model's depthwise `nn.Conv1d` layers."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..native._torch_private import CONVOLUTION_METHOD
from ._checks import DTYPES
from ._functional import lightconv


def accelerate(model: nn.Module) -> list[str]:
    """Run each depthwise `nn.Conv1d` of `model` on our kernels, and return the names of those that this call changed.

    A layer qualifies if its groups equal its input and output channels, its stride and dilation are 1, and it pads with
    zeros. It keeps its class, parameters, hooks and results. A transposed (B, T, C) input is read where it lies, and
    gives a result that is transposed alike. A model that only reads a layer's weight gains nothing.

    >>> model = nn.Sequential(nn.Conv1d(4, 8, 1), nn.Conv1d(8, 8, 31, padding="same", groups=8))
    >>> accelerate(model)
    ['1']
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, got {type(model).__name__}")
    changed = []
    for name, layer in model.named_modules():
        if isinstance(layer, nn.Conv1d) and _qualifies(layer):
            setattr(layer, CONVOLUTION_METHOD, _Depthwise(*_padding(layer)))
            changed.append(name)
    return changed


def _qualifies(layer: nn.Conv1d) -> bool:
    is_plain = getattr(getattr(layer, CONVOLUTION_METHOD, None), "__func__", None) is getattr(
        nn.Conv1d, CONVOLUTION_METHOD, NotImplemented
    )
    is_depthwise = layer.groups == layer.in_channels == layer.out_channels
    return is_plain and is_depthwise and (*layer.stride, *layer.dilation, layer.padding_mode) == (1, 1, "zeros")


def _padding(layer: nn.Conv1d) -> tuple[int, int]:
    if layer.padding == "same":
        return (layer.kernel_size[0] - 1) // 2, layer.kernel_size[0] // 2
    each = 0 if isinstance(layer.padding, str) else layer.padding[0]
    return each, each


@dataclass(frozen=True)
class _Depthwise:
    """What a layer calls in place of `conv1d`. Pickled models name this class."""

    left: int
    right: int

    def __call__(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if x.dim() == 2:
            return self(x[None], weight, bias)[0]
        channels, _, taps = weight.shape
        extra = self.left + self.right + 1 - taps  # The frames that the result has more than x.
        if x.dim() != 3 or x.dtype not in DTYPES or x.shape[1] != channels or x.shape[2] <= max(-extra, 0):
            return F.conv1d(F.pad(x, (self.left, self.right)), weight, bias, groups=channels)  # Or torch's own error.

        def convolve(frames: Tensor, padding_l: int) -> Tensor:
            if x.stride(1) == 1 and x.stride(2) != 1:
                return lightconv(frames.mT, weight.squeeze(1), padding_l, layout="BTC", bias=bias).mT
            return lightconv(frames, weight.squeeze(1), padding_l, bias=bias)

        early = max(self.left + 1 - taps, 0)  # Frames that see nothing but padding.
        y = convolve(x, self.left - early)
        if extra <= 0:
            return y if extra == 0 else y[..., :extra].clone()
        last = F.pad(x[..., -taps:], (0, extra - early))
        parts = [y, convolve(last, self.left - early)[..., early - extra :]]
        if early:
            parts.insert(0, convolve(x.new_zeros(len(x), channels, early), 0))
        return torch.cat(parts, 2) if y.is_contiguous() else torch.cat([part.mT for part in parts], 1).mT
