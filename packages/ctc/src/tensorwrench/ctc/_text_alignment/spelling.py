"""Bring a text and a vocabulary to the same letters, in which case and punctuation make no difference."""

import collections
import unicodedata

import numpy as np

from ...decoding import Vocabulary
from ...decoding.scores import Scores, as_frames
from ...decoding.words import UNKNOWN, Speller, fold_case, is_silent

APOSTROPHE = "'"

_LEAST_SCORE = -1e4
# What the two open labels lose in a frame, against its best class. Both lose to a word that is really there.
_OTHER_SPEECH_COST, _ANY_LETTERS_COST = 1.0, 2.0


class Alphabet:
    """The labels that an alignment may use: the vocabulary's, and three more after them.

    Attributes:
        gap: stands for any class that parts words and adds no letter.
        any_letters: stands for what the vocabulary cannot spell.
        other_speech: stands for speech that the text lacks.
        letters: those of each class of the vocabulary.
        labels: for each run of letters, the classes that have it, with whether they open a word.
        starts: the beginnings of those runs.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary, self._speller = vocabulary, Speller(vocabulary)
        self.gap, self.any_letters, self.other_speech, self.classes = range(len(vocabulary), len(vocabulary) + 4)
        # If a piece may hold part of a character, every character is written in bytes.
        self.has_bytes = any(
            "\udc80" <= character <= "\udcff" for piece in vocabulary.pieces for character in piece.text
        )
        self.letters = [self._as_letters(piece.text) for piece in vocabulary.pieces]
        self.labels: dict[str, list[tuple[int, bool]]] = collections.defaultdict(list)
        self._gaps, self._pauses = [], [vocabulary.blank]
        for label, (letters, piece) in enumerate(zip(self.letters, vocabulary.pieces, strict=True)):
            if letters:
                self.labels[letters].append((label, piece.opens_word))
                continue
            if piece.opens_word:
                self._gaps.append(label)
            if piece.text:  # The model may put punctuation anywhere.
                self._pauses.append(label)
        self.starts = {letters[:size] for letters in self.labels for size in range(1, len(letters) + 1)}
        opening = {opens_word for labels in self.labels.values() for _, opens_word in labels}
        self.has_gap, self.has_openers, self.has_continuers = bool(self._gaps), True in opening, False in opening
        self._spelt: dict[str, list[str]] = {}

    def spell(self, word: str) -> list[str]:
        """Return the letters of each part of a word, with one `UNKNOWN` for each run that cannot be spelt."""
        if word not in self._spelt:
            parts = self._speller.spell("".join(" " if unicodedata.category(c) == "Pd" else c for c in word)).split(" ")
            spelt = (UNKNOWN.join(self._spell_part(part)) for part in parts)
            self._spelt[word] = [part for part in spelt if part.strip(APOSTROPHE)]
        return self._spelt[word]

    def _spell_part(self, part: str) -> list[str]:
        """Return the runs of letters before, between and after what is unknown."""
        first, *rest = map(self._as_letters, part.split(UNKNOWN))
        return [first, *filter(None, rest[:-1]), *rest[-1:]]

    def _as_letters(self, text: str) -> str:
        straight = fold_case(text).replace("\u2019", APOSTROPHE)
        letters = "".join(c for c in straight if c == APOSTROPHE or not (is_silent(c) or c.isspace()))
        return as_bytes(letters) if self.has_bytes else letters

    def one_spelling(self, letters: str) -> list[tuple[int, int]]:
        """Return the longest piece at each step, with the letter at which it starts."""
        spelling, start = [], 0
        while start < len(letters):
            label, end, size = self.any_letters, start + 1, 1
            while start + size <= len(letters) and letters[start : start + size] in self.starts:
                for candidate, opens_word in self.labels.get(letters[start : start + size], ()):
                    if opens_word == (start == 0 and self.has_openers) or not self.has_continuers:
                        label, end = candidate, start + size
                size += 1
            spelling.append((label, start))
            start = end
        return spelling

    def refuse_foreign(self, text: str) -> None:
        """Raise ValueError if the times of `text` would be guesses."""
        counts = {character: count for character, count in collections.Counter(text).items() if character.isalpha()}
        unknown = [character for character in counts if self._speller.spell_character(character) == UNKNOWN]
        if 2 * sum(counts[character] for character in unknown) > sum(counts.values()):
            raise ValueError(
                f"text must be in the model's script, but the vocabulary lacks most of its letters, such as "
                f"{unknown[0]!r}: use a model of that language, or transliterate the text"
            )

    def emissions(self, scores: Scores) -> np.ndarray:
        """Return each label's score against its frame's best class. Unlike a softmax, that is alike on every CPU."""
        frames = as_frames(scores)
        table = np.empty((len(frames), self.classes), np.float32)
        with np.errstate(over="ignore"):
            np.maximum(frames - frames.max(1, keepdims=True), _LEAST_SCORE, out=table[:, : self.gap])
        blank = table[:, self.vocabulary.blank] = table[:, self._pauses].max(1)
        gap = table[:, self.gap] = table[:, self._gaps].max(1, initial=_LEAST_SCORE)
        table[:, self.other_speech] = np.maximum(gap, -_OTHER_SPEECH_COST)
        table[:, self.any_letters] = np.maximum(blank - 0.01, -_ANY_LETTERS_COST)  # Outer silence goes to the blank.
        np.maximum(table[:, self.other_speech], blank, out=table[:, self.other_speech])
        return table


def as_bytes(letters: str) -> str:
    """Return a character for each byte of the letters, as in a `Piece`."""
    return letters.encode(errors="surrogateescape").decode("ascii", "surrogateescape")
