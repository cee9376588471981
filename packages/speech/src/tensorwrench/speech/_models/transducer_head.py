"""A transducer's prediction and joint networks, one step at a time."""

from typing import Any

import torch
from torch import Tensor


class TransducerHead:
    """They run in float32 whatever the encoder does, since they are small and half precision ties their scores.

    A state is (N, 1 + 2 * layers, width): the prediction, and then each LSTM layer's hidden state and cell.
    """

    def __init__(self, module: Any) -> None:
        self._decoder, self._joint = module.decoder.float(), module.joint.float()
        self._classes: int = module.config.vocab_size
        self.blank: int = module.config.blank_token_id
        self.most_tokens_in_frame: int = module.config.max_symbols_per_step
        durations = getattr(module.config, "durations", None)
        self._durations = None if durations is None else torch.tensor(durations, device=module.device)

    def start(self, rows: int) -> Tensor:
        lstm, weight = self._decoder.lstm, self._decoder.embedding.weight
        nothing = weight.new_zeros(1, 1 + 2 * lstm.num_layers, lstm.hidden_size)
        return self.advance(nothing, torch.tensor([self.blank], device=weight.device)).repeat(rows, 1, 1)

    def advance(self, states: Tensor, labels: Tensor) -> Tensor:
        """Return the states after one more label. For a single step, `nn.LSTM` would repack its weights each time."""
        hidden, parts = self._decoder.embedding(labels), []
        for layer, weights in enumerate(self._decoder.lstm.all_weights):
            hidden, cell = torch.lstm_cell(hidden, (states[:, 1 + 2 * layer], states[:, 2 + 2 * layer]), *weights)
            parts += [hidden, cell]
        return torch.stack([self._decoder.decoder_projector(hidden), *parts], 1)

    def score(self, frames: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
        """Return the labels' log-probabilities, and the likeliest number of frames to move on. In RNN-T that is 0."""
        logits = self._joint(decoder_hidden_states=states[:, 0], encoder_hidden_states=frames)
        log_probs = logits[:, : self._classes].log_softmax(1)
        if self._durations is None:
            return log_probs, torch.zeros(len(frames), dtype=torch.int64, device=frames.device)
        return log_probs, self._durations[logits[:, self._classes :].argmax(1)]
