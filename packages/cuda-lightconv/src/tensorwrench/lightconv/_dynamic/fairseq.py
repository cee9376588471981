"""Layers with fairseq's names, arguments and checkpoints."""

import math

import torch
from torch import Tensor
from torch.fx import Proxy

from .._streaming import FairseqInterface, IncrementalState
from .module import DynamicLayer


def _without_padding(taps: Tensor, lengths: Tensor | None, padding_l: int, seen: int) -> Tensor:
    """Give the (T, B, H, K) taps that meet padding no share of the softmax. `seen` frames came before the first."""
    if isinstance(taps, Proxy):
        return torch.overrides.handle_torch_function(_without_padding, (taps,), taps, lengths, padding_l, seen)
    own = torch.arange(taps.shape[0], device=taps.device)[:, None, None, None]
    met = own + torch.arange(taps.shape[3], device=taps.device) - padding_l
    ends = taps.shape[0] if lengths is None else lengths.to(taps.device, torch.int64)[:, None, None]
    return taps.masked_fill(((met < -seen) | (met >= ends)) & (own < ends), -math.inf)


class _TBCLayer(FairseqInterface, DynamicLayer):
    """Both of fairseq's layers. They differ in their arguments."""

    def __init__(
        self,
        input_size: int,
        kernel_size: int = 1,
        padding_l: int | None = None,
        num_heads: int = 1,
        weight_dropout: float = 0.0,
        weight_softmax: bool = False,
        renorm_padding: bool = False,
        bias: bool = False,
        conv_bias: bool = False,
        query_size: int | None = None,
        in_proj: bool = False,
    ) -> None:
        super().__init__(("input_size", input_size), kernel_size, num_heads, weight_softmax, weight_dropout)
        if in_proj and query_size not in (None, input_size):
            raise ValueError(f"in_proj projects the input, so query_size must be {input_size}, got {query_size}")
        self._make_parameters(query_size, self._channels if in_proj else 0, bool(bias or in_proj), conv_bias)
        self._set_up(padding_l)
        self.input_size = self._channels
        self.renorm_padding = renorm_padding
        self.in_proj = bool(in_proj)

    def forward(
        self,
        x: Tensor,
        incremental_state: IncrementalState | None = None,
        query: Tensor | None = None,
        unfold: bool | None = None,
        *,
        lengths: Tensor | None = None,
    ) -> Tensor:
        """Convolve `x`, of shape (T, B, C).

        Args:
            x: a whole sequence or, with `incremental_state`, its next frames, any number of them.
            incremental_state: a dict, empty at first, in which the layer keeps its last `kernel_size - 1` frames.
                The convolution is then causal, whatever `padding_l` is.
            query: shape (T, B, query_size). The taps are predicted from it instead of from x.
            unfold: ignored. In fairseq it picks a route that needs less memory.
            lengths: as in `dynamic_conv`, for whole sequences only.
        """
        if self.in_proj and query is not None:
            raise ValueError("query must be None with in_proj=True, which predicts the taps from the input")
        renormalises = self.renorm_padding and self.weight_softmax
        if incremental_state is None:
            padding_l = self._whole_padding()
            x, taps = self._project(x, query, lengths, "TBC")
            taps = _without_padding(taps, lengths, padding_l, 0) if renormalises else taps
            return self._convolve(x, taps, padding_l, "TBC", lengths)
        history, counter = self._own_history(incremental_state, lengths), self._state_key + ".frames"
        x, taps = self._project(x, query, None, "TBC")
        seen = 0 if history is None else incremental_state.get(counter, 0)
        if renormalises and seen < self.kernel_size - 1:
            taps = _without_padding(taps, None, self.kernel_size - 1, seen)
        y, incremental_state[self._state_key] = self._decode(x, taps, "incremental_state", history)
        if renormalises:
            incremental_state[counter] = seen + len(x)
        return y

    def extra_repr(self) -> str:
        return f"{self._describe('padding_l', 'renorm_padding', 'in_proj')}, conv_bias={self.conv_bias is not None}"


class DynamicConv1dTBC(_TBCLayer):
    """fairseq's PyTorch layer, on our kernels. `bias` is the projection's, and `conv_bias` the result's.

    >>> import torch
    >>> layer = DynamicConv1dTBC(8, kernel_size=5, padding_l=4, num_heads=2, weight_softmax=True)
    >>> x, state = torch.randn(6, 3, 8), {}
    >>> chunks = [layer(chunk, incremental_state=state) for chunk in x.split([1, 3, 2])]
    >>> torch.allclose(torch.cat(chunks), layer(x), atol=1e-6)
    True
    """

    def reset_parameters(self) -> None:
        """Draw the projection as `nn.Linear` does, and zero `conv_bias`."""
        super().reset_parameters()
        self.weight_linear.reset_parameters()


class DynamicconvLayer(_TBCLayer):
    """fairseq's CUDA layer, for any kernel size, padding and device."""

    def __init__(
        self,
        input_size: int,
        kernel_size: int = 1,
        padding_l: int | None = None,
        weight_softmax: bool = False,
        num_heads: int = 1,
        weight_dropout: float = 0.0,
        bias: bool = False,
        renorm_padding: bool = False,
        conv_bias: bool = False,
        query_size: int | None = None,
    ) -> None:
        settings = (num_heads, weight_dropout, weight_softmax, renorm_padding, bias, conv_bias, query_size)
        super().__init__(input_size, kernel_size, padding_l, *settings)


def DynamicConv(
    input_size: int,
    kernel_size: int = 1,
    padding_l: int | None = None,
    num_heads: int = 1,
    weight_dropout: float = 0.0,
    weight_softmax: bool = False,
    renorm_padding: bool = False,
    bias: bool = False,
    conv_bias: bool = False,
    query_size: int | None = None,
    in_proj: bool = False,
) -> DynamicConv1dTBC:
    """fairseq's factory. It returns a `DynamicConv1dTBC` on every machine, so a seed gives the same model."""
    settings = (num_heads, weight_dropout, weight_softmax, renorm_padding, bias, conv_bias, query_size, in_proj)
    return DynamicConv1dTBC(input_size, kernel_size, padding_l, *settings)
