"""Find when each word of a known text is spoken."""

import bisect
import itertools
from typing import NamedTuple

import numpy as np
import torch
from rapidfuzz.distance import Indel
from torch import Tensor

from ...core.paths import PathLike
from ...ctc import align_text
from ...decoding import Vocabulary, Word
from ...decoding.words import Speller, fold_case, is_silent
from .._hearing.recording import Audio, Recording, as_recording
from .._models.acoustic import AcousticModel
from .._models.defaults import DEFAULT_ALIGNMENT_MODEL
from .._models.hugging_face import needs_ctc
from .._models.load import load_model
from .._models.transducer import TransducerModel
from .transcript import Transcript
from .words import as_transcript

_LEAST_SPOKEN_SHARE = 0.1
_HEARD_SIMILARITY = 0.75
_LEAST_RUN_LETTERS = 8  # Any speech has short words that any text has too.


class Aligned(NamedTuple):
    model: AcousticModel
    scores: Tensor
    labels: np.ndarray  # Each frame's best.
    speech: np.ndarray  # The frames whose best label has a letter.
    words: list[Word]
    transcript: Transcript


def align(
    audio: Audio,
    text: str,
    model: AcousticModel | PathLike = DEFAULT_ALIGNMENT_MODEL,
    *,
    partial: bool = False,
    sample_rate: int | None = None,
    vad: bool = True,
    track: int | None = None,
    channel: int | None = None,
    verbose: bool = False,
) -> Transcript:
    """Return when each word of `text` is spoken. `text` and `partial` are as for `ctc.align_text`.

    `model` must be a CTC model. In a script without spaces, each character is a word. The other arguments are those of
    `transcribe`.

    Raises:
        ValueError: if next to nothing of the text is spoken.
    """
    recording = as_recording(audio, sample_rate, track, channel)
    return align_recording(recording, text, model, partial, vad, verbose).transcript


def align_recording(
    recording: Recording, text: str, model: AcousticModel | PathLike, partial: bool, vad: bool, verbose: bool
) -> Aligned:
    if not isinstance(text, str):
        raise TypeError(f"text must be the words themselves, as a string, got {text!r}")
    if isinstance(model, TransducerModel):
        raise needs_ctc("aligning", "model")
    model = model if isinstance(model, AcousticModel) else load_model(model, ctc_for="aligning")
    scores = torch.cat([torch.zeros(0, len(model.vocabulary)), *model._scores(recording, vad, verbose)])
    words = align_text(scores, text, model.vocabulary, partial, characters=True)
    labels = scores.argmax(1).numpy()
    if (share := spoken_share(words, labels, model.vocabulary)) < _LEAST_SPOKEN_SHARE:
        advice = ". If it is sung, pass --no-vad, or vad=False" if model._plan(vad).only_speech else ""
        raise ValueError(
            f"next to nothing of the text is spoken in {recording.path or 'audio'}: {share:.0%} of it is heard, and "
            f"{_LEAST_SPOKEN_SHARE:.0%} is needed. Check that it is this recording's text, and that the model knows "
            f"its language{advice}"
        )
    speech = np.flatnonzero(np.array([bool(_letters(piece.text)) for piece in model.vocabulary.pieces])[labels])
    return Aligned(model, scores, labels, speech, words, as_transcript([(text, words)], recording, model))


def spoken_share(words: list[Word], labels: np.ndarray, vocabulary: Vocabulary) -> float:
    """Return the share of the text's letters that lie in runs of heard words, with no other speech among them.

    A word is heard if the best `labels` of its frames nearly spell it. Figures fit any speech, and are left out.
    """
    speller, spellings = Speller(vocabulary), [_letters(piece.text) for piece in vocabulary.pieces]
    new_labels = np.where(np.diff(labels, prepend=-1) != 0, labels, vocabulary.blank).tolist()
    heard = [spellings[label] for label in new_labels]
    runs, total, previous_end = [0], 0, 0
    for word in words:
        if not (letters := _letters(speller.spell(word.text))) or any(map(str.isdigit, word.text)):
            continue
        is_heard = Indel.normalized_similarity(letters, b"".join(heard[word.start : word.end])) >= _HEARD_SIMILARITY
        if not is_heard or any(heard[previous_end : word.start]):
            runs.append(0)
        runs[-1] += len(letters) * is_heard
        total, previous_end = total + len(letters), word.end
    return sum(run for run in runs if run >= min(_LEAST_RUN_LETTERS, total / 4)) / total if total else 1.0


def _letters(text: str) -> bytes:
    """They are in bytes, as a label may hold part of a character."""
    kept = (character for character in fold_case(text) if not is_silent(character) and not character.isspace())
    return "".join(kept).encode(errors="surrogateescape")


def words_by_line(lines: list[str], words: list[Word]) -> list[list[Word]]:
    """Return the words of each of the lines that were aligned together."""
    ends = list(itertools.accumulate(len("".join(line.split())) for line in lines))
    groups: list[list[Word]] = [[] for _ in lines]
    position = 0
    for word in words:
        groups[bisect.bisect_right(ends, position)].append(word)
        position += len(word.text)
    return groups
