"""Load the sound of utterances."""

import torch

from ...serialization import AudioReader
from .utterance import Utterance

_ROUNDING = 0.01  # Seconds by which a whole recording's stated duration may fall short.


def load_utterance(
    utterance: Utterance, *, sample_rate: int | None = None, mono: bool = True, track: int | None = None
) -> tuple[torch.Tensor, int]:
    """Return an utterance's own stretch and channel of its recording, as `load_audio` returns a whole one.

    Raises:
        ValueError: if the recording is unreadable, or ends more than `utterance.overshoot` before the utterance does.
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
        channel=_channel_of(utterance, audio.num_channels),
        next_offset=None if following is None else round(following.start * rate),
    )
    found = waveform.shape[1] / rate
    if (utterance.start and not found) or found < (duration or 0) - utterance.overshoot:
        raise ValueError(
            f"{utterance.audio} is too short for start={utterance.start} and duration={duration}, which are in "
            f"seconds: it has {found:.3f} s from there"
        )
    if duration is None or (not utterance.start and found <= duration + _ROUNDING):
        return waveform
    return waveform[:, : round(duration * rate)]


def _channel_of(utterance: Utterance, channels: int) -> int | None:
    if utterance.channel is not None or channels == 1 or utterance.default_channel == "mix":
        return utterance.channel
    if utterance.default_channel == "error":
        raise ValueError(
            f"{utterance.audio} has {channels} channels, and the corpus does not say which is meant: name it there, "
            "or choose one for every row with --channel, or channel="
        )
    return utterance.default_channel
