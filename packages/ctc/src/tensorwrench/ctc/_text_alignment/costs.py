"""Measure, frame by frame, how far a text is from what a model hears freely."""

from collections.abc import Iterable

import numpy as np

from ...decoding import Vocabulary
from ...decoding.scores import Scores, check_frames, check_scores, refuse_probabilities
from ...decoding.words import word_spans
from .graph import Graph, WrittenWord
from .spelling import Alphabet


def text_costs(scores: Scores, passages: Iterable[tuple[str, int, int]], vocabulary: Vocabulary) -> list[np.ndarray]:
    """Return, for each frame of each passage, how far the best path of its text lies under the frame's best class.

    The costs are in nats. They are 0 where the model hears the text, in any pieces, letter case and punctuation. They
    are high at a wrong word, and at speech that the text lacks. What the vocabulary cannot spell, such as "1984", costs
    nothing. A text that has no letters, or needs more frames than it has, costs infinity.

    Args:
        scores: one recording's logits or log-probabilities, (T, C), as for `align_text`.
        passages: texts, each with the frames [start, end) that should hold it and nothing else.
        vocabulary: the text of each class.

    >>> scores = 9 * np.eye(4)[[2, 0, 3, 0]]
    >>> costs = text_costs(scores, [("Ab!", 0, 4), ("A", 0, 4)], Vocabulary(["<blank>", "|", "A", "B"]))
    >>> [each.tolist() for each in costs]
    [[0.0, 0.0, 0.0, 0.0], [0.0, 0.0, 9.0, 0.0]]
    """
    alphabet = Alphabet(vocabulary)
    scores = check_scores("scores", scores, len(vocabulary))
    check_frames("scores", scores)
    refuse_probabilities("scores", scores)
    results = []
    for text, start, end in passages:
        if not 0 <= start <= end <= len(scores):
            raise ValueError(f"a passage's frames must lie within the {len(scores)} of scores, got [{start}, {end})")
        results.append(_costs(scores[start:end], text, alphabet))
    return results


def _costs(scores: Scores, text: str, alphabet: Alphabet) -> np.ndarray:
    words = [
        WrittenWord(text[start:end], 0, start == 0 or text[start - 1].isspace()) for start, end in word_spans(text)
    ]
    if len(scores) and any(alphabet.spell(word.text) for word in words):
        graph, table = Graph(words, alphabet, partial=False, may_skip=False), alphabet.emissions(scores)
        path = graph.lattice.best_path(lambda start, end: table[start:end], len(table))
        if path is not None:
            labels = np.where(path < 0, alphabet.vocabulary.blank, graph.labels[path])
            return np.where(labels == alphabet.any_letters, 0, abs(table[np.arange(len(table)), labels]))
    return np.full(len(scores), np.inf, np.float32)
