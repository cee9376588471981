"""Group words into subtitles that can be read."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from .._transcription.transcript import TimedWord, Transcript

_LINE_CHARACTERS = 42
_LEAST_SECONDS, _MOST_SECONDS = 1.0, 7.0
_CHARACTERS_A_SECOND = 17  # How fast people read.
_PAUSE_SECONDS = 0.6

_SENTENCE_END = re.compile(r"[.?!…。？！؟।]\W*$")  # noqa: RUF001
_CLAUSE_END = re.compile(r"[,;:—–，、；،]\W*$")  # noqa: RUF001
_ABBREVIATION = re.compile(r"\W*(Mrs?|Ms|Dr|St|Prof|[^\W\d](\.[^\W\d])*)\.", re.IGNORECASE)


class Cue(NamedTuple):
    start: float
    end: float
    lines: list[str]


def make_cues(transcript: Transcript) -> list[Cue]:
    """A cue stays up long enough to be read, unless the next one comes first."""
    groups = [group for sentence in _sentences(transcript.words) for group in _divide(sentence)]
    cues = []
    for group, following in itertools.zip_longest(groups, groups[1:]):
        start, lines = group[0].start, _lines(group)
        reading = max(_LEAST_SECONDS, sum(map(len, lines)) / _CHARACTERS_A_SECOND)
        limit = following[0].start if following else transcript.duration
        cues.append(Cue(start, max(group[-1].end, min(start + reading, limit)), lines))
    return [cue for cue in cues if cue.end > cue.start]  # A passage that is not spoken has no time to be shown in.


def _sentences(words: list[TimedWord]) -> Iterator[list[TimedWord]]:
    first = 0
    for end, word in enumerate(words, 1):
        ends_sentence = _SENTENCE_END.search(word.text) and not _ABBREVIATION.fullmatch(word.text)
        if end == len(words) or ends_sentence or words[end].start - word.end >= _PAUSE_SECONDS:
            yield words[first:end]
            first = end


def _divide(words: list[TimedWord]) -> list[list[TimedWord]]:
    """Halve the words until they fit, preferring a pause or a clause's end to the very middle."""
    if len(words) == 1 or (words[-1].end - words[0].start <= _MOST_SECONDS and _fits(words)):
        return [words]

    def merit(at: int) -> float:
        is_clause = bool(_CLAUSE_END.search(words[at - 1].text))
        return words[at].start - words[at - 1].end + 0.3 * is_clause - 4 * (at / len(words) - 0.5) ** 2

    at = max(range(1, len(words)), key=merit)
    return _divide(words[:at]) + _divide(words[at:])


def _fits(words: list[TimedWord]) -> bool:
    return len(words) <= _LINE_CHARACTERS and max(map(len, _lines(words))) <= _LINE_CHARACTERS


def _lines(words: list[TimedWord]) -> list[str]:
    """Return one line if it is short enough, or else the two that are most even."""
    texts = " ".join(word.text for word in words).split()
    whole = [" ".join(texts)]
    halves = ([" ".join(texts[:at]), " ".join(texts[at:])] for at in range(1, len(texts)))
    return whole if len(whole[0]) <= _LINE_CHARACTERS else min(halves, key=lambda x: max(map(len, x)), default=whole)
