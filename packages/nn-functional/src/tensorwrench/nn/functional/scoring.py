"""Edit distances and error rates of transcripts."""

from collections.abc import Hashable, Sequence

from torch import Tensor

__all__ = ["edit_distance", "error_rate"]

_Tokens = Sequence[Hashable] | Tensor


def edit_distance(reference: _Tokens, hypothesis: _Tokens) -> int:
    """Return the fewest insertions, deletions and substitutions that turn one sequence into the other.

    >>> edit_distance("kitten", "sitting")
    3
    """
    wanted, given = _tokens("reference", reference), _tokens("hypothesis", hypothesis)
    row = list(range(len(given) + 1))
    for count, token in enumerate(wanted, 1):
        above, row = row, [count]
        for diagonal, up, other in zip(above, above[1:], given, strict=False):
            row.append(min(diagonal + (token != other), up + 1, row[-1] + 1))
    return row[-1]


def error_rate(references: Sequence[_Tokens], hypotheses: Sequence[_Tokens]) -> float:
    """Return all pairs' edits over all references' tokens. Text gives a rate of characters, split text one of words.

    >>> error_rate([["one", "two"], ["six", "ten"]], [["one", "too"], ["six", "ten"]])
    0.25
    """
    if isinstance(references, str) or isinstance(hypotheses, str):
        raise TypeError("references and hypotheses must be lists of transcripts, got a single str")
    if len(references) != len(hypotheses):
        raise ValueError(f"hypotheses must have one entry per reference, got {len(hypotheses)} for {len(references)}")
    tokens = sum(len(reference) for reference in references)
    if tokens == 0:
        raise ValueError(f"references must hold at least one token, got {len(references)} empty ones")
    return sum(map(edit_distance, references, hypotheses)) / tokens


def _tokens(name: str, sequence: _Tokens) -> Sequence[Hashable]:
    if not isinstance(sequence, Tensor):
        return sequence
    if sequence.ndim != 1:
        raise ValueError(f"{name} must be one-dimensional, got shape {tuple(sequence.shape)}")
    return sequence.tolist()
