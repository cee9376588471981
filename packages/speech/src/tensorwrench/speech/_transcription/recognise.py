"""Transcribe one recording, or many."""

import contextlib
import functools
import os
from collections.abc import Generator, Iterable
from typing import Any

from ...core.paths import PathLike
from ...decoding import BeamDecoder
from .._hearing.batching import FAILURES, Hearing
from .._hearing.recording import Audio, Samples, as_recording
from .._models.acoustic import AcousticModel
from .._models.defaults import DEFAULT_MODEL
from .._models.hotword_matcher import HotwordMatcher, Hotwords
from .._models.hugging_face import needs_ctc
from .._models.load import load_model
from .._models.transducer import TransducerModel
from .transcript import Transcript
from .words import as_transcript, decoded_passages, searched_passages


def transcribe(
    audio: Audio,
    model: AcousticModel | TransducerModel | PathLike = DEFAULT_MODEL,
    decoder: BeamDecoder | None = None,
    *,
    hotwords: Hotwords | None = None,
    sample_rate: int | None = None,
    vad: bool = True,
    track: int | None = None,
    channel: int | None = None,
    verbose: bool = False,
) -> Transcript:
    """Return what is said in a recording of any rate, channels and length.

    Args:
        audio: the path of anything that `load_audio` reads, an `Utterance`, or samples as a tensor or an array of
            floats, (samples,) or (channels, samples). Samples need `sample_rate`, unless they come in a pair with their
            rate, as `load_audio` returns them.
        model: the result of `load_model`, or a name for it.
        decoder: for a CTC model, a `BeamDecoder` of its vocabulary. By default `model.make_decoder()`.
        hotwords: words or phrases to favour, each with its bonus. A list gives each 5.
        sample_rate: the rate of `audio`, if that is bare samples.
        vad: whether a pretrained model is given only the speech. An `AcousticModel` of your own hears everything.
        track: which sound track to hear, from 0. By default, the one that a player chooses.
        channel: hear only this channel, from 0. By default, the mix of all.
        verbose: whether a long recording shows progress on standard error.
    """
    options: dict[str, Any] = {"vad": vad, "track": track, "channel": channel, "verbose": verbose}
    [result] = transcribe_all([audio], model, decoder, hotwords=hotwords, sample_rate=sample_rate, **options)
    if isinstance(result, Exception):
        raise result
    return result


def transcribe_all(
    recordings: Iterable[Audio],
    model: AcousticModel | TransducerModel | PathLike = DEFAULT_MODEL,
    decoder: BeamDecoder | None = None,
    *,
    hotwords: Hotwords | None = None,
    sample_rate: int | None = None,
    vad: bool = True,
    track: int | None = None,
    channel: int | None = None,
    verbose: bool = False,
) -> Generator[Transcript | Exception, None, None]:
    """Yield each recording's transcript in turn, or the error that it met. The arguments are those of `transcribe`.

    Short recordings go to the model together, which is faster than a call for each, and changes a result only by
    rounding. `read_corpus` gives a corpus's recordings.
    """
    if isinstance(recordings, str | os.PathLike | Samples):
        raise TypeError(f"recordings must be a list, not a {type(recordings).__name__}: for one, call transcribe")
    sources = [as_recording(audio, sample_rate, track, channel) for audio in recordings]
    if decoder is not None and hotwords is not None:
        raise ValueError("hotwords and decoder were both given: pass the hotwords to the decoder instead")
    if not isinstance(model, AcousticModel | TransducerModel):
        model = load_model(model, ctc_for=None if decoder is None else "a decoder")
    hearing: Hearing[Any]
    if isinstance(model, TransducerModel):
        if decoder is not None:
            raise needs_ctc("a decoder", "model")
        matcher = HotwordMatcher(model.vocabulary, hotwords) if hotwords else None
        hearing = Hearing(sources, model, model._plan(vad), functools.partial(model._decode, matcher=matcher))
        read: Any = functools.partial(decoded_passages, vocabulary=model.vocabulary)
    else:
        if decoder is None:
            decoder = model.make_decoder(hotwords=hotwords) if hotwords else model.make_decoder()
        hearing = Hearing(sources, model, model._plan(vad), model._score)
        read = functools.partial(searched_passages, decoder=decoder)

    def results() -> Generator[Transcript | Exception, None, None]:
        with contextlib.closing(hearing):
            for source in sources:
                try:
                    result: Transcript | Exception = as_transcript(read(hearing.next_recording(verbose)), source, model)
                except FAILURES as error:
                    result = error
                yield result

    return results()
