"""Learn roughly where in a recording each part of a text lies, from the letters that greedy decoding hears."""

import bisect
from typing import NamedTuple

import numpy as np
import torch

from ...decoding.scores import Scores
from ...decoding.words import is_unspaced
from .._alignment import forced_align
from .graph import WrittenWord, spoken_size
from .spelling import Alphabet

_RUN_LETTERS = 12
_MOST_OCCURRENCES = 64  # Of one run, as candidates for one place in the text.
_SPACING = 64  # Letters between anchors.
_MARGIN, _MARGIN_AT_JUMP = 32, 320


class Anchor(NamedTuple):
    """At some time from `frame` to `last_frame`, the speaker is within `margin` letters of the text's letter `written`.

    A firm anchor holds even where the margin of another would reach past it.
    """

    frame: int
    last_frame: int
    written: int
    margin: int
    is_firm: bool = False


def find_anchors(heard: str, heard_frames: np.ndarray, written: str) -> list[Anchor]:
    """Return places that both share, in an order that rises in both. There are none if nothing clearly matches."""
    length = _run_length(written)
    if min(len(heard), len(written)) < length:
        return []
    heard_runs, written_runs = _hash_runs(heard, length), _hash_runs(written, length)
    pairs = _shared_runs(heard_runs, written_runs, length // 2)

    # What occurs once comes first. Otherwise a verse would lose its place to one more match of a longer chorus.
    is_repeated = _is_repeated(heard_runs)[pairs[:, 0]] | _is_repeated(written_runs)[pairs[:, 1]]
    firm = _close_chain(pairs[~_is_near(pairs[:, 1], pairs[is_repeated, 1], length // 2)], 4 * length)
    fits = np.searchsorted(firm[:, 0], pairs[:, 0]) == np.searchsorted(firm[:, 1], pairs[:, 1])
    chain = _steady_chain(pairs[fits])
    if not len(chain):
        return []
    chain = np.unique(np.vstack([chain, firm]), axis=0)

    # Where speech or text is left out, a repeated line may have been matched half in one place and half in another.
    steps = np.diff(np.vstack([(0, 0), chain, (len(heard), len(written))]), axis=0)
    is_jump = abs(steps[:, 0] - steps[:, 1]) > 2 * length + steps[:, 1] // 8
    jumps = np.union1d(chain[is_jump[:-1], 1], chain[is_jump[1:], 1])
    is_firm = np.isin(chain[:, 1], firm[:, 1])
    margins = np.where(_is_near(chain[:, 1], jumps, _MARGIN_AT_JUMP) & ~is_firm, _MARGIN_AT_JUMP, _MARGIN)
    is_kept = (np.diff(chain[:, 1] // _SPACING, prepend=-1) > 0) | is_jump[:-1] | is_jump[1:]
    is_kept |= np.diff(is_firm, prepend=False) | np.diff(is_firm, append=False)
    # The first letters of a run that follows a jump may be those that end the speech before it.
    lasts = np.maximum.accumulate(chain[:, 0] + (length - 1) * is_jump[:-1])
    columns = heard_frames[chain[:, 0]], heard_frames[lasts], chain[:, 1], margins, is_firm
    return list(map(Anchor._make, np.column_stack(columns)[is_kept].tolist()))


def force_anchors(scores: Scores, words: list[WrittenWord], alphabet: Alphabet, partial: bool) -> list[Anchor]:
    """Where nothing matches, take anchors from the best path of one spelling, which is much faster to search."""
    labels: list[int] = []
    places: list[int] = []  # The letter at which each label starts.
    place, line = 0, None
    for word in words:
        for part in alphabet.spell(word.text):
            spelling = alphabet.one_spelling(part)
            if partial and word.line != line:
                spelling.insert(0, (alphabet.other_speech, 0))
            elif alphabet.has_gap and not alphabet.has_openers and not is_unspaced(word.text):
                spelling.insert(0, (alphabet.gap, 0))
            labels += [label for label, _ in spelling]
            places += [place + at for _, at in spelling]
            place, line = place + len(part), word.line
    if partial:
        labels.append(alphabet.other_speech)
        places.append(place)
    target, blank = np.array(labels), alphabet.vocabulary.blank
    if len(target) + np.count_nonzero(target[1:] == target[:-1]) > len(scores):
        return []
    table = torch.from_numpy(alphabet.emissions(scores))
    path = forced_align(table, torch.from_numpy(target), len(table), len(target), blank).labels.numpy()
    frames = np.flatnonzero((path != blank) & (np.diff(path, prepend=blank) != 0)).tolist()
    return [Anchor(frames[at], frames[at], places[at], 4 * _MARGIN) for at in range(0, len(target), _SPACING)]


def repeated_letters(written: str, within: str) -> np.ndarray:
    """Tell for each written letter whether it is part of a run that occurs more than once `within` some letters."""
    length = _run_length(written)
    if min(len(within), len(written)) < length:
        return np.zeros(len(written), bool)
    runs = np.sort(_hash_runs(within, length))
    is_repeated = np.isin(_hash_runs(written, length), runs[1:][runs[1:] == runs[:-1]])
    return np.convolve(is_repeated, np.ones(length, int)) > 0


def _run_length(written: str) -> int:
    return max(4, _RUN_LETTERS * len(written) // spoken_size(written))


def _hash_runs(letters: str, length: int) -> np.ndarray:
    codes = np.frombuffer(letters.encode("utf-32-le", "surrogatepass"), "<u4").astype(np.uint64)
    count = len(codes) + 1 - length
    hashes = np.zeros(count, np.uint64)
    for offset in range(length):
        hashes = hashes * np.uint64(0x9E3779B97F4A7C15) + codes[offset : offset + count]
    return hashes


def _is_repeated(runs: np.ndarray) -> np.ndarray:
    _, kinds, counts = np.unique(runs, return_inverse=True, return_counts=True)
    return counts[kinds] > 1


def _is_near(places: np.ndarray, others: np.ndarray, distance: int) -> np.ndarray:
    """Tell for each place whether one of `others`, which are sorted, is within `distance` of it."""
    return np.searchsorted(others, places - distance) < np.searchsorted(others, places + distance, "right")


def _shared_runs(heard: np.ndarray, written: np.ndarray, step: int) -> np.ndarray:
    """Pair every `step`th written run with each heard one that equals it, the latest first.

    Of a run that is heard very often, only the occurrences round the same share of the way through count.
    """
    places = np.arange(0, len(written), step)
    order = np.argsort(heard, kind="stable")
    first, end = (np.searchsorted(heard[order], written[places], side) for side in ("left", "right"))
    counts = np.minimum(end - first, _MOST_OCCURRENCES)
    middle = first + (end - first) * places // len(written)
    last = np.clip(middle + counts // 2, first + counts, end) - 1
    ranks = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.column_stack([order[np.repeat(last, counts) - ranks], np.repeat(places, counts)])


def _steady_chain(pairs: np.ndarray) -> np.ndarray:
    """One run may match by chance. Three in a row that keep the same distances do not."""
    chain = _longest_rising(pairs)
    is_steady = _is_steady(chain)
    return chain[1:-1][is_steady[:-1] & is_steady[1:]]


def _close_chain(pairs: np.ndarray, distance: int) -> np.ndarray:
    """Nor do two that occur once, lie close together and keep their distance."""
    chain = _longest_rising(pairs)
    firsts = np.flatnonzero(_is_steady(chain) & (np.diff(chain[:, 1]) <= distance))
    return chain[np.union1d(firsts, firsts + 1)]


def _is_steady(chain: np.ndarray) -> np.ndarray:
    steps = np.diff(chain, axis=0)
    return abs(steps[:, 0] - steps[:, 1]) <= 1 + steps[:, 1] // 8


def _longest_rising(pairs: np.ndarray) -> np.ndarray:
    """Return the most pairs whose first members rise."""
    ends: list[int] = []  # The least value that ends a chain of each length.
    depths = []
    for value in pairs[:, 0].tolist():
        depths.append(bisect.bisect_left(ends, value))
        ends[depths[-1] : depths[-1] + 1] = [value]
    chain: list[int] = []
    for at in reversed(range(len(pairs))):
        if depths[at] == len(ends) - 1 - len(chain):
            chain.append(at)
    return pairs[chain[::-1]]
