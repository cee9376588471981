"""Follow a text label by label, and tell when it completes a hotword."""

import math
from collections.abc import Iterable, Mapping
from typing import TypeAlias

from ...decoding import DEFAULT_BONUS, Vocabulary
from ...decoding.words import Speller, is_silent, is_unspaced

Hotwords: TypeAlias = Mapping[str, float] | Iterable[str]
Matches: TypeAlias = tuple[bytes, ...]  # The beginnings of hotwords with which the text ends.


class HotwordMatcher:
    """A hotword counts only as whole words. The text is followed in bytes, since a label may be part of a character."""

    def __init__(self, vocabulary: Vocabulary, hotwords: Hotwords) -> None:
        if isinstance(hotwords, str):
            raise TypeError(f"hotwords must be a list of phrases or map each to its bonus, got the string {hotwords!r}")
        given = hotwords if isinstance(hotwords, Mapping) else dict.fromkeys(hotwords, DEFAULT_BONUS)
        speller = Speller(vocabulary)
        self._bonuses: dict[bytes, float] = {}
        for phrase, bonus in given.items():
            if not isinstance(phrase, str) or not math.isfinite(bonus):
                raise ValueError(f"each hotword must be a string with a finite bonus, got {phrase!r} with {bonus!r}")
            try:
                spellings = [*speller.spellings(phrase), *speller.spellings(phrase[:1].upper() + phrase[1:])]
            except ValueError as error:
                raise ValueError(f"hotword {phrase!r}: {error}") from None
            for text in spellings:  # A space at either end stands for the edge of a word.
                edges = ["" if is_unspaced(character) else " " for character in (text[0], text[-1])]
                self._bonuses[_as_bytes(text.join(edges))] = float(bonus)
        self.largest_bonus = max(map(abs, self._bonuses.values()), default=0.0)
        self._prospects: dict[bytes, float] = {}
        for key, bonus in self._bonuses.items():
            for size in range(1, len(key)):
                self._prospects[key[:size]] = max(self._prospects.get(key[:size], 0.0), bonus)
        self._texts = [" " * opens_word + text for text, opens_word in vocabulary.pieces]

    def advance(self, matches: Matches, label: int) -> tuple[Matches, float]:
        """Return the matches after one more label, and the bonuses of the hotwords that it completes."""
        bonus = 0.0
        for character in self._texts[label]:
            after = matches
            for byte in _as_bytes(character):
                after, gained = self._step(after, byte)
                bonus += gained
            if is_silent(character):  # Punctuation may be part of a hotword, or else it is the edge of a word.
                at_edge, gained = self._step(matches, ord(" "))
                after, bonus = tuple(dict.fromkeys((*after, *at_edge))), bonus + gained
            matches = after
        return matches, bonus

    def finish(self, matches: Matches) -> float:
        """Return the bonuses of the hotwords that the end of the text completes."""
        return self._step(matches, ord(" "))[1]

    def prospect(self, matches: Matches) -> float:
        """Return the largest bonus that the matches may lead to."""
        return max((self._prospects[match] for match in matches), default=0.0)

    def _step(self, matches: Matches, byte: int) -> tuple[Matches, float]:
        letter = bytes([byte])
        repeated = [match for match in matches if letter == b" " and match.endswith(b" ")]  # Two spaces are one.
        longer = [match + letter for match in (*matches, b"") if match not in repeated]
        kept = dict.fromkeys([*repeated, *(match for match in longer if match in self._prospects)])
        return tuple(kept), sum(self._bonuses.get(match, 0.0) for match in longer)


def _as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
