"""The layer in PyTorch's own style, and what it shares with fairseq's."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.fx import Proxy
from torch.nn import functional as F

from ..core._checks import as_int, check_choice
from ..native._memory import check_storage
from . import _operators
from ._checks import HALVES, LAYOUTS, Layout, check_arguments, check_tensor, rearranged
from ._functional import autocast, lightconv
from ._streaming import as_history, require_causal


def check_channels(x: Tensor, layout: str, channels: int) -> None:
    check_tensor("x", x)
    if x.dim() != 3 or x.shape[layout.index("C")] != channels:
        raise ValueError(f"x must have layout {layout} with C = {channels}, got shape {tuple(x.shape)}")


def _taps_for(x: Tensor, weight: Tensor, layout: str, channels: int, softmax: bool, dropout: float) -> Tensor:
    if isinstance(x, Proxy) or isinstance(weight, Proxy):  # `torch.fx` cannot follow a branch on a shape or a dtype.
        arguments = (x, weight, layout, channels, softmax, dropout)
        return torch.overrides.handle_torch_function(_taps_for, (x, weight), *arguments)
    check_channels(x, layout, channels)
    if softmax or dropout:
        check_storage("weight", weight)
    taps = weight.squeeze(1) if weight.dim() == 3 else weight
    if softmax:
        taps = taps.softmax(1, dtype=torch.float32 if taps.dtype in HALVES else None)
    return F.dropout(taps, dropout) if dropout else taps


class FilterLayer(nn.Module):
    """The settings that every layer has."""

    def __init__(
        self, channels: tuple[str, int], kernel_size: int, num_heads: int, weight_softmax: bool, weight_dropout: float
    ) -> None:
        """`channels` is that argument's name and value."""
        super().__init__()
        for name, value in (channels, ("kernel_size", kernel_size), ("num_heads", num_heads)):
            as_int(name, value, least=1)
        if channels[1] % num_heads:
            raise ValueError(f"num_heads must divide {channels[0]}, {channels[1]}, got {num_heads}")
        if not hasattr(weight_dropout, "__float__") or not 0 <= weight_dropout <= 1:
            raise ValueError(f"weight_dropout must be a number in [0, 1], got {weight_dropout!r}")
        self._channels = int(channels[1])
        self.kernel_size = int(kernel_size)
        self.num_heads = int(num_heads)
        self.weight_softmax = weight_softmax
        self.weight_dropout = weight_dropout

    def _describe(self, *names: str) -> str:
        names = ("kernel_size", "num_heads", *names, "weight_softmax", "weight_dropout")
        return ", ".join([str(self._channels), *(f"{name}={getattr(self, name)!r}" for name in names)])


class BaseLayer(FilterLayer):
    """Learned taps, their softmax and dropout, and checkpoints with weights of either shape."""

    def __init__(
        self,
        channels: tuple[str, int],
        kernel_size: int,
        num_heads: int,
        weight_softmax: bool,
        weight_dropout: float,
        bias: bool,
        *,
        middle: tuple[int, ...] = (),
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        """`middle` goes between the weight's two axes."""
        super().__init__(channels, kernel_size, num_heads, weight_softmax, weight_dropout)
        self.weight = nn.Parameter(torch.empty(num_heads, *middle, kernel_size, device=device, dtype=dtype))
        self.bias: nn.Parameter | None
        self.register_parameter(
            "bias", nn.Parameter(torch.empty(self._channels, device=device, dtype=dtype)) if bias else None
        )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw Xavier-uniform weights, and zero the bias."""
        nn.init.xavier_uniform_(self.weight)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def _taps(self, x: Tensor, layout: str) -> Tensor:
        """Check `x`, and return the (H, K) taps for this call."""
        dropout = self.weight_dropout if self.training else 0
        return _taps_for(x, self.weight, layout, self._channels, self.weight_softmax, dropout)

    def _decode(self, x: Tensor, taps: Tensor, name: str, state: Tensor | None) -> tuple[Tensor, Tensor]:
        """Causal decoding, in the layout TBC."""
        x, taps, bias = autocast(x, taps, self.bias)
        check_arguments(x, taps, bias, None, self.kernel_size - 1, "TBC")
        return _operators.step(as_history(name, state, x, self.kernel_size), x, taps, bias)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        weight = state_dict.get(prefix + "weight")
        shapes = [(self.num_heads, self.kernel_size), (self.num_heads, 1, self.kernel_size)]
        if isinstance(weight, Tensor) and weight.shape != self.weight.shape and weight.shape in shapes:
            state_dict[prefix + "weight"] = weight.reshape(self.weight.shape)
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)

    def _describe(self, *names: str) -> str:
        return f"{super()._describe(*names)}, bias={self.bias is not None}"


class LightConv1d(BaseLayer):
    """A depthwise convolution whose channels share taps in `num_heads` groups. It keeps the number of frames.

    Args:
        channels: the input's and the output's channels.
        kernel_size: the number of taps.
        num_heads: how many sets of taps there are. It must divide `channels`.
        layout: the order of the input's batch, channel and time axes: "BCT", "BTC" or "TBC".
        causal: whether a frame sees only itself and earlier ones. Otherwise it sees `kernel_size // 2` earlier ones.
        weight_softmax: whether each head's taps pass through a softmax, as in the paper.
        weight_dropout: the chance that a tap is dropped in a training call, after the softmax.
        bias: whether to add a learned value to each channel.

    >>> import torch
    >>> layer = LightConv1d(8, kernel_size=3, num_heads=2, layout="BTC", causal=True)
    >>> layer(torch.randn(2, 5, 8), lengths=torch.tensor([5, 3])).shape
    torch.Size([2, 5, 8])
    """

    def __init__(
        self,
        channels: int,
        kernel_size: int,
        num_heads: int = 1,
        *,
        layout: Layout = "BCT",
        causal: bool = False,
        weight_softmax: bool = True,
        weight_dropout: float = 0.0,
        bias: bool = False,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        check_choice("layout", layout, LAYOUTS)
        settings = (kernel_size, num_heads, weight_softmax, weight_dropout, bias)
        super().__init__(("channels", channels), *settings, device=device, dtype=dtype)
        self.channels = self._channels
        self.layout = layout
        self.causal = causal

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Convolve `x`. Frames past `lengths` count as zero, and are zero in the result."""
        padding_l = self.kernel_size - 1 if self.causal else self.kernel_size // 2
        return lightconv(x, self._taps(x, self.layout), padding_l, layout=self.layout, lengths=lengths, bias=self.bias)

    def step(self, x: Tensor, state: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Convolve the next frames of a causal layer, any number of them, and return them and the new state.

        A state is the last `kernel_size - 1` input frames, as (kernel_size - 1, B, C) in every layout. None, or zeros,
        starts a sequence. The old state is left as it was.

        >>> import torch
        >>> layer, x = LightConv1d(8, 3, layout="BTC", causal=True), torch.randn(2, 5, 8)
        >>> _, state = layer.step(x[:, :4])
        >>> y, state = layer.step(x[:, 4:], state)
        >>> torch.allclose(y, layer(x)[:, 4:], atol=1e-6)
        True
        """
        require_causal(self)
        taps = self._taps(x, self.layout)
        y, state = self._decode(rearranged(x, self.layout, "TBC"), taps, "state", state)
        return rearranged(y, "TBC", self.layout).contiguous(), state

    def extra_repr(self) -> str:
        return self._describe("layout", "causal")
