"""A CTC model, and the scores that it gives a whole recording."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ...core._checks import as_int
from ...decoding import BeamDecoder, Vocabulary
from .._detection.cutting import Window
from .._hearing.batching import Hearing, Plan
from .._hearing.recording import Audio, Recording, as_recording
from .._hearing.seams import Scored

_FRAME_COUNT_SLACK = 16  # A model's convolutions may add or drop this many frames at the ends.
_UNHEARD_SCORE = -20.0  # The log-probability of a label where the detector finds no speech.
_MOST_FILLED_FRAMES = 1000  # In one piece.


@dataclass(frozen=True)
class AcousticModel:
    """What `transcribe` and `align` need of a CTC model. `load_model` makes one, and so can you.

    Attributes:
        forward: maps a mono float32 waveform on the CPU, (samples,), to logits or log-probabilities, (T, C).
        vocabulary: the text of each class.
        sample_rate: of that waveform.
        frame_samples: the samples from one frame to the next.
        least_frames: shorter audio is padded with silence to this length, which a model's convolutions may need.
    """

    forward: Callable[[Tensor], Tensor]
    vocabulary: Vocabulary
    sample_rate: int
    frame_samples: int
    least_frames: int = 16

    def __post_init__(self) -> None:
        rate = as_int("sample_rate", self.sample_rate, 1)
        if as_int("frame_samples", self.frame_samples, 1) > rate // 2:
            raise ValueError(f"frame_samples must be at most half of sample_rate, {rate}, got {self.frame_samples}")

    def iter_scores(
        self,
        audio: Audio,
        *,
        sample_rate: int | None = None,
        vad: bool = True,
        track: int | None = None,
        channel: int | None = None,
        verbose: bool = False,
    ) -> Iterator[Tensor]:
        """Yield a recording's log-probabilities in consecutive pieces, (T, C) on the CPU.

        Frame `t` of the whole starts at sample `t * frame_samples`. Where a pretrained model is given nothing, since
        nobody speaks, the blank is certain. The arguments are those of `transcribe`.
        """
        return self._scores(as_recording(audio, sample_rate, track, channel), vad, verbose)

    def make_decoder(self, **options: Any) -> BeamDecoder:
        """Return a `BeamDecoder` of this vocabulary, with the language model that came with the model, if any.

        `options` are `BeamDecoder`'s. With `lm`, even `lm=None`, nothing of the model's own language model is used.
        """
        return BeamDecoder(self.vocabulary, **options)

    def _plan(self, vad: bool) -> Plan:
        return Plan()

    def _forward_all(self, waveforms: list[Tensor]) -> Sequence[Tensor]:
        return [self.forward(waveform) for waveform in waveforms]

    def _scores(self, recording: Recording, vad: bool, verbose: bool) -> Iterator[Tensor]:
        plan, end, last_label = self._plan(vad), 0, None
        with contextlib.closing(Hearing([recording], self, plan, self._score)) as hearing:
            for window in hearing.next_recording(verbose):
                yield from self._pause(window.start - end, last_label)
                yield window.scores
                end, last_label = window.end, next((token.label for token in reversed(window.tokens)), None)
        if plan.only_speech:
            yield from self._pause(int(recording.seconds * self.sample_rate) // self.frame_samples - end, None)

    def _pause(self, frames: int, last_label: int | None) -> Iterator[Tensor]:
        """Yield certain blanks. They open with a word gap if the letters before them lack one."""
        gap = self.vocabulary.gap if self.vocabulary.kind == "characters" else None
        for first in range(0, frames, _MOST_FILLED_FRAMES):
            labels = torch.full((min(frames - first, _MOST_FILLED_FRAMES), 1), self.vocabulary.blank)
            if gap is not None and last_label not in (None, gap) and not first:
                labels[0] = gap
            scores = torch.full((len(labels), len(self.vocabulary)), _UNHEARD_SCORE, dtype=torch.float32)
            yield scores.scatter_(1, labels, 0)

    @torch.no_grad()
    def _score(self, windows: list[Window]) -> list[Scored]:
        waveforms = [pad_to(window.samples, self.least_frames * self.frame_samples) for window in windows]
        results = []
        for window, waveform, scores in zip(windows, waveforms, self._forward_all(waveforms), strict=True):
            frames = len(waveform) // self.frame_samples
            if scores.shape[1:] != (len(self.vocabulary),) or abs(len(scores) - frames) > _FRAME_COUNT_SLACK:
                raise ValueError(
                    f"the model must give about {frames} frames of {len(self.vocabulary)} classes for {len(waveform)} "
                    f"samples, but gave shape {tuple(scores.shape)}: check its frame_samples and its vocabulary"
                )
            own = scores[: -(-len(window.samples) // self.frame_samples)]
            results.append(Scored(window.start, own.float().log_softmax(1).cpu(), self.vocabulary.blank))
        return results


def pad_to(waveform: Tensor, samples: int) -> Tensor:
    return torch.nn.functional.pad(waveform, (0, max(samples - len(waveform), 0)))
