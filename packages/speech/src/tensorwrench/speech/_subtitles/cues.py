"""Group words into subtitles that can be read."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from ...decoding.words import display_width, ends_sentence, spaces_before
from .._transcription.transcript import Transcript
from .breaks import break_cost

LEAST_SECONDS = 1.0

_MOST_SECONDS = 7.0
_LINE_COLUMNS = 42  # A Chinese character takes two.
_COLUMNS_A_SECOND = 17  # How fast people read.
_LINGER_SECONDS = 0.3  # A model's last label comes before the sound has ended.
_MOST_LEAD_SECONDS = 0.3  # How much sooner than its first word a cue may show, if it needs the time.
_PAUSE_SECONDS = 0.5  # A pause up to this long is the better a break, the longer it is. A longer one spoils a cue.
_MOST_PAUSE_SECONDS = 3.0
_SHORT_COLUMNS = 16

# The costs of a cue's faults, in the units of `break_cost`.
_CUE_COST = 1.0
_PAUSE_CREDIT = 2.5
_INNER_PAUSE_COST = 6.0  # For each second over `_PAUSE_SECONDS`.
_INNER_SENTENCE_COST, _PART_SENTENCE_COST = 2.0, 6.0
_FRAGMENT_COST = 20.0  # For part of a sentence with no width. It falls to nothing at `_SHORT_COLUMNS`.
_HASTE_COST = 4.0  # For each second of reading time that is lacking.
_LINE_BREAK_WEIGHT = 0.1  # Of the squared cost: a plain break matters less between lines, and a bad one as much.
_UNEVEN_COLUMN_COST = 0.04


class Cue(NamedTuple):
    start: float
    end: float
    lines: list[str]


def make_cues(transcript: Transcript) -> list[Cue]:
    """Return the division into cues and lines whose faults cost least."""
    layout, words = _Layout(transcript), transcript.words
    best = [(0.0, 0, 0)]  # For each number of words: their least cost, their last cue's first word and its line break.
    for end in range(1, len(words) + 1):
        choices = []
        for first in range(end - 1, -1, -1):
            if first < end - 1 and layout.is_too_long(first, end):
                break
            cost, line_break = layout.cost(first, end)
            choices.append((best[first][0] + cost, first, line_break))
        best.append(min(choices))
    spans: list[tuple[float, float]] = []
    texts: list[list[str]] = []
    end = len(words)
    while end:
        _, first, line_break = best[end]
        spans.append((words[first].start, words[end - 1].end))
        texts.append([layout.text(*line) for line in ((first, line_break), (line_break, end)) if line[0] < line[1]])
        end = first
    times = shown_times(spans[::-1], ["".join(lines) for lines in reversed(texts)], transcript.duration)
    cues = [Cue(*span, lines) for span, lines in zip(times, reversed(texts), strict=True)]
    return [cue for cue in cues if cue.end > cue.start]  # A passage that is not spoken has no time to be shown in.


def shown_times(
    spans: Sequence[tuple[float, float]], texts: Sequence[str], duration: float
) -> list[tuple[float, float]]:
    """Widen the spans in which texts are spoken until they can be read, as far as the pauses round them allow."""
    times: list[tuple[float, float]] = []
    limits = [*(start for start, _ in spans[1:]), duration]
    for (start, end), text, limit in zip(spans, texts, limits, strict=False):
        reading = _reading_seconds(display_width(text))
        wanted = min(max(start + reading, end + _LINGER_SECONDS), start + _MOST_SECONDS)
        end = max(end, min(wanted, limit))
        earliest = max(start - _MOST_LEAD_SECONDS, times[-1][1] if times else 0.0)
        times.append((min(start, max(end - reading, earliest)) if end > start else start, end))
    return times


def _reading_seconds(columns: int) -> float:
    return max(LEAST_SECONDS, columns / _COLUMNS_A_SECOND)


class _Layout:
    """Judges the words [first, end) of a transcript as one cue."""

    def __init__(self, transcript: Transcript) -> None:
        self._words = words = transcript.words
        texts = [" ".join(word.text.split()) for word in words]
        self._spaces = spaces_before((word.text for word in words), transcript.source)
        self._texts = [" " * space + text for text, space in zip(texts, self._spaces, strict=True)]
        self._columns = [0, *itertools.accumulate(map(display_width, self._texts))]
        self._starts = [*(word.start for word in words), transcript.duration]
        # The rest is by place: 0 is before the first word, and the last place is after the last word.
        self._pauses = [0.0, *(after.start - before.end for before, after in itertools.pairwise(words)), 0.0]
        self._is_sentence_end = [True, *map(ends_sentence, texts[:-1]), True]
        self._breaks = [0.0, *map(break_cost, texts, texts[1:], self._spaces[1:]), 0.0]
        self._inner_sentences = [0, *itertools.accumulate(self._is_sentence_end)]
        self._inner_pauses = [0.0, *itertools.accumulate(max(pause - _PAUSE_SECONDS, 0) for pause in self._pauses)]

    def text(self, first: int, end: int) -> str:
        return "".join(self._texts[first:end]).lstrip()

    def is_too_long(self, first: int, end: int) -> bool:
        """If this holds, it also holds with any earlier `first`."""
        return (
            max(self._width(first, end), end - first) > 2 * _LINE_COLUMNS + 1
            or self._words[end - 1].end - self._starts[first] > _MOST_SECONDS
            or self._pauses[first + 1] > _MOST_PAUSE_SECONDS
        )

    def cost(self, first: int, end: int) -> tuple[float, int]:
        """Return the cost, with that of the break after the cue, and the first word of its second line or `end`."""
        width = self._width(first, end)
        cost, line_break = self._best_lines(first, end) if width > _LINE_COLUMNS and end - first > 1 else (0.0, end)
        cost += _CUE_COST + max(self._breaks[end] - _PAUSE_CREDIT * min(self._pauses[end] / _PAUSE_SECONDS, 1), 0)
        cost += _INNER_PAUSE_COST * (self._inner_pauses[end] - self._inner_pauses[first + 1])
        is_whole = self._is_sentence_end[first] and self._is_sentence_end[end]
        sentences = self._inner_sentences[end] - self._inner_sentences[first + 1]
        cost += sentences * (_INNER_SENTENCE_COST if is_whole else _PART_SENTENCE_COST)
        cost += 0 if is_whole else _FRAGMENT_COST * max(1 - width / _SHORT_COLUMNS, 0)
        cost += _HASTE_COST * max(_reading_seconds(width) - (self._starts[end] - self._starts[first]), 0)
        return cost, line_break

    def _width(self, first: int, end: int) -> int:
        return self._columns[end] - self._columns[first] - self._spaces[first]

    def _best_lines(self, first: int, end: int) -> tuple[float, int]:
        best = math.inf, end
        for at in range(first + 1, end):
            upper, lower = self._width(first, at), self._width(at, end)
            if upper > _LINE_COLUMNS:
                break
            if lower <= _LINE_COLUMNS:
                best = min(
                    best, (_LINE_BREAK_WEIGHT * self._breaks[at] ** 2 + _UNEVEN_COLUMN_COST * abs(upper - lower), at)
                )
        return best
