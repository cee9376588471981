"""A CTC model that is given overlapping windows of a recording."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor
from tqdm import tqdm

from ...core._checks import as_int
from ...core.paths import PathLike
from ...ctc import Vocabulary
from ...serialization import AudioReader

_WINDOW_SECONDS = 12  # Models learn from sentences, and adapt to one voice at a time.
_OVERLAP_SECONDS = 3
_LAST_WINDOW_SECONDS = 30  # It takes in a short remainder.
_FRAME_COUNT_SLACK = 16  # A model's convolutions may add or drop this many frames at the ends.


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
        self, audio: PathLike, *, track: int | None = None, channel: int | None = None, verbose: bool = False
    ) -> Iterator[Tensor]:
        """Yield a recording's log-probabilities in consecutive pieces, (T, C) on the CPU.

        Frame `t` of the whole starts at sample `t * frame_samples`. With `verbose`, a long recording shows progress.
        `track` and `channel` are as for `load_audio`.
        """
        return (scores for scores, _ in self._pieces(audio, track, channel, verbose))

    def _pieces(
        self, audio: PathLike, track: int | None, channel: int | None, verbose: bool
    ) -> Iterator[tuple[Tensor, float]]:
        """Yield each piece with the seconds that were read for it and the earlier ones."""
        overlap = self._frames(_OVERLAP_SECONDS)
        held, held_start, read = None, 0, 0.0  # The frames that the next window may replace.
        with (
            AudioReader(audio, sample_rate=self.sample_rate, track=track) as reader,
            _progress_bar(audio, reader.stated_seconds, verbose) as bar,
        ):
            for start, window in self._windows(audio, reader, channel):
                scores, first = self._score(window), start
                if held is not None:
                    first += _quietest_seam(held[start - held_start :], scores, overlap, self.vocabulary.blank)
                    yield held[: first - held_start], read
                held, held_start = scores[first - start :], first
                read = (start * self.frame_samples + len(window)) / self.sample_rate
                bar.update(int(read) - bar.n)
        if held is not None:
            yield held, read

    def _frames(self, seconds: int) -> int:
        return seconds * self.sample_rate // self.frame_samples

    def _windows(self, audio: PathLike, reader: AudioReader, channel: int | None) -> Iterator[tuple[int, Tensor]]:
        """Yield each window with its first frame. They start on whole frames, so that times cannot drift."""
        step = self._frames(_WINDOW_SECONDS) - self._frames(_OVERLAP_SECONDS)
        start, samples = 0, torch.zeros(0, dtype=torch.float32)
        for block in reader.blocks(step * self.frame_samples, mono=True, channel=channel):
            if not block.isfinite().all():
                raise ValueError(f"{os.fspath(audio)}: holds samples that are not finite")
            samples = torch.cat([samples, block[0]])
            while len(samples) > _LAST_WINDOW_SECONDS * self.sample_rate:
                yield start, samples[: self._frames(_WINDOW_SECONDS) * self.frame_samples]
                start, samples = start + step, samples[step * self.frame_samples :]
        if len(samples):
            yield start, samples

    @torch.no_grad()
    def _score(self, window: Tensor) -> Tensor:
        padded = torch.nn.functional.pad(window, (0, max(self.least_frames * self.frame_samples - len(window), 0)))
        scores, frames = self.forward(padded), len(padded) // self.frame_samples
        if scores.shape[1:] != (len(self.vocabulary),) or abs(len(scores) - frames) > _FRAME_COUNT_SLACK:
            raise ValueError(
                f"the model must give about {frames} frames of {len(self.vocabulary)} classes for {len(padded)} "
                f"samples, but gave shape {tuple(scores.shape)}: check its frame_samples and its vocabulary"
            )
        return scores[: -(-len(window) // self.frame_samples)].float().log_softmax(1).cpu()


def _progress_bar(audio: PathLike, seconds: float | None, verbose: bool) -> tqdm:
    """Count seconds, towards the length in the file's header if it has one."""
    is_long = seconds is None or seconds >= _LAST_WINDOW_SECONDS
    return tqdm(
        desc=os.path.basename(audio), total=seconds and int(seconds), unit="s", disable=not (verbose and is_long)
    )


def _quietest_seam(earlier: Tensor, later: Tensor, overlap: int, blank: int) -> int:
    """Return the frame, in the middle half of the overlap, around which both windows are surest of the blank.

    Two windows may put a label a frame apart, so a seam beside one could lose it or double it.
    """
    first, end = overlap // 4, min(overlap - overlap // 4, len(earlier))
    quiet = earlier[first:end, blank].exp() + later[first:end, blank].exp()
    width = min(5, len(quiet))
    return first + int(quiet.unfold(0, width, 1).sum(1).argmax()) + width // 2
