"""What a model gave for a window, and how two windows that overlap are joined."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeVar

from torch import Tensor

_TOKENS_COMPARED = 2  # On each side of a seam.


class Token(NamedTuple):
    """A label, its frames [start, end) in the recording, and its probability."""

    label: int
    start: int
    end: int
    score: float


@dataclass(frozen=True)
class Scored:
    """A CTC model's log-probabilities from the frame `start` on. With `continues`, no pause lies before them."""

    start: int
    scores: Tensor
    blank: int
    continues: bool = False

    @property
    def end(self) -> int:
        return self.start + len(self.scores)

    @property
    def tokens(self) -> list[Token]:
        labels, counts = self.scores.argmax(1).unique_consecutive(return_counts=True)
        runs = zip(labels.tolist(), counts.tolist(), (self.start + counts.cumsum(0)).tolist(), strict=True)
        return [Token(label, end - count, end, 1.0) for label, count, end in runs if label != self.blank]

    def between(self, start: int, end: int) -> Self:
        return replace(self, start=start, scores=self.scores[start - self.start : end - self.start])


@dataclass(frozen=True)
class Decoded:
    """A transducer's tokens in the frames [start, end). With `continues`, no pause lies before them."""

    start: int
    end: int
    tokens: list[Token]
    continues: bool = False

    def between(self, start: int, end: int) -> Self:
        return replace(self, start=start, end=end, tokens=[each for each in self.tokens if start <= each.start < end])


Heard = TypeVar("Heard", Scored, Decoded)


def joined(windows: Iterable[Heard]) -> Iterator[Heard]:
    """Yield the windows, cut so that none overlaps another."""
    held: Heard | None = None
    for window in windows:
        if held is not None and window.start < held.end:
            seam = find_seam(held.tokens, window.tokens, max(window.start, held.start), min(held.end, window.end))
            held, window = held.between(held.start, seam), replace(window.between(seam, window.end), continues=True)
        if held is not None:
            yield held
        held = window
    if held is not None:
        yield held


def find_seam(earlier: list[Token], later: list[Token], start: int, end: int) -> int:
    """Return the frame in [start, end) at which both windows have the same tokens behind them and before them.

    Two windows may put one token a few frames apart, even on either side of a frame that both call blank. A seam there
    would lose it or double it. Of equally good frames the middle one wins, since a model errs near a window's ends.
    """
    windows = [[token for token in tokens if start <= token.start < end] for tokens in (earlier, later)]
    overlap = end - start

    def cost(seam: int) -> float:
        behind = ([token for token in reversed(tokens) if token.start < seam] for tokens in windows)
        ahead = ([token for token in tokens if token.start >= seam] for tokens in windows)
        total = sum(token.start <= seam < token.end for token in (*earlier, *later)) / 2
        for side in (behind, ahead):
            for rank, (one, other) in zip(range(_TOKENS_COMPARED), itertools.zip_longest(*side), strict=False):
                is_same = one is not None and other is not None and one.label == other.label
                total += (min(8 * abs(one.start - other.start) / overlap, 2) if is_same else 2) / 2**rank
        return total + abs(seam - (start + end) / 2) / overlap / 4

    margin = math.floor(overlap / 6)
    return min(range(start + margin, end - margin), key=cost, default=start)
