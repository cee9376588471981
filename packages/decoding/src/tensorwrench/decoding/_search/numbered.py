"""Stand between a search and a model that is written in Python."""

import contextlib
import itertools
import math
from collections.abc import Hashable
from typing import Any, SupportsFloat


class NumberedModel:
    """Gives the model's states numbers, the same for equal states, and remembers its answers."""

    def __init__(self, model: Any, words: list[str], score_boundary: bool) -> None:
        self._model, self._words, self._score_boundary = model, words, score_boundary
        self._counter = itertools.count()
        self._states: dict[int, Any] = {}
        self._numbers: dict[Hashable, int] = {}
        self._answers: dict[tuple[int, int | str], tuple[int, float]] = {}

    def start(self) -> int:
        return self._number(self._model.start() if self._score_boundary else self._model.start(False))

    def score(self, number: int, word: int | str) -> tuple[int, float]:
        """`word` is a place in the list of words, or text if there is no such list."""
        if (number, word) not in self._answers:
            answer = self._model.score(self._states[number], word if isinstance(word, str) else self._words[word])
            if not isinstance(answer, tuple) or len(answer) != 2:
                raise TypeError(f"lm.score must return the next state and a log10 probability, got {answer!r}")
            self._answers[number, word] = self._number(answer[0]), _as_score("score", answer[1])
        return self._answers[number, word]

    def finish(self, number: int) -> float:
        return _as_score("finish", self._model.finish(self._states[number])) if self._score_boundary else 0.0

    def keep_only(self, numbers: list[int]) -> None:
        self._states = {number: self._states[number] for number in numbers}
        self._numbers = {state: number for state, number in self._numbers.items() if number in self._states}
        self._answers.clear()

    def _number(self, state: Any) -> int:
        number = next(self._counter)
        with contextlib.suppress(TypeError):  # A state with no hash equals no other.
            number = self._numbers.setdefault(state, number)
        self._states[number] = state
        return number


def _as_score(method: str, value: Any) -> float:
    if not isinstance(value, SupportsFloat) or not float(value) < math.inf:
        raise ValueError(f"lm.{method} must give a log10 probability, got {value!r}")
    return float(value)
