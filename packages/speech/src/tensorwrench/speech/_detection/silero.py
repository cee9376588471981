"""Run Silero VAD's published weights in plain torch, many frames at a time.

The package is never imported: that would set torch to one thread, and its loader needs TorchScript or ONNX Runtime.
"""

import functools
import importlib.util
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from ...serialization import load_safetensors

RATE = 16000
FRAME = 512  # Samples for each probability.
CONTEXT = 64  # Samples before a frame that the network also sees.

State = tuple[Tensor, Tensor] | None

_STRIDES = (1, 2, 2, 1)


class Silero:
    """A spectrogram, four convolutions within each frame, and an LSTM across the frames."""

    def __init__(self, weights: dict[str, Tensor]) -> None:
        self._weights = weights
        width = weights["lstm_cell.weight_hh"].shape[1]
        self._lstm = torch.nn.LSTM(width, width, batch_first=True, device="meta")  # It draws no random numbers there.
        own = {name: weights[f"lstm_cell.{name.removesuffix('_l0')}"] for name in self._lstm.state_dict()}
        self._lstm.load_state_dict(own, assign=True)

    @torch.no_grad()
    @torch.autocast("cpu", enabled=False)
    def __call__(self, frames: Tensor, state: State = None) -> tuple[Tensor, State]:
        """Map (N, T, CONTEXT + FRAME) samples to the probabilities of speech, (N, T), and the state after them."""
        weights, basis = self._weights, self._weights["stft_conv.weight"][:, 0]
        padded = functional.pad(frames, (0, CONTEXT), mode="reflect").flatten(0, 1)
        spectrum = padded.unfold(1, basis.shape[1], basis.shape[1] // 2) @ basis.T
        features = torch.hypot(*spectrum.chunk(2, 2)).transpose(1, 2)
        for number, stride in enumerate(_STRIDES, 1):
            weight, bias = weights[f"conv{number}.weight"], weights[f"conv{number}.bias"]
            features = functional.conv1d(features, weight, bias, stride, padding=1).relu()
        hidden, state = self._lstm(features.reshape(*frames.shape[:2], -1), state)
        return (hidden.relu() @ weights["final_conv.weight"].flatten() + weights["final_conv.bias"]).sigmoid(), state


@functools.cache
def load_silero() -> Silero:
    package = importlib.util.find_spec("silero_vad")
    if package is None or package.origin is None:
        raise ModuleNotFoundError(
            "finding speech needs silero-vad, which is not installed: run `pip install silero-vad`"
        )
    return Silero(load_safetensors(Path(package.origin).with_name("data") / "silero_vad_16k.safetensors"))
