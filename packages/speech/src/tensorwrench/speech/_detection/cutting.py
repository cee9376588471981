"""Cut a recording into the windows that a model is given. Each starts on a whole frame, so times cannot drift."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .detector import FRAME_SECONDS, SpeechDetector

_OVERLAP_SECONDS = 3
_FIXED_SECONDS = 12  # Models learn from sentences, and adapt to one voice at a time.
_LAST_FIXED_SECONDS = 30  # The last window takes in a short remainder.

# A low threshold keeps speech under music. The click with which music starts passes it, but only for two frames.
_SPEECH_PROBABILITY, _LEAST_SPEECH_FRAMES = 0.2, 4
# A window in which the detector is never sure is left out.
_SURE_PROBABILITY, _LEAST_SURE_FRAMES = 0.5, 2

_LEAD_SECONDS, _TAIL_SECONDS = 0.3, 0.3  # The detector is late for a soft onset, and early for a fading end.
_LEAST_PAUSE_SECONDS = 0.15  # A shorter one may be a stop inside a word.
_BREAK_SECONDS = 1.5  # A pause that no model is given.
_LEAST_WINDOW_SECONDS = 2

# A window ends at the first such pause, or else at its longest. Shorter pauses often lie inside a sentence, where a cut
# costs the model its context. Longer windows mix voices, and a model normalises over its whole input.
_ENDING_PAUSE_SECONDS, _MOST_WINDOW_SECONDS = 1.0, 24


class Window(NamedTuple):
    start: int  # In the model's frames.
    samples: Tensor


def fixed_windows(blocks: Iterable[Tensor], sample_rate: int, frame_samples: int) -> Iterator[Window]:
    """Yield overlapping windows that cover the recording."""
    size = _FIXED_SECONDS * sample_rate // frame_samples
    step = size - _OVERLAP_SECONDS * sample_rate // frame_samples
    start, samples = 0, torch.zeros(0, dtype=torch.float32)
    for block in blocks:
        samples = torch.cat([samples, block])
        while len(samples) > _LAST_FIXED_SECONDS * sample_rate:
            yield Window(start, samples[: size * frame_samples])
            start, samples = start + step, samples[step * frame_samples :]
    if len(samples):
        yield Window(start, samples)


def speech_windows(blocks: Iterable[Tensor], sample_rate: int, frame_samples: int) -> Iterator[Window]:
    """Yield the windows in which somebody speaks. They overlap only where speech has no pause."""
    detector, cutter = SpeechDetector(sample_rate), _Cutter(sample_rate, frame_samples)
    for block in blocks:
        yield from cutter.push(block, detector.push(block, is_last=False), is_last=False)
    nothing = torch.zeros(0, dtype=torch.float32)
    yield from cutter.push(nothing, detector.push(nothing, is_last=True), is_last=True)


class _Cutter:
    """Holds the samples and probabilities that no window has taken yet. Times are seconds in the recording."""

    def __init__(self, sample_rate: int, frame_samples: int) -> None:
        self._frame_samples, self._frame_seconds = frame_samples, frame_samples / sample_rate
        self._samples, self._first_frame = torch.zeros(0, dtype=torch.float32), 0
        self._probabilities, self._first_probability = np.zeros(0, np.float32), 0

    def push(self, block: Tensor, probabilities: np.ndarray, is_last: bool) -> Iterator[Window]:
        self._samples = torch.cat([self._samples, block])
        self._probabilities = np.concatenate([self._probabilities, probabilities])
        known = (self._first_probability + len(self._probabilities)) * FRAME_SECONDS
        while speech := self._stretches_of_speech():
            self._drop_until(speech[0][0] - _LEAD_SECONDS)
            start = self._first_frame * self._frame_seconds
            if not is_last and known < start + _MOST_WINDOW_SECONDS + 2 * _BREAK_SECONDS:
                return
            end, resume = self._choose_end(start, speech)
            frames = round(end / self._frame_seconds) - self._first_frame
            judged = self._probabilities[: round(end / FRAME_SECONDS) - self._first_probability]
            if np.count_nonzero(judged >= _SURE_PROBABILITY) >= _LEAST_SURE_FRAMES:
                yield Window(self._first_frame, self._samples[: frames * self._frame_samples].clone())
            self._drop_until(resume)
        self._drop_until(known - _BREAK_SECONDS)

    def _stretches_of_speech(self) -> list[tuple[float, float]]:
        is_speech = self._probabilities >= _SPEECH_PROBABILITY
        edges = np.flatnonzero(np.diff(is_speech, prepend=False, append=False)).reshape(-1, 2)
        edges = edges[edges[:, 1] - edges[:, 0] >= _LEAST_SPEECH_FRAMES] + self._first_probability
        return [(first * FRAME_SECONDS, end * FRAME_SECONDS) for first, end in edges.tolist()]

    def _choose_end(self, start: float, speech: list[tuple[float, float]]) -> tuple[float, float]:
        """Return where the window from `start` ends, and from where the next one may start."""
        limit = start + _MOST_WINDOW_SECONDS
        resumptions = [*(first for first, _ in speech[1:]), math.inf]
        pauses = []
        for (_, end), resumption in zip(speech, resumptions, strict=True):
            length, is_early = resumption - end, end < start + _LEAST_WINDOW_SECONDS
            if end > limit:
                break
            cut = end + min(_TAIL_SECONDS, length / 2)
            if length >= (_BREAK_SECONDS if is_early else _ENDING_PAUSE_SECONDS):
                return cut, cut
            if length >= _LEAST_PAUSE_SECONDS and not is_early:
                pauses.append((length, cut))
        return (max(pauses)[1],) * 2 if pauses else (limit, limit - _OVERLAP_SECONDS)

    def _drop_until(self, seconds: float) -> None:
        frames = max(round(seconds / self._frame_seconds) - self._first_frame, 0)
        self._samples, self._first_frame = self._samples[frames * self._frame_samples :], self._first_frame + frames
        count = max(round(seconds / FRAME_SECONDS) - self._first_probability, 0)
        self._probabilities, self._first_probability = self._probabilities[count:], self._first_probability + count
