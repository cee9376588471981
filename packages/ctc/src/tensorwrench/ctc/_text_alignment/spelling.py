"""Turn words as people write them into the labels that a model would give for them."""

import functools
import itertools
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ...decoding import Vocabulary

# Two labels of our own, counted from the end of the classes.
ANY_LETTERS = -2  # Stands for what the vocabulary cannot spell.
OTHER_SPEECH = -1  # Stands for whatever lies between two lines.

_APOSTROPHES = "'’‘ʼ`´"  # noqa: RUF001
_SPOKEN_PUNCTUATION = "#%&@§‰"
_UNKNOWN = "\0"


class Target(NamedTuple):
    """Labels, and for each the number of the word that it spells, or -1 if it only parts words."""

    labels: np.ndarray
    owners: np.ndarray


class Speller:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._letters = {letter for piece in vocabulary.pieces for letter in piece.text}
        self._gap = [vocabulary.gap] if vocabulary.kind == "characters" and vocabulary.gap is not None else []
        self._respell = functools.cache(self._respell_character)
        self.spell = functools.cache(self._spell)

    def knows(self, character: str) -> bool:
        return self._respell(character) != _UNKNOWN

    def target(self, words: Iterable[tuple[int, int, str]], partial: bool) -> Target:
        """Join words, each given as its number, its line and its text."""
        labels: list[int] = []
        owners: list[int] = []
        last_line = None
        for number, line, word in words:
            if spelling := self.spell(word):
                if partial and line != last_line:
                    before = self._other_speech(labels[-1:], spelling[:1])
                else:
                    before = self._gap if labels else []
                labels += before + spelling
                owners += [-1] * len(before) + [number] * len(spelling)
                last_line = line
        if partial:
            labels += self._other_speech(labels[-1:], [])
            owners += [-1] * (len(labels) - len(owners))
        target = Target(np.array(labels, np.int64), np.array(owners, np.int64))
        target.owners[target.labels == self._vocabulary.gap] = -1
        return target

    def _other_speech(self, before: list[int], after: list[int]) -> list[int]:
        """It takes the place of a gap. But beside ANY_LETTERS one stays, so that this gets a whole spoken word."""
        return self._gap * (before == [ANY_LETTERS]) + [OTHER_SPEECH] + self._gap * (after == [ANY_LETTERS])

    def _spell(self, word: str) -> list[int]:
        """Punctuation alone has no labels. A hyphen or a slash parts two spoken words."""
        word = unicodedata.normalize("NFC", word)
        sounding = [i for i, character in enumerate(word) if not _is_silent(character)]
        inner = word[sounding[0] : sounding[-1] + 1] if sounding else ""
        labels: list[int] = []
        for part in "".join(map(self._respell, inner)).split():
            labels += self._gap if labels else []
            for is_unknown, run in itertools.groupby(part, _UNKNOWN.__eq__):
                letters = "".join(run)
                is_spelt = not is_unknown and self._vocabulary.can_spell(letters)
                known = self._vocabulary.encode(letters) if is_spelt else []
                labels += known or ([] if labels[-1:] == [ANY_LETTERS] else [ANY_LETTERS])
        return labels

    def _respell_character(self, character: str) -> str:
        decomposed = unicodedata.normalize("NFKD", character)
        bare = "".join(part for part in decomposed if not unicodedata.combining(part))
        forms = (character, *_APOSTROPHES) if character in _APOSTROPHES else (character, decomposed, bare)
        for form in forms:
            for cased in (form, form.upper(), form.casefold()):
                if self._letters.issuperset(cased):
                    return cased
        if not _is_silent(character):
            return _UNKNOWN
        return " " if unicodedata.category(character) in ("Pd", "Pc") or character in "/…" else ""


def _is_silent(character: str) -> bool:
    category = unicodedata.category(character)
    is_mark = category[0] in "PC" or category in ("Sk", "So") or character in "<>|~" + _APOSTROPHES
    return is_mark and character not in _SPOKEN_PUNCTUATION
