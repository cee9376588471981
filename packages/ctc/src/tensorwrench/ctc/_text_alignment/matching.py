"""Compare a text's labels with those that greedy decoding hears, to learn roughly where in the recording it lies."""

import bisect
import difflib
import itertools
from collections.abc import Iterator

import numpy as np

_THINNING = 8  # Neighbouring matches say the same, so one in this many serves.
_MOST_COMPARED = 2000  # Heard labels. difflib takes quadratic time.


def find_matches(heard: np.ndarray, written: np.ndarray, length: int) -> list[tuple[int, int]]:
    """Return where runs of `length` labels start in both, in an order that rises in both.

    A run counts only if both hold it equally often, and its occurrences are paired in turn.
    """
    if min(len(heard), len(written)) < length:
        return []
    hashes = [_hash_runs(labels, length) for labels in (heard, written)]
    (heard_runs, heard_counts), (written_runs, written_counts) = (np.unique(h, return_counts=True) for h in hashes)
    shared, a, b = np.intersect1d(heard_runs, written_runs, assume_unique=True, return_indices=True)
    trusted = shared[heard_counts[a] == written_counts[b]]
    starts = []
    for runs in hashes:
        found = np.flatnonzero(np.isin(runs, trusted))
        starts.append(found[np.argsort(runs[found], kind="stable")])
    pairs = np.stack(starts, 1)[np.argsort(starts[1])]
    return _longest_rising([(i, j) for i, j in pairs[::_THINNING].tolist()])


def find_unheard(
    heard: np.ndarray, written: np.ndarray, matches: list[tuple[int, int]], length: int
) -> Iterator[tuple[int, int]]:
    """Yield the ranges of `written` that lie beside matching labels, and for which next to nothing was heard."""
    corners = [(0, 0), *matches, (len(heard), len(written))] if matches else []
    for (i, j), (next_i, next_j) in itertools.pairwise(corners):
        if next_j - j < next_i - i + length or next_i - i > _MOST_COMPARED:
            continue
        sides = heard[i : next_i + length].tolist(), written[j : next_j + length].tolist()
        *blocks, last = difflib.SequenceMatcher(None, *sides, autojunk=False).get_matching_blocks()
        heard_end = written_end = 0
        for a, b, size in [*(block for block in blocks if 3 * block.size >= length), last]:
            if b - written_end > 4 * (a - heard_end):
                yield j + written_end, j + b
            heard_end, written_end = a + size, b + size


def _hash_runs(labels: np.ndarray, length: int) -> np.ndarray:
    labels, count = labels.astype(np.uint64), len(labels) + 1 - length
    hashes = np.zeros(count, np.uint64)
    for offset in range(length):
        hashes = hashes * np.uint64(0x9E3779B97F4A7C15) + labels[offset : offset + count]
    return hashes


def _longest_rising(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Return the most pairs whose first members rise."""
    ends: list[int] = []  # The least value that ends a chain of each length.
    depths = []
    for value, _ in pairs:
        depths.append(bisect.bisect_left(ends, value))
        ends[depths[-1] : depths[-1] + 1] = [value]
    chain: list[tuple[int, int]] = []
    for pair, depth in zip(reversed(pairs), reversed(depths), strict=True):
        if depth == len(ends) - 1 - len(chain):
            chain.append(pair)
    return chain[::-1]
