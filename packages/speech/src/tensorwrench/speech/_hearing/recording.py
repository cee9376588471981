"""Read a file, an utterance or samples in memory as blocks of one channel."""

import io
import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from ...core._checks import as_int
from ...core._optional import require
from ...core.paths import PathLike
from ...serialization import AudioReader
from .._corpus.sound import utterance_blocks
from .._corpus.utterance import Utterance

Samples: TypeAlias = Tensor | np.ndarray
Audio: TypeAlias = PathLike | Utterance | Samples | tuple[Samples, int]

_BLOCK_SECONDS = 10
_MOST_CHANNELS = 64


@dataclass
class Recording:
    """One thing to hear. Reading it sets `stated_seconds`, and then counts `seconds`."""

    source: str | Utterance | tuple[Tensor, int]
    track: int | None
    channel: int | None
    stated_seconds: float | None = None
    seconds: float = 0.0

    @property
    def path(self) -> str:
        """It is empty for samples in memory."""
        if isinstance(self.source, Utterance):
            return os.fspath(self.source.audio)
        return self.source if isinstance(self.source, str) else ""


def as_recording(audio: Audio, sample_rate: int | None, track: int | None, channel: int | None) -> Recording:
    if isinstance(audio, Samples):
        if sample_rate is None:
            raise TypeError("samples in memory need their rate: pass it, as in sample_rate=16000")
        return Recording(_checked_samples(audio, sample_rate), track, channel)
    if sample_rate is not None:
        raise TypeError(f"sample_rate is the rate of bare samples, but audio has its own: leave out {sample_rate}")
    if isinstance(audio, tuple) and len(audio) == 2 and isinstance(audio[0], Samples):
        return Recording(_checked_samples(*audio), track, channel)
    if isinstance(audio, Utterance):
        return Recording(audio if channel is None else replace(audio, channel=channel), track, channel)
    if isinstance(audio, str | os.PathLike):
        return Recording(os.fspath(audio), track, channel)
    raise TypeError(f"audio must be a path, an Utterance, a tensor or an array, not {type(audio).__name__}")


def _checked_samples(samples: Samples, sample_rate: int) -> tuple[Tensor, int]:
    waveform = samples.detach() if isinstance(samples, Tensor) else torch.from_numpy(samples.copy())
    if not waveform.is_floating_point():
        raise TypeError(f"audio must hold floats from -1 to 1, got {samples.dtype}: divide 16-bit samples by 32768")
    if waveform.ndim not in (1, 2) or (waveform.ndim == 2 and not 0 < len(waveform) <= _MOST_CHANNELS):
        raise ValueError(f"audio must have the shape (samples,) or (channels, samples), got {tuple(samples.shape)}")
    return torch.atleast_2d(waveform), as_int("sample_rate", sample_rate, 1)


class Reader:
    """Reads recordings in their order. A file stays open while its utterances follow each other."""

    def __init__(self, recordings: Sequence[Recording], sample_rate: int) -> None:
        self._sample_rate = sample_rate
        self._open: AudioReader | None = None
        self._following = {
            id(recording): following.source
            for recording, following in itertools.pairwise(recordings)
            if isinstance(recording.source, Utterance)
            and isinstance(following.source, Utterance)
            and recording.path == following.path
        }

    def blocks(self, recording: Recording) -> Iterator[Tensor]:
        source, size, following = (
            recording.source,
            _BLOCK_SECONDS * self._sample_rate,
            self._following.get(id(recording)),
        )
        if self._open is None:
            file = _as_wav(*source) if isinstance(source, tuple) else recording.path
            self._open = AudioReader(file, sample_rate=self._sample_rate, track=recording.track)
        try:
            recording.stated_seconds = self._open.stated_seconds
            if isinstance(source, Utterance):
                recording.stated_seconds = source.duration or recording.stated_seconds
                blocks = utterance_blocks(self._open, source, size, following)
            else:
                blocks = self._open.blocks(size, mono=True, channel=recording.channel)
            count = 0
            for block in blocks:
                if not block.isfinite().all():
                    raise ValueError(f"{recording.path or 'audio'}: holds samples that are not finite")
                count += block.shape[1]
                recording.seconds = count / self._sample_rate
                yield block[0]
        finally:
            if following is None:
                self.close()

    def close(self) -> None:
        if self._open is not None:
            self._open.close()
            self._open = None


def _as_wav(waveform: Tensor, sample_rate: int) -> io.BytesIO:
    """Samples are thus mixed and resampled exactly as a file of them would be. RF64 is WAV with no limit on size."""
    file = io.BytesIO()
    frames = waveform.to("cpu", torch.float32).numpy().T
    require("soundfile", "Reading samples").write(file, frames, sample_rate, "FLOAT", format="RF64")
    file.seek(0)
    return file
