"""How far an error rate, or a difference between two, could be owed to the choice of utterances."""

from typing import Any

import numpy as np

_STRETCH = 50  # A text of twice as many tokens, or more, is resampled in stretches of about this length.
_RESAMPLES = 4000
_SIGN_FLIPS = 40_000


def stretches(length: int, edits: Any) -> list[tuple[int, int]]:
    """Return the errors and the length of each stretch of a reference, given rapidfuzz's edit operations."""
    count = max(length // _STRETCH, 1)
    if count == 1:
        return [(len(edits), length)]
    stretch_of = np.arange(length + 1).clip(max=length - 1) * count // length  # Of each token, and of the end.
    errors = np.bincount(stretch_of[[edit.src_pos for edit in edits]], minlength=count)
    return list(zip(errors.tolist(), np.bincount(stretch_of[:-1]).tolist(), strict=True))


def bootstrap_interval(samples: list[tuple[int, int]]) -> tuple[float, float] | None:
    """Return the 95% percentile interval of the errors' sum over the lengths' (Bisani and Ney, 2004)."""
    if len(samples) < 2:
        return None
    # Equal samples are drawn together, which is quicker and makes their order irrelevant.
    kinds, counts = np.unique(samples, axis=0, return_counts=True)
    totals = _generator().multinomial(len(samples), counts / len(samples), _RESAMPLES) @ kinds
    low, high = np.quantile(totals[:, 0] / totals[:, 1].clip(min=1), [0.025, 0.975])
    return float(low), float(high)


def paired_p_value(differences: list[int]) -> float:
    """Return how often swapping two systems' texts at random makes their errors differ at least as much."""
    sizes, counts = np.unique(np.abs(differences), return_counts=True)
    totals = (2 * _generator().binomial(counts, 0.5, (_SIGN_FLIPS, len(counts))) - counts) @ sizes
    return (int((np.abs(totals) >= abs(sum(differences))).sum()) + 1) / (_SIGN_FLIPS + 1)


def _generator() -> np.random.RandomState:
    return np.random.RandomState(0)  # Unlike a Generator's, its numbers are the same in every release of numpy.
