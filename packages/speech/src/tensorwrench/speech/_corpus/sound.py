"""Load the sound of utterances."""

from collections.abc import Iterator

import torch

from ...serialization import AudioReader
from .utterance import Utterance

_ROUNDING = 0.01  # Seconds by which a whole recording's stated duration may fall short.
_MOST_SECONDS_AT_ONCE = 120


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
    _check_length(utterance, found)
    if duration is None or (not utterance.start and found <= duration + _ROUNDING):
        return waveform
    return waveform[:, : round(duration * rate)]


def utterance_blocks(
    audio: AudioReader, utterance: Utterance, size: int, following: Utterance | None
) -> Iterator[torch.Tensor]:
    """Yield an utterance's mono waveform. A long one comes in blocks of `size` frames, so that memory is bounded."""
    rate, duration = audio.sample_rate, utterance.duration
    if duration is not None and duration <= _MOST_SECONDS_AT_ONCE:
        yield read_utterance(audio, utterance, True, following)
        return
    first, count, found = round(utterance.start * rate), -1 if duration is None else round(duration * rate), 0
    channel = _channel_of(utterance, audio.num_channels)
    for block in audio.blocks(size, frame_offset=first, num_frames=count, mono=True, channel=channel):
        found += block.shape[1]
        yield block
    _check_length(utterance, (found + 0.5) / rate if found else 0)  # `count` was rounded.


def _check_length(utterance: Utterance, found: float) -> None:
    duration = utterance.duration
    if (utterance.start and not found) or found < (duration or 0) - utterance.overshoot:
        raise ValueError(
            f"{utterance.audio} is too short for start={utterance.start} and duration={duration}, which are in "
            f"seconds: it has {found:.3f} s from there"
        )


def _channel_of(utterance: Utterance, channels: int) -> int | None:
    if utterance.channel is not None or channels == 1 or utterance.default_channel == "mix":
        return utterance.channel
    if utterance.default_channel == "error":
        raise ValueError(
            f"{utterance.audio} has {channels} channels, and the corpus does not say which is meant: name it there, "
            "or choose one for every row with --channel, or channel="
        )
    return utterance.default_channel
