"""Causal decoding. A state is the last K - 1 frames of the input, as a contiguous tensor of shape (K - 1, B, C)."""

import uuid
from typing import Any

import torch
from torch import Tensor, nn

from ..core._checks import as_int
from ._checks import check_padding, check_tensor

IncrementalState = dict[str, Any]


def as_history(name: str, state: Tensor | None, x: Tensor, taps: int) -> Tensor:
    """Check a state against x, of shape (T, B, C). None stands for zeros."""
    shape = (taps - 1, *x.shape[1:])
    if state is None or taps == 1:
        return x.new_zeros(shape)
    check_tensor(name, state)
    if state.shape != shape or state.dtype != x.dtype or state.device != x.device:
        raise ValueError(
            f"{name} holds {state.dtype} of shape {tuple(state.shape)} on {state.device}, but x needs {x.dtype} of "
            f"shape {shape} on {x.device}: start a new state, or reorder this one"
        )
    return state


def require_causal(layer: Any) -> None:
    if not layer.causal and layer.kernel_size > 2:
        raise ValueError(
            f"step needs a layer with causal=True, got one that looks {(layer.kernel_size - 1) // 2} ahead"
        )


class FairseqInterface(nn.Module):
    """fairseq's padding, and its incremental state: one dict for a whole model, with an entry for each layer."""

    kernel_size: int
    padding_l: int | None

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

    def _set_up(self, padding_l: Any) -> None:
        if isinstance(padding_l, tuple | list):  # fairseq's encoder passes (left, right) for an even kernel size.
            if len(padding_l) != 2 or sum(padding_l) != self.kernel_size - 1:
                raise ValueError(f"a (left, right) padding_l must sum to {self.kernel_size - 1}, got {padding_l}")
            padding_l = padding_l[0]
        if padding_l is not None:
            padding_l = as_int("padding_l", padding_l)
            check_padding(padding_l, self.kernel_size)
        self.padding_l = padding_l
        self._name_state()

    def _whole_padding(self) -> int:
        if self.padding_l is None and self.kernel_size > 1:
            raise ValueError(
                f"padding_l is None, which only incremental decoding allows: give the layer "
                f"{self.kernel_size - 1} (causal) or {self.kernel_size // 2} (centred)"
            )
        return self.padding_l or 0

    def _own_history(self, state: IncrementalState, lengths: Tensor | None) -> Tensor | None:
        if lengths is not None:
            raise ValueError("lengths cannot be combined with incremental_state: pass one of the two")
        if not isinstance(state, dict):
            raise TypeError(f"incremental_state must be a dict, got {type(state).__name__}; lengths go by keyword")
        return state.get(self._state_key)

    def _name_state(self) -> None:
        self._state_key = f"{uuid.uuid4()}.input_buffer"

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Layers stacked with `copy.deepcopy` must not share an entry in the state.
        super().__setstate__(state)
        self._name_state()
