"""Align a text: find where it clearly matches the recording, and the best path through its lattice near there."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...decoding import Vocabulary, Word
from ...decoding.lattice import Band
from ...decoding.scores import Scores, check_frames, check_scores, frame_blocks, refuse_probabilities
from ...decoding.words import word_spans
from .graph import Graph, WrittenWord
from .matching import Anchor, find_anchors, force_anchors
from .spelling import Alphabet

_LEAST_UNSPOKEN_WORDS = 6  # Fewer may just have been misheard.
_LEAST_HEARD_SCORE = 0.5
_MOST_UNANCHORED_LETTERS = 1000


class _Span(NamedTuple):
    last: int  # The number of its last word.
    start: int
    end: int
    score: float


def align_text(
    scores: Scores, text: str, vocabulary: Vocabulary, partial: bool = False, *, characters: bool = False
) -> list[Word]:
    """Return each word of `text` as it is written, with its frames and a confidence from 0 to 1.

    Letter case and punctuation are ignored, as are accents that the vocabulary lacks. What it cannot spell, such as
    "1984", takes the speech between its neighbours. A word that is not spoken gets a low confidence.

    Args:
        scores: one recording's logits or log-probabilities, (T, C), as a tensor on any device or an array.
        text: what is said. White space parts its words.
        vocabulary: the text of each class.
        partial: whether the recording may hold speech that the text lacks, before, between and after its lines.
        characters: whether each character of a script without spaces, such as Chinese, comes back as a word.

    Raises:
        ValueError: if the text needs more frames than there are, or the vocabulary lacks most of its letters.

    >>> scores = 20 * np.eye(4)[[0, 2, 3, 3, 1, 0, 3, 2, 0]]
    >>> [word[:3] for word in align_text(scores, "Ab, bá!", Vocabulary(["<blank>", "|", "A", "B"]))]
    [('Ab,', 1, 4), ('bá!', 6, 8)]
    """
    if not isinstance(text, str):
        raise TypeError(f"text must be a string, not {type(text).__name__}")
    alphabet = Alphabet(vocabulary)
    scores = check_scores("scores", scores, len(vocabulary))
    check_frames("scores", scores)
    refuse_probabilities("scores", scores)
    alphabet.refuse_foreign(text)
    words = [
        WrittenWord(content[start:end], line, start == 0 or content[start - 1].isspace())
        for line, content in enumerate(text.splitlines())
        for start, end in word_spans(content)
    ]
    found = _find_spans(scores, words, alphabet, partial)
    return _as_words(words, _with_the_rest(found, len(words), len(scores)), found, characters)


def _find_spans(scores: Scores, words: list[WrittenWord], alphabet: Alphabet, partial: bool) -> dict[int, _Span]:
    letters = "".join(part for word in words for part in alphabet.spell(word.text))
    if not letters:
        return {}
    heard, heard_frames = _hear(scores, alphabet)
    anchors = find_anchors(heard, heard_frames, letters)
    # Only beside words that are clearly heard can a passage that is left out be told from one that is misheard.
    graph = Graph(words, alphabet, partial, may_skip=bool(anchors))
    if 2 * len(letters) + len(words) > len(scores) and (needed := graph.lattice.fewest_frames()) > len(scores):
        raise ValueError(
            f"text is too long for the audio: its {len(words)} words need at least {needed} frames, but scores has "
            f"{len(scores)}"
        )
    if not anchors and len(letters) > _MOST_UNANCHORED_LETTERS:
        anchors = force_anchors(scores, words, alphabet, partial)
    found = _locate(scores, graph, alphabet, _bands(anchors, graph))
    if anchors and not found:
        found = _locate(scores, graph, alphabet, [])
    _add_misheard(found, scores, words, alphabet, partial)
    return found


def _hear(scores: Scores, alphabet: Alphabet) -> tuple[str, np.ndarray]:
    """Return the letters of greedy decoding, and the frame at which each starts."""
    best = np.concatenate([np.zeros(0, np.int64), *(frames.argmax(1) for frames in frame_blocks(scores))])
    starts = np.flatnonzero(np.diff(best, prepend=-1))
    pieces = [alphabet.letters[label] for label in best[starts].tolist()]
    return "".join(pieces), np.repeat(starts, list(map(len, pieces)))


def _bands(anchors: list[Anchor], graph: Graph) -> list[Band]:
    """From one anchor to the next, the path stays between the two, give or take their margins."""
    if not anchors:
        return []
    frames, written, margins, is_firm = np.array(anchors).T
    nodes = np.array([*graph.nodes, graph.node_count])
    firsts, ends = nodes[(written - margins).clip(min=0)], nodes[(written + margins).clip(max=len(nodes) - 1)]
    least = np.maximum.accumulate(np.where(is_firm, firsts, 0))
    most = np.minimum.accumulate(np.where(is_firm, ends, graph.node_count)[::-1])[::-1]
    firsts = np.minimum.accumulate(np.maximum(firsts, least)[::-1])[::-1]
    ends = np.maximum.accumulate(np.minimum(ends, most))
    rows = np.column_stack([[*frames, frames[-1]], [0, *firsts], [*ends, graph.node_count]])
    return list(map(Band._make, rows.tolist()))


def _locate(scores: Scores, graph: Graph, alphabet: Alphabet, bands: list[Band]) -> dict[int, _Span]:
    """Return the span of each word on the best path, by its number. Words that share a label share a span."""
    path = graph.lattice.best_path(lambda start, end: alphabet.emissions(scores[start:end]), len(scores), bands)
    if path is None:
        return {}
    is_spelling = (path >= 0) & (graph.first_letters[path] >= 0)
    if not is_spelling.any():
        return {}
    frames, arcs = np.flatnonzero(is_spelling), path[is_spelling]
    probabilities, weights = _confidences(scores, np.where(is_spelling, graph.labels[path], 0), alphabet)
    firsts, lasts = graph.owners[graph.first_letters[arcs]], graph.owners[graph.last_letters[arcs]]
    starts = np.flatnonzero(firsts > np.r_[-1, lasts[:-1]])
    ends = np.r_[starts[1:], len(frames)] - 1
    totals, counts = (np.add.reduceat(values[frames], starts) for values in (probabilities * weights, weights))
    columns = lasts[ends], frames[starts], frames[ends] + 1, totals / counts.clip(min=1)
    spans = map(_Span._make, zip(*(column.tolist() for column in columns), strict=True))
    return dict(zip(firsts[starts].tolist(), spans, strict=True))


def _confidences(scores: Scores, labels: np.ndarray, alphabet: Alphabet) -> tuple[np.ndarray, np.ndarray]:
    """Return the probability of each frame's label, and 1 if the frame counts toward its word's score.

    With no spelling to check, the confidence is that of whatever letters were heard.
    """
    classes, probabilities, start = labels.copy(), np.empty(len(labels)), 0
    for frames in frame_blocks(scores):
        block = slice(start, start + len(frames))
        classes[block] = np.where(labels[block] == alphabet.any_letters, frames.argmax(1), labels[block])
        with np.errstate(over="ignore"):
            weights = np.exp(frames - frames.max(1, keepdims=True))
        probabilities[block] = weights[np.arange(len(frames)), classes[block]] / weights.sum(1)
        start = block.stop
    return probabilities, np.array(list(map(bool, alphabet.letters)), float)[classes]


def _missing_runs(found: dict[int, _Span], words: int, frames: int) -> Iterator[tuple[range, int, int]]:
    """Yield each run of words that have no span, with the frames between its neighbours."""
    number = frame = 0
    for first, span in [*sorted(found.items()), (words, _Span(words, frames, frames, 0))]:
        if number < first:
            yield range(number, first), frame, span.start
        number, frame = span.last + 1, span.end


def _add_misheard(
    found: dict[int, _Span], scores: Scores, words: list[WrittenWord], alphabet: Alphabet, partial: bool
) -> None:
    """A few words that the path skipped may have been spoken. They get their best place between their neighbours."""

    def locate(run: range, start: int, end: int, is_partial: bool) -> dict[int, _Span]:
        if start == end or not 0 < sum(bool(alphabet.spell(words[n].text)) for n in run) < _LEAST_UNSPOKEN_WORDS:
            return {}
        edges = _starts_line(words, run.start), _starts_line(words, run.stop)
        graph = Graph(words[run.start : run.stop], alphabet, is_partial, may_skip=False, line_edges=edges)
        return {
            run.start + number: _Span(run.start + span.last, start + span.start, start + span.end, span.score)
            for number, span in _locate(scores[start:end], graph, alphabet, []).items()
        }

    for run, start, end in list(_missing_runs(found, len(words), len(scores))):
        if spans := locate(run, start, end, partial):
            found |= spans
            continue
        # A skipped passage can take the misheard edge of the next or the previous line with it.
        lines = [number for number in range(run.start, run.stop + 1) if _starts_line(words, number)]
        for edge in (range(run.start, lines[0]), range(lines[-1], run.stop)) if lines else ():
            spans = locate(edge, start, end, True)
            if sum(span.score for span in spans.values()) > _LEAST_HEARD_SCORE * len(spans):
                found |= spans
                start = max(span.end for span in spans.values())


def _starts_line(words: list[WrittenWord], number: int) -> bool:
    return number in (0, len(words)) or words[number - 1].line != words[number].line


def _with_the_rest(found: dict[int, _Span], words: int, frames: int) -> dict[int, _Span]:
    """Give each word that was not aligned a confidence of 0, and a frame of the pause if one is left."""
    spans = dict(found)
    for run, start, limit in _missing_runs(found, words, frames):
        first = start if run.start else max(limit - len(run), 0)
        spans |= {n: _Span(n, min(t, limit), min(t + 1, limit), 0.0) for t, n in enumerate(run, first)}
    return spans


def _as_words(
    words: list[WrittenWord], spans: dict[int, _Span], found: dict[int, _Span], characters: bool
) -> list[Word]:
    """Without `characters`, a run between two spaces is one word, which lasts as long as its spoken part."""
    groups: list[list[int]] = []
    for number in sorted(spans):
        if characters or words[number].has_space:
            groups.append([])
        groups[-1].append(number)
    result = []
    for group in groups:
        spoken = [spans[number] for number in [number for number in group if number in found] or group]
        text = "".join(word.text for word in words[group[0] : spans[group[-1]].last + 1])
        score = sum(spans[number].score for number in group) / len(group)
        result.append(Word(text, spoken[0].start, spoken[-1].end, score))
    return result
