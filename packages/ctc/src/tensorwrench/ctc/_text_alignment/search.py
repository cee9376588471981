"""Find the best path of some words through some frames, and tell which of them are clearly heard on it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...decoding.lattice import Band
from ...decoding.scores import Scores, frame_blocks
from .graph import Graph, spoken_size
from .matching import Anchor
from .spelling import Alphabet

LEAST_HEARD_SCORE = 0.5
MOST_UNANCHORED_LETTERS = 1000
_MOST_UNANCHORED_CELLS = 1 << 25  # Frames times letters.
_LEAST_CLEAR_LETTERS = 8  # Fewer in a row may match by chance.
_MOST_STRAY_LETTERS = 3  # More between two words are other speech.


class Span(NamedTuple):
    last: int  # The number of its last word.
    start: int
    end: int
    score: float


class Heard(NamedTuple):
    """The letters of greedy decoding, and the frame at which each starts."""

    letters: str
    frames: np.ndarray

    def between(self, start: int, end: int) -> str:
        return self.letters[self.frames.searchsorted(start) : self.frames.searchsorted(end)]


def hear(scores: Scores, alphabet: Alphabet) -> Heard:
    best = np.concatenate([np.zeros(0, np.int64), *(frames.argmax(1) for frames in frame_blocks(scores))])
    starts = np.flatnonzero(np.diff(best, prepend=-1))
    pieces = [alphabet.letters[label] for label in best[starts].tolist()]
    return Heard("".join(pieces), np.repeat(starts, list(map(len, pieces))))


def is_affordable(frames: int, letters: int) -> bool:
    """Tell whether a search with no anchors is quick, or at least linear in the frames."""
    return letters <= MOST_UNANCHORED_LETTERS or frames * letters <= _MOST_UNANCHORED_CELLS


def search(scores: Scores, graph: Graph, alphabet: Alphabet, anchors: list[Anchor]) -> dict[int, Span]:
    """Return the span of each word on the best path near the anchors, or on the best of all if there are none."""
    found = _locate(scores, graph, alphabet, _bands(anchors, graph))
    return _locate(scores, graph, alphabet, []) if anchors and not found else found


def moved(found: dict[int, Span], words: int, frames: int) -> dict[int, Span]:
    """Return the spans of a search that started after so many words and frames, as those of the whole."""
    return {
        words + number: Span(words + span.last, frames + span.start, frames + span.end, span.score)
        for number, span in found.items()
    }


def clear_runs(found: dict[int, Span], spellings: list[str], heard: Heard) -> Iterator[dict[int, Span]]:
    """Yield each run of words that are heard one after another, and have too many letters to be so by chance."""
    runs: list[dict[int, Span]] = []
    before = None
    for number, span in sorted(found.items()):
        if span.score <= LEAST_HEARD_SCORE:
            continue
        if (
            before is None
            or any(spellings[between] for between in range(before.last + 1, number))
            or len(heard.between(before.end, span.start)) > _MOST_STRAY_LETTERS
        ):
            runs.append({})
        runs[-1][number] = before = span
    return (run for run in runs if spoken_size(letters_of(run, spellings)) >= _LEAST_CLEAR_LETTERS)


def letters_of(found: dict[int, Span], spellings: list[str]) -> str:
    return "".join(spellings[number] for first, span in found.items() for number in range(first, span.last + 1))


def _bands(anchors: list[Anchor], graph: Graph) -> list[Band]:
    """From one anchor to the next, the path stays between the two, give or take their margins."""
    if not anchors:
        return []
    frames, last_frames, written, margins, is_firm = np.array(anchors).T
    nodes = np.array([*graph.nodes, graph.node_count])
    firsts, ends = nodes[(written - margins).clip(min=0)], nodes[(written + margins).clip(max=len(nodes) - 1)]
    least = np.maximum.accumulate(np.where(is_firm, firsts, 0))
    most = np.minimum.accumulate(np.where(is_firm, ends, graph.node_count)[::-1])[::-1]
    firsts = np.minimum.accumulate(np.maximum(firsts, least)[::-1])[::-1]
    ends = np.maximum.accumulate(np.minimum(ends, most))
    edges = np.union1d(frames, last_frames)
    firsts, ends = np.r_[0, firsts], np.r_[ends, graph.node_count]
    rows = np.column_stack([edges, firsts[last_frames.searchsorted(edges)], ends[frames.searchsorted(edges)]])
    rows = np.vstack([rows, (edges[-1], firsts[-1], graph.node_count)])
    return list(map(Band._make, rows.tolist()))


def _locate(scores: Scores, graph: Graph, alphabet: Alphabet, bands: list[Band]) -> dict[int, Span]:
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
    spans = map(Span._make, zip(*(column.tolist() for column in columns), strict=True))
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
