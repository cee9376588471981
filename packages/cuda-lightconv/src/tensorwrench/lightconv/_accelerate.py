"""Put the kernels behind a model's depthwise `nn.Conv1d` layers."""

import inspect
import sys
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from ..native._torch_private import CONVOLUTION_METHOD, innermost_function_mode
from ._checks import DTYPES
from ._functional import lightconv


def accelerate(model: nn.Module) -> list[str]:
    """Run each depthwise `nn.Conv1d` of `model` on our kernels, and return the names of those that this call changed.

    A layer qualifies if its groups equal its input and output channels, its stride and dilation are 1, and it pads with
    zeros. It keeps its class, parameters, hooks and results, and follows later changes to its settings. A transposed
    (B, T, C) input is read where it lies, and gives a result that is transposed alike.

    >>> model = nn.Sequential(nn.Conv1d(4, 8, 1), nn.Conv1d(8, 8, 31, padding="same", groups=8))
    >>> accelerate(model)
    ['1']
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, got {type(model).__name__}")
    changed = []
    for name, layer in model.named_modules():
        if not (isinstance(layer, nn.Conv1d) and _calls_torchs_convolution(layer) and _is_plain_depthwise(layer)):
            continue
        setattr(layer, CONVOLUTION_METHOD, _LayerConvolution(layer))
        changed.append(name)
        parent = model.get_submodule(name.rpartition(".")[0])
        if _convolves_without_the_layer(parent) and _enter_redirection not in parent._forward_pre_hooks.values():
            parent.register_forward_pre_hook(_enter_redirection)
            parent.register_forward_hook(_leave_redirection, always_call=True)
    return changed


def _calls_torchs_convolution(layer: nn.Conv1d) -> bool:
    """False once it is accelerated, and for a subclass that convolves in a way of its own."""
    method = getattr(getattr(layer, CONVOLUTION_METHOD, None), "__func__", None)
    names_in_forward = inspect.unwrap(type(layer).forward).__code__.co_names
    reaches_method = CONVOLUTION_METHOD in names_in_forward or "forward" in names_in_forward
    return reaches_method and method is getattr(nn.Conv1d, CONVOLUTION_METHOD, NotImplemented)


def _is_plain_depthwise(layer: nn.Conv1d) -> bool:
    is_depthwise = layer.groups == layer.in_channels == layer.out_channels
    return is_depthwise and _single(layer.stride) == _single(layer.dilation) == 1 and layer.padding_mode == "zeros"


def _single(setting: Any) -> Any:
    """torch takes a setting alone, or in a sequence of one."""
    return setting[0] if isinstance(setting, (tuple, list)) and len(setting) == 1 else setting


def _depthwise_for(weight: Tensor, stride: Any, padding: Any, dilation: Any, groups: int) -> "_Depthwise | None":
    """Return our form of `conv1d` with these arguments, or None if they are not those of a plain depthwise one."""
    if weight.dim() != 3 or (groups, 1) != weight.shape[:2] or _single(stride) != 1 or _single(dilation) != 1:
        return None
    taps, padding = weight.shape[2], _single(padding)
    if padding == "same":
        return _Depthwise((taps - 1) // 2, taps // 2)
    each_side = 0 if padding == "valid" else padding
    return _Depthwise(each_side, each_side) if isinstance(each_side, int) and each_side >= 0 else None


class _LayerConvolution:
    """What a layer calls in place of `conv1d`. It reads the settings at each call. Pickled models name this class."""

    def __init__(self, layer: nn.Conv1d) -> None:
        self.layer = layer

    def __call__(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        layer = self.layer
        ours = _depthwise_for(weight, layer.stride, layer.padding, layer.dilation, layer.groups)
        if ours is None or layer.padding_mode != "zeros":
            return getattr(nn.Conv1d, CONVOLUTION_METHOD)(layer, x, weight, bias)
        return ours(x, weight, bias)


def _convolves_without_the_layer(parent: nn.Module) -> bool:
    """Mamba and its relatives in transformers pass a layer's weight to their file's function `causal_conv1d_fn`."""
    file = type(parent).__module__
    return file.startswith("transformers.") and hasattr(sys.modules[file], "causal_conv1d_fn")


class _Redirection(TorchFunctionMode):
    """Sends this thread's depthwise calls of `conv1d` to our kernels."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (_conv1d if function is torch.conv1d else function)(*args, **(kwargs or {}))


def _conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    ours = _depthwise_for(weight, stride, padding, dilation, groups)
    if ours is None:
        return torch.conv1d(input, weight, bias, stride, padding, dilation, groups)
    return ours(input, weight, bias)


# Pickled models name these two hooks. The compiler cannot follow a mode from one hook to another, so it gets none.
def _enter_redirection(parent: nn.Module, inputs: Any) -> None:
    if not torch.compiler.is_compiling():
        _Redirection().__enter__()


def _leave_redirection(parent: nn.Module, inputs: Any, output: Any) -> None:
    if not torch.compiler.is_compiling() and isinstance(innermost_function_mode(), _Redirection):
        _Redirection().__exit__(None, None, None)


@dataclass(frozen=True)
class _Depthwise:
    """`conv1d` with this many zeros on each side. Models pickled by release 0.2 name this class."""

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
