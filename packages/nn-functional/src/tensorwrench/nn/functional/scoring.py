"""Edit distances and error rates of transcripts."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein
from torch import Tensor

__all__ = ["edit_distance", "error_rate"]

_Tokens = Sequence[Hashable] | Tensor | np.ndarray


def edit_distance(reference: _Tokens, hypothesis: _Tokens, *, pad_value: Hashable = None) -> int:
    """Return the fewest insertions, deletions and substitutions that turn one sequence into the other.

    Tokens that equal `pad_value` are left out of both.

    >>> edit_distance("kitten", "sitting"), edit_distance([7, 8, -100], [7, 8], pad_value=-100)
    (3, 0)
    """
    pair = _tokens("reference", reference, pad_value), _tokens("hypothesis", hypothesis, pad_value)
    return _distance(*pair, _numbering())


def error_rate(
    references: Sequence[_Tokens] | Tensor, hypotheses: Sequence[_Tokens] | Tensor, *, pad_value: Hashable = None
) -> float:
    """Return all pairs' edits over all references' tokens. Text gives a rate of characters, split text one of words.

    Tokens that equal `pad_value` are left out, so either side may be a padded (N, S) tensor.

    >>> error_rate([["one", "two"], ["six", "ten"]], [["one", "too"], ["six", "ten"]])
    0.25
    """
    if isinstance(references, str) or isinstance(hypotheses, str):
        raise TypeError("references and hypotheses must be lists of transcripts, got a single str")
    if len(references) != len(hypotheses):
        raise ValueError(f"hypotheses must have one entry per reference, got {len(hypotheses)} for {len(references)}")
    wanted, given = _rows("reference", references, pad_value), _rows("hypothesis", hypotheses, pad_value)
    tokens = sum(map(len, wanted))
    if tokens == 0:
        raise ValueError(f"references must hold at least one token, got {len(references)} empty ones")
    return sum(map(_distance, wanted, given, itertools.repeat(_numbering()))) / tokens


def _numbering() -> dict[Hashable, int]:
    """Gives each new token the next number. rapidfuzz compares hashes, and would take -1 for -2, or "a" for 97."""
    return defaultdict(itertools.count().__next__)


def _distance(wanted: Sequence[Hashable], given: Sequence[Hashable], numbers: dict[Hashable, int]) -> int:
    if not (isinstance(wanted, str) and isinstance(given, str)):
        try:
            wanted, given = list(map(numbers.__getitem__, wanted)), list(map(numbers.__getitem__, given))
        except TypeError:  # Tokens such as lists have no hash.
            both = [*wanted, *given]
            wanted, given = list(map(both.index, wanted)), list(map(both.index, given))
    return Levenshtein.distance(wanted, given, score_hint=32)  # With a hint, long and similar sequences take a band.


def _rows(name: str, rows: Any, pad_value: Hashable) -> list[Sequence[Hashable]]:
    if isinstance(rows, Tensor) and rows.ndim == 2:
        rows = rows.tolist()  # One copy from a GPU.
    return [_tokens(name, row, pad_value) for row in rows]


def _tokens(name: str, sequence: Any, pad_value: Hashable) -> Sequence[Hashable]:
    if not isinstance(sequence, str):
        if hasattr(sequence, "ndim"):
            if sequence.ndim != 1:
                raise ValueError(f"{name} must be one-dimensional, got shape {tuple(sequence.shape)}")
            sequence = sequence.tolist()
        elif len(sequence) and isinstance(next(iter(sequence)), Tensor):  # Tensors hash by identity.
            sequence = [token.item() if isinstance(token, Tensor) else token for token in sequence]
    return sequence if pad_value is None else [token for token in sequence if token != pad_value]
