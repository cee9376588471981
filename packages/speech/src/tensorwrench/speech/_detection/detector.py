"""The probability of speech in each 32 ms of a recording, whatever its level and its sample rate."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...core._optional import require
from .silero import CONTEXT, FRAME, RATE, State, load_silero

FRAME_SECONDS = FRAME / RATE

_LEVEL_REACH = 31  # In frames, so a second.
_USUAL_LEVEL = 0.1
_LEAST_LEVEL = 1e-4  # Three steps of 16-bit audio. Rounding noise is not amplified to the level of speech.


class SpeechDetector:
    """Takes a recording in blocks of any size.

    Silero VAD misses quiet speech, so each frame is scaled by the loudest one within a second of it.
    """

    def __init__(self, sample_rate: int) -> None:
        self._network = load_silero()
        self._resampler = None
        if sample_rate != RATE:
            self._resampler = require("soxr", "Resampling audio").ResampleStream(sample_rate, RATE, 1)
        self._state: State = None
        # The frames that were already judged come first, as far back as their level counts.
        self._samples = torch.zeros(CONTEXT + _LEVEL_REACH * FRAME, dtype=torch.float32)

    def push(self, block: Tensor, is_last: bool) -> np.ndarray:
        """Return the probabilities of the next frames. They lag a second behind the samples until the last block."""
        if self._resampler is not None:
            block = torch.from_numpy(self._resampler.resample_chunk(block.contiguous().numpy(), last=is_last))
        samples = torch.cat([self._samples, block])
        if is_last:
            samples = functional.pad(samples, (0, (CONTEXT - len(samples)) % FRAME + _LEVEL_REACH * FRAME))
        count = max((len(samples) - CONTEXT) // FRAME - 2 * _LEVEL_REACH, 0)
        self._samples = samples[count * FRAME :]
        if not count:
            return np.zeros(0, np.float32)
        frames = samples.unfold(0, CONTEXT + FRAME, FRAME)
        levels = frames.std(1).unfold(0, 2 * _LEVEL_REACH + 1, 1).amax(1).clamp(min=_LEAST_LEVEL)
        scaled = frames[_LEVEL_REACH:-_LEVEL_REACH] * (_USUAL_LEVEL / levels[:, None])
        probabilities, self._state = self._network(scaled[None], self._state)
        return probabilities[0].numpy()
