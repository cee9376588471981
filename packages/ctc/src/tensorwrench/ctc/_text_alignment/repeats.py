"""Give text that occurs once the place that it lost to repeated text.

The best path explains as much speech as it can. Where a chorus is sung on one side of a verse and written on the other,
no path has both, and the best one drops the verse if the chorus is longer. But a chorus may be sung any number of
times, so it tells less about where the singer is than the verse does.
"""

import itertools

import numpy as np

from ...decoding.scores import Scores
from .graph import Graph, WrittenWord, starts_line
from .matching import find_anchors, repeated_letters
from .search import Heard, Span, clear_runs, hear, is_affordable, letters_of, moved, search
from .spelling import Alphabet

_Stretch = tuple[range, slice]  # Of words, and of frames.


def restore_verses(
    found: dict[int, Span],
    scores: Scores,
    heard: Heard,
    words: list[WrittenWord],
    spellings: list[str],
    alphabet: Alphabet,
    partial: bool,
) -> dict[int, Span]:
    """Seek each lost word that is written once in the speech that is left over, and fit the choruses round it."""
    letters, edges = "".join(spellings), np.cumsum([0, *map(len, spellings)])

    def repeated_words(within: str) -> set[int]:
        singles = np.r_[0, np.cumsum(~repeated_letters(letters, within))]
        return set(np.flatnonzero((np.diff(singles[edges]) == 0) & (np.diff(edges) > 0)).tolist())

    written_again = repeated_words(letters)
    repeated = written_again | repeated_words(heard.letters)
    if not repeated:
        return found

    def clear_words(spans: dict[int, Span]) -> dict[int, Span]:
        return {number: span for run in clear_runs(spans, spellings, heard) for number, span in run.items()}

    clear = clear_words(found)
    settled = clear_words({number: span for number, span in clear.items() if number not in repeated})
    placed = {number for first, span in clear.items() for number in range(first, span.last + 1)}
    is_free = np.ones(len(scores), bool)
    for span in clear.values():
        is_free[span.start : span.end] = False

    found = dict(found)
    for numbers, frames in _between(settled, range(len(words)), slice(0, len(scores))):
        lost = [number for number in numbers if number not in placed and number not in written_again]
        if not any(spellings[number] for number in lost) or not any(n in placed and n in repeated for n in numbers):
            continue
        candidates = _seek(lost, frames.start + np.flatnonzero(is_free[frames]), scores, words, alphabet)
        # A few words of the chorus may also be heard in a repeat of it that the text lacks.
        choruses = "".join(spellings[number] for number in numbers if number in written_again)
        verses: dict[int, Span] = {}
        for run in clear_runs(candidates, spellings, heard):
            spoken = heard.between(run[min(run)].start, run[max(run)].end)
            if spoken not in choruses and letters_of(run, spellings) not in choruses:
                verses |= run
        if verses:
            for number in numbers:
                found.pop(number, None)
            found |= verses
            for stretch in _between(verses, numbers, frames):
                found |= _fit(stretch, scores, words, alphabet, partial)
    return found


def _between(spans: dict[int, Span], numbers: range, frames: slice) -> list[_Stretch]:
    """Return the words that lie before, between and after `spans`, each with the frames that are left for them."""
    first = numbers.start - 1, Span(numbers.start - 1, frames.start, frames.start, 0)
    last = numbers.stop, Span(numbers.stop, frames.stop, frames.stop, 0)
    return [
        (range(before.last + 1, number), slice(before.end, after.start))
        for (_, before), (number, after) in itertools.pairwise([first, *sorted(spans.items()), last])
        if before.last + 1 < number and before.end < after.start
    ]


def _seek(
    numbers: list[int], frames: np.ndarray, scores: Scores, words: list[WrittenWord], alphabet: Alphabet
) -> dict[int, Span]:
    """Align these words alone with these frames alone. Other speech may come wherever words were taken out."""
    breaks = (starts_line(words, after) or after > before + 1 for before, after in itertools.pairwise(numbers))
    lines = itertools.accumulate(breaks, initial=0)
    chosen = [words[number]._replace(line=line) for number, line in zip(numbers, lines, strict=True)]
    graph, scores = Graph(chosen, alphabet, partial=True, may_skip=True), scores[frames]
    anchors = find_anchors(*hear(scores, alphabet), graph.letters)
    if not anchors and not is_affordable(len(frames), len(graph.letters)):
        return {}
    return {
        numbers[at]: Span(numbers[span.last], int(frames[span.start]), int(frames[span.end - 1]) + 1, span.score)
        for at, span in search(scores, graph, alphabet, anchors).items()
        if frames[span.end - 1] - frames[span.start] < span.end - span.start  # No frame within it was taken out.
        and numbers[span.last] - numbers[at] == span.last - at
    }


def _fit(
    stretch: _Stretch, scores: Scores, words: list[WrittenWord], alphabet: Alphabet, partial: bool
) -> dict[int, Span]:
    numbers, frames = stretch
    chosen, scores = words[numbers.start : numbers.stop], scores[frames]
    if not any(alphabet.spell(word.text) for word in chosen):
        return {}
    edges = starts_line(words, numbers.start), starts_line(words, numbers.stop)
    graph = Graph(chosen, alphabet, partial, may_skip=True, line_edges=edges)
    anchors = find_anchors(*hear(scores, alphabet), graph.letters)
    return moved(search(scores, graph, alphabet, anchors), numbers.start, frames.start)
