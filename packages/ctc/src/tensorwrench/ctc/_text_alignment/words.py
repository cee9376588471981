"""Align a text: cut it and the recording where they clearly match, and find the best path through each piece."""

import itertools
import warnings

import numpy as np
import torch

from ...decoding import Vocabulary, Word
from ...decoding.scores import Scores, as_frames, check_frames, check_scores, frame_blocks, refuse_probabilities
from .._alignment import forced_align
from .matching import find_matches, find_unheard
from .spelling import ANY_LETTERS, OTHER_SPEECH, Speller, Target

_MATCH_LETTERS = 24
_PIECE_LABELS = 1000
_LEAST_UNSPOKEN_WORDS = 6  # Fewer may just have been misheard.
_LEAST_SCORE = -1e4

# What our own labels lose in a frame, against its best class. Both lose to a word that is really there.
_OTHER_SPEECH_COST, _ANY_LETTERS_COST = 1.0, 2.0


def align_text(scores: Scores, text: str, vocabulary: Vocabulary, partial: bool = False) -> list[Word]:
    """Return each word of `text` as it is written, with its frames and a confidence from 0 to 1.

    Letter case, punctuation and accents that the vocabulary lacks are ignored. What it cannot spell, such as "1984",
    takes the speech between its neighbours. A word that is not spoken gets a low confidence.

    Args:
        scores: one recording's logits or log-probabilities, (T, C), as a tensor on any device or an array.
        text: what is said. White space parts its words.
        vocabulary: the text of each class.
        partial: whether the recording may hold speech that the text lacks, before, between and after its lines.

    Raises:
        ValueError: if the text needs more frames than there are.

    >>> scores = 20 * torch.eye(4)[[0, 2, 3, 3, 1, 0, 3, 2, 0]]
    >>> [word[:3] for word in align_text(scores, "Ab, bá!", Vocabulary(["<blank>", "|", "A", "B"]))]
    [('Ab,', 1, 4), ('bá!', 6, 8)]
    """
    if not isinstance(text, str):
        raise TypeError(f"text must be a string, not {type(text).__name__}")
    if not isinstance(vocabulary, Vocabulary):
        raise TypeError(f"vocabulary must be a Vocabulary(tokens, blank), not {type(vocabulary).__name__}")
    scores = check_scores("scores", scores, len(vocabulary))
    check_frames("scores", scores)
    refuse_probabilities("scores", scores)
    written = [(line, word) for line, content in enumerate(text.splitlines()) for word in content.split()]
    words = [(number, *entry) for number, entry in enumerate(written)]
    speller = Speller(vocabulary)
    _warn_if_foreign(text, speller)
    target = speller.target(words, partial)
    margin = int(partial)  # A frame at each end, which the outer OTHER_SPEECH labels can take.
    needed = int(_frames_needed(target.labels)[-1]) - 2 * margin
    if needed > len(scores):
        raise ValueError(
            f"text is too long for the audio: its {len(words)} words need at least {needed} frames, but scores has "
            f"{len(scores)}"
        )

    found: dict[int, tuple[int, int, float]] = {}
    if (target.owners >= 0).any():
        heard, heard_frames = _hear(scores, vocabulary.blank)
        length = _match_length(target, vocabulary)
        matches = find_matches(heard, target.labels, length)
        if unspoken := _unspoken_words(target, heard, matches, length):
            target = speller.target((word for word in words if word[0] not in unspoken), partial)
            matches = find_matches(heard, target.labels, length)
        cuts = [(int(heard_frames[i + length // 2]), j + length // 2) for i, j in matches]
        found = _locate(scores, target, vocabulary, _choose_cuts(cuts, target, -margin, len(scores) + margin))
    return _with_the_rest([word for _, word in written], found, len(scores))


def _warn_if_foreign(text: str, speller: Speller) -> None:
    letters = [character for character in set(text) if character.isalpha()]
    unknown = sorted(itertools.filterfalse(speller.knows, letters))
    if 2 * sum(map(text.count, unknown)) > sum(map(text.count, letters)):
        message = f"the vocabulary lacks most of the text's letters, such as {unknown[0]!r}, so the times are guesses"
        warnings.warn(message, UserWarning, stacklevel=3)


def _frames_needed(labels: np.ndarray) -> np.ndarray:
    """Return the earliest frame at which each label can start, and then the fewest frames for all."""
    return np.cumsum(np.concatenate([[0], 1 + (labels[:-1] == labels[1:]), np.ones_like(labels[:1])]))


def _hear(scores: Scores, blank: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the labels of greedy decoding, and the frame at which each starts."""
    best = np.concatenate([frames.argmax(1) for frames in frame_blocks(scores)])
    starts = np.flatnonzero((best != blank) & (np.diff(best, prepend=blank) != 0))
    return best[starts], starts


def _match_length(target: Target, vocabulary: Vocabulary) -> int:
    letters = np.array([max(len(piece.text), 1) for piece in vocabulary.pieces] + [1, 1])
    return max(4, round(_MATCH_LETTERS / letters[target.labels].mean()))


def _unspoken_words(target: Target, heard: np.ndarray, matches: list[tuple[int, int]], length: int) -> set[int]:
    """Return the words of the passages that the speaker left out. Forced in, they would push their neighbours away."""
    unspoken: set[int] = set()
    sizes = np.bincount(target.owners + 1)[1:]
    for start, end in find_unheard(heard, target.labels, matches, length):
        owners = target.owners[start:end]
        numbers, counts = np.unique(owners[owners >= 0], return_counts=True)
        passage = numbers[2 * counts > sizes[numbers]]
        if len(passage) >= _LEAST_UNSPOKEN_WORDS:
            unspoken.update(passage.tolist())
    return unspoken


def _choose_cuts(cuts: list[tuple[int, int]], target: Target, start: int, end: int) -> list[tuple[int, int]]:
    """Of the (frame, label) pairs, return both ends and some that leave each piece the frames that it needs."""
    needed = _frames_needed(target.labels)
    chosen, spare = [(start, 0)], start
    for frame, label in cuts:
        if label >= chosen[-1][1] + _PIECE_LABELS and spare <= frame - needed[label] <= end - needed[-1]:
            chosen.append((frame, label))
            spare = frame - needed[label]
    return [*chosen, (end, len(target.labels))]


def _locate(
    scores: Scores, target: Target, vocabulary: Vocabulary, cuts: list[tuple[int, int]]
) -> dict[int, tuple[int, int, float]]:
    """Return, by each word's number, its first frame, its end and its confidence."""
    is_text = np.array([bool(piece.text) for piece in vocabulary.pieces])
    columns = []
    for (start, first), (end, last) in itertools.pairwise(cuts):
        table = _emissions(scores, start, end, vocabulary)
        labels = torch.from_numpy(target.labels[first:last] % table.shape[1])
        exact = np.round((table - table.max(1, keepdims=True)) * 256) / 256  # Sums of these are not rounded.
        path = forced_align(
            torch.from_numpy(exact).double(), labels, end - start, last - first, vocabulary.blank
        ).labels.numpy()
        is_label = path != vocabulary.blank
        positions = first - 1 + np.cumsum(is_label & (np.diff(path, prepend=vocabulary.blank) != 0))
        frames = np.flatnonzero(is_label & (target.owners[positions] >= 0))
        # With no spelling to check, the confidence is that of whatever letters were heard.
        is_open = target.labels[positions[frames]] == ANY_LETTERS
        classes = path[frames]
        classes[is_open] = table[frames[is_open], : len(vocabulary)].argmax(1)
        weights = is_text[classes]
        columns.append((target.owners[positions[frames]], start + frames, weights, np.exp(table[frames, classes])))
    owners, frames, weights, probabilities = map(np.concatenate, zip(*columns, strict=True))
    numbers, firsts, counts = np.unique(owners, return_index=True, return_counts=True)
    means = np.bincount(owners, weights * probabilities) / np.bincount(owners, weights).clip(min=1)
    spans = zip(
        frames[firsts].tolist(), (frames[firsts + counts - 1] + 1).tolist(), means[numbers].tolist(), strict=True
    )
    return dict(zip(numbers.tolist(), spans, strict=True))


def _emissions(scores: Scores, start: int, end: int, vocabulary: Vocabulary) -> np.ndarray:
    """Return the log-probabilities of frames [start, end), with our own labels. Past the ends is other speech."""
    table = np.full((end - start, len(vocabulary) + 2), _LEAST_SCORE, np.float32)
    table[:, OTHER_SPEECH] = 0
    frames = as_frames(scores[max(start, 0) : end])
    inside = table[max(-start, 0) :][: len(frames)]
    inside[:, :-2] = frames
    log_probs = torch.from_numpy(inside[:, :-2]).log_softmax(1).clamp_(min=_LEAST_SCORE).numpy()
    top, blank = log_probs.max(1), log_probs[:, vocabulary.blank]
    pause = blank if vocabulary.gap is None else np.maximum(blank, log_probs[:, vocabulary.gap])
    inside[:, :-2] = log_probs
    inside[:, OTHER_SPEECH] = np.maximum(pause, top - _OTHER_SPEECH_COST)
    inside[:, ANY_LETTERS] = np.maximum(blank - 0.01, top - _ANY_LETTERS_COST)  # It leaves outer silence to the blank.
    return table


def _with_the_rest(texts: list[str], found: dict[int, tuple[int, int, float]], frames: int) -> list[Word]:
    """Give each word that was not aligned a confidence of 0, and a frame of the pause if one is left."""
    words: list[Word] = []
    for is_found, group in itertools.groupby(range(len(texts)), found.__contains__):
        numbers = list(group)
        if is_found:
            words += [Word(texts[number], *found[number]) for number in numbers]
            continue
        limit = found[numbers[-1] + 1][0] if numbers[-1] + 1 in found else frames
        start = words[-1].end if words else max(limit - len(numbers), 0)
        words += [Word(texts[n], min(t, limit), min(t + 1, limit), 0.0) for t, n in enumerate(numbers, start)]
    return words
