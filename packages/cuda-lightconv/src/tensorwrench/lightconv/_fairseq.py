"""Layers with fairseq's names, arguments and checkpoints."""

from typing import Any

from torch import Tensor

from ._functional import lightconv
from ._module import BaseLayer
from ._streaming import FairseqInterface, IncrementalState


class _TBCLayer(FairseqInterface, BaseLayer):
    """Both of fairseq's layers. They differ in their arguments' order and their weight's shape."""

    def __init__(self, input_size: int, padding_l: int | None, *settings: Any, middle: tuple[int, ...]) -> None:
        super().__init__(("input_size", input_size), *settings, middle=middle)
        self.input_size = self._channels
        self._set_up(padding_l)

    def forward(
        self,
        x: Tensor,
        incremental_state: IncrementalState | None = None,
        unfold: bool = False,
        *,
        lengths: Tensor | None = None,
    ) -> Tensor:
        """Convolve `x`, of shape (T, B, C).

        Args:
            x: a whole sequence or, with `incremental_state`, its next frames, any number of them.
            incremental_state: a dict, empty at first, in which the layer keeps its last `kernel_size - 1` frames.
                The convolution is then causal, whatever `padding_l` is.
            unfold: ignored. In fairseq it picks a route that needs less memory.
            lengths: as in `lightconv`, for whole sequences only.
        """
        taps = self._taps(x, "TBC")
        if incremental_state is None:
            return lightconv(x, taps, self._whole_padding(), layout="TBC", lengths=lengths, bias=self.bias)
        history = self._own_history(incremental_state, lengths)
        y, incremental_state[self._state_key] = self._decode(x, taps, "incremental_state", history)
        return y

    def extra_repr(self) -> str:
        return self._describe("padding_l")


class LightconvLayer(_TBCLayer):
    """fairseq's CUDA layer, for any kernel size, padding and device. Its weight has shape (H, K).

    >>> import torch
    >>> layer = LightconvLayer(8, kernel_size=5, padding_l=4, weight_softmax=True, num_heads=2)
    >>> x, state = torch.randn(6, 3, 8), {}
    >>> chunks = [layer(chunk, incremental_state=state) for chunk in x.split([1, 3, 2])]
    >>> torch.allclose(torch.cat(chunks), layer(x), atol=1e-6)
    True
    """

    def __init__(
        self,
        input_size: int,
        kernel_size: int = 1,
        padding_l: int | None = None,
        weight_softmax: bool = False,
        num_heads: int = 1,
        weight_dropout: float = 0.0,
        bias: bool = False,
    ) -> None:
        super().__init__(input_size, padding_l, kernel_size, num_heads, weight_softmax, weight_dropout, bias, middle=())


class LightweightConv1dTBC(_TBCLayer):
    """fairseq's PyTorch layer, on the same kernels as `LightconvLayer`. Its weight has shape (H, 1, K)."""

    def __init__(
        self,
        input_size: int,
        kernel_size: int = 1,
        padding_l: int | None = None,
        num_heads: int = 1,
        weight_dropout: float = 0.0,
        weight_softmax: bool = False,
        bias: bool = False,
    ) -> None:
        settings = (kernel_size, num_heads, weight_softmax, weight_dropout, bias)
        super().__init__(input_size, padding_l, *settings, middle=(1,))


def LightweightConv(
    input_size: int,
    kernel_size: int = 1,
    padding_l: int | None = None,
    num_heads: int = 1,
    weight_dropout: float = 0.0,
    weight_softmax: bool = False,
    bias: bool = False,
) -> LightweightConv1dTBC:
    """fairseq's factory. It returns a `LightweightConv1dTBC` on every machine, so a seed gives the same model."""
    return LightweightConv1dTBC(input_size, kernel_size, padding_l, num_heads, weight_dropout, weight_softmax, bias)
