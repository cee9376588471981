"""Layers with fairseq's names, arguments and checkpoints, and incremental decoding."""

import uuid
from typing import Any

import torch
from torch import Tensor

from . import _operators
from ._checks import check_arguments, check_tensor
from ._functional import autocast, lightconv
from ._module import BaseLayer

IncrementalState = dict[str, Any]


class _TBCLayer(BaseLayer):
    """Both of fairseq's layers. They differ in their arguments' order and their weight's shape."""

    def __init__(self, input_size: int, padding_l: int | None, *settings: Any, middle: tuple[int, ...]) -> None:
        super().__init__(("input_size", input_size), *settings, middle=middle)
        self.input_size = self._channels
        if isinstance(padding_l, tuple | list):  # fairseq's encoder passes (left, right) for an even kernel size.
            if len(padding_l) != 2 or sum(padding_l) != self.kernel_size - 1:
                raise ValueError(f"a (left, right) padding_l must sum to {self.kernel_size - 1}, got {padding_l}")
            padding_l = padding_l[0]
        self.padding_l = None if padding_l is None else self._checked_padding(padding_l)
        self._name_state()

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
        if incremental_state is not None:
            if lengths is not None:
                raise ValueError("lengths cannot be combined with incremental_state: pass one of the two")
            return self._decode(x, taps, incremental_state)
        if self.padding_l is None and self.kernel_size > 1:
            raise ValueError(
                f"padding_l is None, which only incremental decoding allows: give the layer "
                f"{self.kernel_size - 1} (causal) or {self.kernel_size // 2} (centred)"
            )
        return lightconv(x, taps, self.padding_l or 0, layout="TBC", lengths=lengths, bias=self.bias)

    def reorder_incremental_state(self, incremental_state: IncrementalState, new_order: Tensor) -> None:
        """Keep the batch rows `new_order` of this layer's state, as beam search does after each step."""
        check_tensor("new_order", new_order)
        if new_order.dim() != 1 or new_order.dtype not in (torch.int64, torch.int32):
            raise ValueError(
                f"new_order must be a vector of int64 or int32, got {new_order.dtype} of shape {tuple(new_order.shape)}"
            )
        history = incremental_state.get(self._state_key)
        if history is not None:
            incremental_state[self._state_key] = history.index_select(1, new_order.to(history.device))

    def _decode(self, x: Tensor, taps: Tensor, state: IncrementalState) -> Tensor:
        if not isinstance(state, dict):
            raise TypeError(f"incremental_state must be a dict, got {type(state).__name__}; lengths go by keyword")
        x, taps, bias = autocast(x, taps, self.bias)
        padding_l = self.kernel_size - 1
        check_arguments(x, taps, bias, None, padding_l, "TBC")
        if padding_l == 0:
            return _operators.forward(x, taps, bias, None, 0, "TBC")
        _, batch, channels = x.shape
        history = state.get(self._state_key)
        if history is None:
            history = x.new_zeros(padding_l, batch, channels)
        elif history.shape != (padding_l, batch, channels) or history.dtype != x.dtype or history.device != x.device:
            raise ValueError(
                f"incremental_state holds {history.dtype} of shape {tuple(history.shape)} on {history.device}, but x "
                f"needs {x.dtype} of shape {(padding_l, batch, channels)} on {x.device}: start a new state, or call "
                "reorder_incremental_state"
            )
        y, state[self._state_key] = _operators.step(history, x, taps, bias)
        return y

    def _name_state(self) -> None:
        self._state_key = f"{uuid.uuid4()}.input_buffer"

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Layers stacked with `copy.deepcopy` must not share an entry in the state.
        super().__setstate__(state)
        self._name_state()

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
