"""Tune the decoder's weights on a corpus."""

import contextlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np
from tqdm import tqdm

from ...core.paths import PathLike
from ...decoding import BeamDecoder, NgramModel
from .._corpus.read import read_corpus
from .._corpus.utterance import Utterance
from .._hearing.batching import FAILURES, Hearing
from .._hearing.recording import as_recording
from .._hearing.seams import Scored
from .._models.acoustic import AcousticModel
from .._models.hugging_face import needs_ctc
from .._models.load import load_model
from .._scoring.normalizers import Normalization
from .tuning_report import TuningReport
from .weights import check_references, tune_weights


def tune(
    corpus: PathLike | Iterable[Utterance],
    model: AcousticModel | PathLike,
    lm: Any,
    *,
    beam_width: int = 100,
    normalize: Normalization = "basic",
    vad: bool = True,
    track: int | None = None,
    channel: int | None = None,
    encoding: str | None = None,
    verbose: bool = False,
    **model_options: Any,
) -> TuningReport:
    """Run a CTC model once over a corpus, and find the weights of `lm` that give the fewest errors.

    Args:
        corpus: anything that `read_corpus` reads, or its utterances. Those without a transcript are left out.
        model: the result of `load_model`, or a name for it.
        lm, beam_width: as for `BeamDecoder`.
        normalize: as for `score`.
        vad, track, channel: as for `transcribe`.
        encoding: of the corpus and of an ARPA file, if they are not Unicode.
        verbose: whether to show progress on standard error.
        model_options: for `load_model`, if `model` is a name, such as `device="cpu"`.
    """
    if model_options and not isinstance(model, str | os.PathLike):
        raise TypeError(f"the options {sorted(model_options)} are for a model that is given by name, and model is none")
    listed = read_corpus(corpus, encoding=encoding) if isinstance(corpus, str | os.PathLike) else corpus
    utterances = _with_transcripts(listed, normalize)
    lm = NgramModel.load(lm, encoding=encoding) if isinstance(lm, str | os.PathLike) else lm
    model = load_model(model, ctc_for="tune", **model_options) if isinstance(model, str | os.PathLike) else model
    if not isinstance(model, AcousticModel):
        raise needs_ctc("tune", "model")
    BeamDecoder(model.vocabulary, lm, beam_width=beam_width)  # A language model that does not fit shows now.
    recordings = [as_recording(each, None, track, channel) for each in utterances]
    speakers = [each.speaker for each in utterances]
    with tempfile.TemporaryFile() as file:  # The scores of hours of speech may not fit in memory.
        with contextlib.closing(Hearing(recordings, model, model._plan(vad), model._score)) as hearing:
            shown = tqdm(utterances, "running the model", unit="utterance", disable=not verbose)
            spans = [_store(_named(hearing.next_recording(False), each), file, len(model.vocabulary)) for each in shown]
        file.flush()
        if not file.tell():
            raise ValueError(
                "no speech was detected in the corpus: check its recordings, or pass --no-vad, or vad=False"
            )
        frames = np.memmap(file, np.float32, "r").reshape(-1, len(model.vocabulary))
        return tune_weights(
            [[frames[start:end] for start, end in passages] for passages in spans],
            [each.text or "" for each in utterances],
            model.vocabulary,
            lm,
            speakers=None if None in speakers else speakers,
            beam_width=beam_width,
            normalize=normalize,
            verbose=verbose,
        )


def _with_transcripts(utterances: Iterable[Utterance], normalize: Normalization) -> list[Utterance]:
    """A mistake shows now, before the model runs."""
    kept = [each for each in utterances if each.text is not None]
    check_references([each.text or "" for each in kept], normalize)
    for path in dict.fromkeys(each.audio for each in kept):
        os.stat(path)
    return kept


def _named(windows: Iterator[Scored], utterance: Utterance) -> Iterator[Scored]:
    try:
        yield from windows
    except FAILURES as error:
        raise ValueError(f"{utterance.origin or utterance.id}: {error}") from error


def _store(windows: Iterable[Scored], file: IO[bytes], classes: int) -> list[list[int]]:
    """Append a recording's scores, and return the first frame and the end of each passage that is searched alone."""
    passages: list[list[int]] = []
    for window in windows:
        if not (passages and window.continues):
            passages.append([file.tell() // (4 * classes)] * 2)
        file.write(window.scores.numpy().tobytes())
        passages[-1][1] += len(window.scores)
    return passages
