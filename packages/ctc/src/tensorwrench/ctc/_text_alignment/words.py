"""Align a text: find where it clearly matches the recording, and the best path through its lattice near there."""

from collections.abc import Iterator

from ...decoding import Vocabulary, Word
from ...decoding.scores import Scores, check_frames, check_scores, refuse_probabilities
from ...decoding.words import word_spans
from .graph import Graph, WrittenWord, spoken_size, starts_line
from .matching import find_anchors, force_anchors
from .repeats import restore_verses
from .search import (
    LEAST_HEARD_SCORE,
    MOST_UNANCHORED_LETTERS,
    Heard,
    Span,
    clear_runs,
    hear,
    is_affordable,
    letters_of,
    moved,
    search,
)
from .spelling import Alphabet

_LEAST_UNSPOKEN_WORDS = 6  # Fewer may just have been misheard.
_LETTERS_TO_ALLOW_SKIPS = 24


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
        ValueError: if the vocabulary lacks most of the text's letters, or the text needs more frames than there are
            and no part of it is clearly heard.

    >>> import numpy as np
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


def _find_spans(scores: Scores, words: list[WrittenWord], alphabet: Alphabet, partial: bool) -> dict[int, Span]:
    spellings = ["".join(alphabet.spell(word.text)) for word in words]
    letters = "".join(spellings)
    if not letters:
        return {}
    heard = hear(scores, alphabet)
    anchors = find_anchors(*heard, letters)
    found = {}
    if anchors or is_affordable(len(scores), len(letters)):
        found = search(scores, Graph(words, alphabet, partial, may_skip=True), alphabet, anchors)
    # Without anchors, a passage that is left out is hard to tell from one that is misheard. So every word is forced in,
    # unless the text does not fit or that moves words which are clearly heard.
    if not anchors and letters_of(found, spellings) != letters:
        clear = {number: span for run in clear_runs(found, spellings, heard) for number, span in run.items()}
        graph = Graph(words, alphabet, partial, may_skip=False)
        if 2 * len(letters) + len(words) <= len(scores) or (needed := graph.lattice.fewest_frames()) <= len(scores):
            if len(letters) > MOST_UNANCHORED_LETTERS:
                anchors = force_anchors(scores, words, alphabet, partial)
            forced = search(scores, graph, alphabet, anchors)
            if not (_is_enough(letters_of(clear, spellings), heard) and _moves_any(clear, forced)):
                return forced
        elif not clear:
            raise ValueError(
                f"text is too long for the audio, and no part of it is clearly heard: its {len(words)} words need at "
                f"least {needed} frames, but scores has {len(scores)}"
            )
    found = restore_verses(found, scores, heard, words, spellings, alphabet, partial)
    _add_misheard(found, scores, words, alphabet, partial)
    return found


def _is_enough(clear_letters: str, heard: Heard) -> bool:
    """Tell whether the clear words have enough letters to be trusted, or account for most of a short recording."""
    size = spoken_size(clear_letters)
    return size >= _LETTERS_TO_ALLOW_SKIPS or 2 * size > spoken_size(heard.letters)


def _moves_any(clear: dict[int, Span], forced: dict[int, Span]) -> bool:
    return any(number not in forced or forced[number][:3] != span[:3] for number, span in clear.items())


def _missing_runs(found: dict[int, Span], words: int, frames: int) -> Iterator[tuple[range, int, int]]:
    """Yield each run of words that have no span, with the frames between its neighbours."""
    number = frame = 0
    for first, span in [*sorted(found.items()), (words, Span(words, frames, frames, 0))]:
        if number < first:
            yield range(number, first), frame, span.start
        number, frame = span.last + 1, span.end


def _add_misheard(
    found: dict[int, Span], scores: Scores, words: list[WrittenWord], alphabet: Alphabet, partial: bool
) -> None:
    """A few words that the path skipped may have been spoken. They get their best place between their neighbours."""

    def locate(run: range, start: int, end: int, is_partial: bool) -> dict[int, Span]:
        if start == end or not 0 < sum(bool(alphabet.spell(words[n].text)) for n in run) < _LEAST_UNSPOKEN_WORDS:
            return {}
        edges = starts_line(words, run.start), starts_line(words, run.stop)
        graph = Graph(words[run.start : run.stop], alphabet, is_partial, may_skip=False, line_edges=edges)
        return moved(search(scores[start:end], graph, alphabet, []), run.start, start)

    for run, start, end in list(_missing_runs(found, len(words), len(scores))):
        if spans := locate(run, start, end, partial):
            found |= spans
            continue
        # A skipped passage can take the misheard edge of the next or the previous line with it.
        lines = [number for number in range(run.start, run.stop + 1) if starts_line(words, number)]
        for edge in (range(run.start, lines[0]), range(lines[-1], run.stop)) if lines else ():
            spans = locate(edge, start, end, True)
            if sum(span.score for span in spans.values()) > LEAST_HEARD_SCORE * len(spans):
                found |= spans
                start = max(span.end for span in spans.values())


def _with_the_rest(found: dict[int, Span], words: int, frames: int) -> dict[int, Span]:
    """Give each word that was not aligned a confidence of 0, and a frame of the pause if one is left."""
    spans = dict(found)
    for run, start, limit in _missing_runs(found, words, frames):
        first = start if run.start else max(limit - len(run), 0)
        spans |= {n: Span(n, min(t, limit), min(t + 1, limit), 0.0) for t, n in enumerate(run, first)}
    return spans


def _as_words(words: list[WrittenWord], spans: dict[int, Span], found: dict[int, Span], characters: bool) -> list[Word]:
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
