"""Transcribe a recording, or align it with its text."""

import os

import torch

from ...core.paths import PathLike
from ...ctc import BeamDecoder, Word, align_text
from .._models.acoustic import AcousticModel
from .._models.load import load_model
from .transcript import TimedWord, Transcript


def transcribe(
    audio: PathLike,
    model: AcousticModel | PathLike,
    decoder: BeamDecoder | None = None,
    *,
    track: int | None = None,
    channel: int | None = None,
    verbose: bool = False,
) -> Transcript:
    """Return what is said in a recording of any rate, channels and length.

    Args:
        audio: the path of anything that `load_audio` reads.
        model: the result of `load_model`, or a name for it.
        decoder: a `BeamDecoder(model.vocabulary, ...)`, for a language model or hotwords.
        track: which sound track to hear, from 0. By default, the one that a player chooses.
        channel: hear only this channel, from 0. By default, the mix of all.
        verbose: whether a long recording shows progress on standard error.
    """
    model = model if isinstance(model, AcousticModel) else load_model(model)
    stream = (BeamDecoder(model.vocabulary) if decoder is None else decoder).stream()
    duration = 0.0
    for scores, read in model._pieces(audio, track, channel, verbose):
        stream.feed(scores)
        duration = read
    [best] = stream.finish()
    return _in_seconds(best.words, best.text, audio, duration, model)


def align(
    audio: PathLike,
    text: str,
    model: AcousticModel | PathLike,
    *,
    partial: bool = False,
    track: int | None = None,
    channel: int | None = None,
    verbose: bool = False,
) -> Transcript:
    """Return when each word of `text` is spoken. `text` and `partial` are as for `ctc.align_text`.

    In a script without spaces, each character is a word. The other arguments are those of `transcribe`.
    """
    if not isinstance(text, str):
        raise TypeError(f"text must be the words themselves, as a string, got {text!r}")
    model = model if isinstance(model, AcousticModel) else load_model(model)
    scored = model._pieces(audio, track, channel, verbose)
    pieces, durations = zip((torch.zeros(0, len(model.vocabulary)), 0.0), *scored, strict=True)
    words = align_text(torch.cat(pieces), text, model.vocabulary, partial, characters=True)
    return _in_seconds(words, text, audio, durations[-1], model)


def _in_seconds(words: list[Word], text: str, audio: PathLike, duration: float, model: AcousticModel) -> Transcript:
    def seconds(frame: int) -> float:
        return min(frame * model.frame_samples / model.sample_rate, duration)

    timed = [TimedWord(word.text, seconds(word.start), seconds(word.end), word.score) for word in words]
    return Transcript(os.fspath(audio), duration, timed, text)
