"""The layer in PyTorch's own style, and what it shares with fairseq's."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.fx import Proxy
from torch.nn import functional as F

from ...core._checks import as_int, check_choice
from ...native._memory import is_plain
from .. import _operators
from .._checks import HALVES, LAYOUTS, Layout, check_input, check_lengths, check_tensor, rearranged
from .._fallback import frames_inside, masked
from .._functional import autocast
from .._module import FilterLayer, check_channels
from .._streaming import as_history, require_causal
from .fallback import normalised, taps_layout
from .functional import dynamic_conv


def _query_for(x: Tensor, query: Tensor | None, lengths: Tensor | None, layout: str, sizes: tuple[int, int]) -> Tensor:
    """Check the arguments, and return what the taps are made from, with its features last."""
    if isinstance(x, Proxy):  # `torch.fx` cannot follow a branch on a shape.
        return torch.overrides.handle_torch_function(_query_for, (x,), x, query, lengths, layout, sizes)
    check_channels(x, layout, sizes[0])
    check_input(x, layout)
    needed = tuple(sizes[1] if axis == "C" else size for axis, size in zip(layout, x.shape, strict=True))
    if query is None and sizes[0] != sizes[1]:
        raise ValueError(f"query must have shape {needed}, since query_size is not x's {sizes[0]} channels, got None")
    if query is not None:
        check_tensor("query", query)
        if query.shape != needed:
            raise ValueError(f"query must have shape {needed}, in layout {layout}, got {tuple(query.shape)}")
    if lengths is not None:
        check_tensor("lengths", lengths)
        check_lengths(lengths, x, layout)
    # A NaN past a row's end would reach the projection's gradient.
    query = masked(x if query is None else query, frames_inside(x, lengths, layout))
    return query.movedim(layout.index("C"), 2)


class DynamicLayer(FilterLayer):
    """The projection that predicts the taps, their softmax and dropout, and the bias."""

    conv_bias: nn.Parameter | None

    def _make_parameters(self, query_size: int | None, extra_rows: int, bias: bool, conv_bias: bool, **to: Any) -> None:
        self.query_size = self._channels if query_size is None else as_int("query_size", query_size, least=1)
        self.weight_linear = nn.Linear(self.query_size, extra_rows + self.num_heads * self.kernel_size, bias, **to)
        self.register_parameter("conv_bias", nn.Parameter(torch.empty(self._channels, **to)) if conv_bias else None)
        self._extra_rows = extra_rows
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw a Xavier-uniform projection, and zero the biases."""
        nn.init.xavier_uniform_(self.weight_linear.weight)
        for bias in (self.weight_linear.bias, self.conv_bias):
            if bias is not None:
                nn.init.zeros_(bias)

    def _project(self, x: Tensor, query: Tensor | None, lengths: Tensor | None, layout: str) -> tuple[Tensor, Tensor]:
        """Return the signal to convolve, and its taps."""
        rows = self.weight_linear(_query_for(x, query, lengths, layout, (self._channels, self.query_size)))
        if self._extra_rows:
            x, rows = rows.split([self._extra_rows, self.num_heads * self.kernel_size], 2)
        taps = rows.reshape(rows.shape[0], rows.shape[1], self.num_heads, self.kernel_size)
        return x, taps.permute(0, 2, 3, 1) if layout == "BCT" else taps

    def _dropped(self, taps: Tensor, layout: str) -> tuple[Tensor, bool]:
        """Return the taps, and whether they still need their softmax, which dropout must follow."""
        if not (self.training and self.weight_dropout):
            return taps, bool(self.weight_softmax)
        return F.dropout(normalised(taps, None, layout, self.weight_softmax), self.weight_dropout), False

    def _convolve(self, x: Tensor, taps: Tensor, padding_l: int, layout: Any, lengths: Tensor | None) -> Tensor:
        taps, softmax = self._dropped(taps, layout)
        return dynamic_conv(x, taps, padding_l, layout=layout, lengths=lengths, bias=self.conv_bias, softmax=softmax)

    def _decode(self, x: Tensor, taps: Tensor, name: str, state: Tensor | None) -> tuple[Tensor, Tensor]:
        """Causal decoding, in the layout TBC."""
        taps, softmax = self._dropped(taps, "TBC")
        x, taps, bias = autocast(x, taps, self.conv_bias)
        history, padding_l = as_history(name, state, x, self.kernel_size), self.kernel_size - 1
        if is_plain((x, taps, history)) and len(x) == 1 and x.numel() and not torch.is_grad_enabled():
            # One frame is a lightweight convolution in which every row's heads count as further heads.
            weight = taps.softmax(3, dtype=torch.float32 if taps.dtype in HALVES else None) if softmax else taps
            bias = None if bias is None else bias.repeat(x.shape[1])
            flat = history.flatten(1)[:, None], x.reshape(1, 1, -1), weight.flatten(0, 2)
            y, kept = _operators.step(*flat, bias)
            return y.view(x.shape), kept.view(history.shape)
        window, taps = torch.cat((history, x)), F.pad(taps, (0, 0, 0, 0, 0, 0, padding_l, 0))
        y = dynamic_conv(window, taps, padding_l, layout="TBC", bias=bias, softmax=softmax)
        return y[padding_l:], _operators.next_history(window, x)


class DynamicConv1d(DynamicLayer):
    """A depthwise convolution whose taps a linear layer predicts at each frame. It keeps the number of frames.

    The arguments are those of `LightConv1d`, and `query_size`: the channels of a `query` that the taps are predicted
    from, if that is not the input. The parameters have fairseq's names, `weight_linear.weight` and `conv_bias`.

    >>> layer = DynamicConv1d(8, kernel_size=3, num_heads=2, layout="BTC", causal=True)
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
        query_size: int | None = None,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        check_choice("layout", layout, LAYOUTS)
        super().__init__(("channels", channels), kernel_size, num_heads, weight_softmax, weight_dropout)
        self._make_parameters(query_size, 0, False, bias, device=device, dtype=dtype)
        self.channels = self._channels
        self.layout = layout
        self.causal = causal

    def forward(self, x: Tensor, lengths: Tensor | None = None, query: Tensor | None = None) -> Tensor:
        """Convolve `x`. Frames past `lengths` count as zero, and are zero in the result. `query` has x's layout."""
        padding_l = self.kernel_size - 1 if self.causal else self.kernel_size // 2
        return self._convolve(*self._project(x, query, lengths, self.layout), padding_l, self.layout, lengths)

    def step(self, x: Tensor, state: Tensor | None = None, query: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Convolve the next frames of a causal layer, as `LightConv1d.step` does, and return them and the new state."""
        require_causal(self)
        x, taps = self._project(x, query, None, self.layout)
        taps = rearranged(taps, taps_layout(self.layout), "TBHK")
        y, state = self._decode(rearranged(x, self.layout, "TBC"), taps, "state", state)
        return rearranged(y, "TBC", self.layout).contiguous(), state

    def extra_repr(self) -> str:
        return f"{self._describe('layout', 'causal')}, bias={self.conv_bias is not None}"
