"""Load the sound of utterances."""

import torch

from ...serialization import AudioReader
from .utterance import Utterance

_ROUNDING = 0.01  # Seconds by which a whole recording's stated duration may fall short.
_OVERSHOOT = 0.5  # Seconds by which an utterance may outlast its recording, as in Kaldi's extract-segments.


def load_utterance(
    utterance: Utterance, *, sample_rate: int | None = None, mono: bool = True, track: int | None = None
) -> tuple[torch.Tensor, int]:
    """Return an utterance's own stretch and channel of its recording, as `load_audio` returns a whole one.

    Raises:
        ValueError: if the recording is unreadable, or ends more than 0.5 s before the utterance does.
    """
    with AudioReader(utterance.audio, sample_rate=sample_rate, track=track) as audio:
        return read_utterance(audio, utterance, mono), audio.sample_rate


def read_utterance(
    audio: AudioReader, utterance: Utterance, mono: bool, following: Utterance | None = None
) -> torch.Tensor:
    """Return the waveform of `utterance` from its open recording, from which `following` will be read next."""
    rate, duration = audio.sample_rate, utterance.duration
    waveform = audio.read(
        round(utterance.start * rate),
        -1 if duration is None else round((duration + _ROUNDING) * rate) + 2,
        mono=mono,
        channel=utterance.channel,
        next_offset=None if following is None else round(following.start * rate),
    )
    found = waveform.shape[1] / rate
    if (utterance.start and not found) or found < (duration or 0) - _OVERSHOOT:
        raise ValueError(
            f"{utterance.audio} is too short for start={utterance.start} and duration={duration}, which are in "
            f"seconds: it has {found:.3f} s from there"
        )
    if duration is None or (not utterance.start and found <= duration + _ROUNDING):
        return waveform
    return waveform[:, : round(duration * rate)]
