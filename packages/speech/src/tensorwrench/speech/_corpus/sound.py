"""Load the sound of utterances."""

from collections.abc import Sequence

import torch

from ...serialization import load_audio
from .utterance import Utterance

_ROUNDING = 0.01  # Seconds by which a whole recording's stated duration may fall short.
_OVERSHOOT = 0.1  # Seconds by which an utterance may seem to outlast its recording.


def load_utterance(
    utterance: Utterance, *, sample_rate: int | None = None, mono: bool = True
) -> tuple[torch.Tensor, int]:
    """Return an utterance's own stretch and channel of its recording, as `load_audio` returns a whole one.

    Raises:
        ValueError: if the recording is unreadable, or ends more than 0.1 s before the utterance does.
    """
    (waveform,), rate = load_together([utterance], sample_rate, mono)
    return waveform, rate


def load_together(utterances: Sequence[Utterance], rate: int | None, mono: bool) -> tuple[list[torch.Tensor], int]:
    """Load utterances of one recording, decoding it once."""
    audio = utterances[0].audio
    if any(each.start or each.duration is not None for each in utterances):
        rate = rate or load_audio(audio, num_frames=0)[1]
        first = round(min(each.start for each in utterances) * rate)
        ends = [each.start + each.duration for each in utterances if each.duration is not None]
        count = round((max(ends) + _ROUNDING) * rate) + 2 - first if len(ends) == len(utterances) else -1
    else:
        first, count = 0, -1
    mixed = mono and all(each.channel is None for each in utterances)
    stretch, rate = load_audio(audio, first, count, sample_rate=rate, mono=mixed)
    return [_cut(stretch, first, rate, each, mono) for each in utterances], rate


def _cut(stretch: torch.Tensor, first: int, rate: int, utterance: Utterance, mono: bool) -> torch.Tensor:
    waveform = stretch[:, round(utterance.start * rate) - first :]
    found = waveform.shape[1] / rate
    if (utterance.start and not found) or found < (utterance.duration or 0) - _OVERSHOOT:
        raise ValueError(
            f"{utterance.audio} is too short for start={utterance.start} and duration={utterance.duration}, which "
            f"are in seconds: it has {found:.3f} s from there"
        )
    if utterance.duration is not None and (utterance.start or found > utterance.duration + _ROUNDING):
        waveform = waveform[:, : round(utterance.duration * rate)]
    if utterance.channel is None:
        return waveform.mean(0, keepdim=True) if mono and len(waveform) > 1 else waveform
    if not 0 <= utterance.channel < len(waveform):
        raise ValueError(f"{utterance.audio} has no channel {utterance.channel}: it has {len(waveform)}, from 0")
    return waveform[utterance.channel, None]
