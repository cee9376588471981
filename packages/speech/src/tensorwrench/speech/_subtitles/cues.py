"""Group words into subtitles that can be read."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from ...decoding.words import display_width, ends_clause, ends_sentence, spaces_before, word_spans
from .._transcription.transcript import TimedWord, Transcript

_LINE_COLUMNS = 42  # A Chinese character takes two.
_LEAST_SECONDS, _MOST_SECONDS = 1.0, 7.0
_COLUMNS_A_SECOND = 17  # How fast people read.
_PAUSE_SECONDS = 0.6
_SPACE_COLUMNS = 6  # How much longer a line may be, to break at a space rather than between two characters.


class Cue(NamedTuple):
    start: float
    end: float
    lines: list[str]


def make_cues(transcript: Transcript) -> list[Cue]:
    """A cue stays up long enough to be read, unless the next one comes first."""
    spaces = spaces_before((word.text for word in transcript.words), transcript.source)
    # From here on, a word's text holds the space before it.
    words = [word._replace(text=" " * space + word.text) for word, space in zip(transcript.words, spaces, strict=True)]
    groups = [group for sentence in _sentences(words) for group in _divide(sentence)]
    cues = []
    for group, following in itertools.zip_longest(groups, groups[1:]):
        start, lines = group[0].start, _lines(group)
        reading = max(_LEAST_SECONDS, sum(map(display_width, lines)) / _COLUMNS_A_SECOND)
        limit = following[0].start if following else transcript.duration
        cues.append(Cue(start, max(group[-1].end, min(start + reading, limit)), lines))
    return [cue for cue in cues if cue.end > cue.start]  # A passage that is not spoken has no time to be shown in.


def _sentences(words: list[TimedWord]) -> Iterator[list[TimedWord]]:
    first = 0
    for end, word in enumerate(words, 1):
        if end == len(words) or ends_sentence(word.text) or words[end].start - word.end >= _PAUSE_SECONDS:
            yield words[first:end]
            first = end


def _divide(words: list[TimedWord]) -> list[list[TimedWord]]:
    """Halve the words until they fit, preferring a pause, a clause's end or a space to the very middle."""
    if len(words) == 1 or (words[-1].end - words[0].start <= _MOST_SECONDS and _fits(words)):
        return [words]

    def merit(at: int) -> float:
        is_break = ends_clause(words[at - 1].text) + words[at].text.startswith(" ")
        return words[at].start - words[at - 1].end + 0.3 * is_break - 4 * (at / len(words) - 0.5) ** 2

    at = max(range(1, len(words)), key=merit)
    return _divide(words[:at]) + _divide(words[at:])


def _fits(words: list[TimedWord]) -> bool:
    return len(words) <= 2 * _LINE_COLUMNS and max(map(display_width, _lines(words))) <= _LINE_COLUMNS


def _lines(words: list[TimedWord]) -> list[str]:
    """Return one line if it is short enough, or else the two that are most even."""
    text = " ".join("".join(word.text for word in words).split())
    if display_width(text) <= _LINE_COLUMNS:
        return [text]

    def badness(at: int) -> tuple[bool, int]:
        width = max(display_width(text[:at].rstrip()), display_width(text[at:]))
        is_natural = text[at - 1] == " " or ends_clause(text[at - 1])
        return width > _LINE_COLUMNS, width + (0 if is_natural else _SPACE_COLUMNS)

    at = min((start for start, _ in word_spans(text) if start), key=badness, default=None)
    return [text] if at is None else [text[:at].rstrip(), text[at:]]
