"""Bring a text and a vocabulary to the same letters, in which case and punctuation make no difference."""

import collections
import functools
import itertools
from collections.abc import Iterator

import numpy as np

from ...decoding import Vocabulary
from ...decoding.scores import Scores, as_frames
from ...decoding.words import UNKNOWN, Speller, fold_case, is_silent

_LEAST_SCORE = -1e4
# What the two open labels lose in a frame, against its best class. Both lose to a word that is really there.
_OTHER_SPEECH_COST, _ANY_LETTERS_COST = 1.0, 2.0
_NO_TEXT_COST = 3.0  # A class such as <unk> passes as a blank, unless letters that cannot be spelt take it.


class Pieces:
    """Finds the classes that spell a stretch of letters. Each comes with whether it opens a word."""

    def __init__(self, letters: list[str], vocabulary: Vocabulary) -> None:
        self.labels: dict[str, list[tuple[int, bool]]] = collections.defaultdict(list)
        for label, (own, piece) in enumerate(zip(letters, vocabulary.pieces, strict=True)):
            if own:
                self.labels[own].append((label, piece.opens_word))
        self._starts = {own[:size] for own in self.labels for size in range(1, len(own) + 1)}

    def at(self, letters: str, start: int, limit: int) -> Iterator[tuple[int, int, bool]]:
        """Yield the end, the class and the flag of each piece from `start` up to `limit`, the shortest first."""
        end = start + 1
        while end <= limit and letters[start:end] in self._starts:
            for label, opens_word in self.labels.get(letters[start:end], ()):
                yield end, label, opens_word
            end += 1

    def within(self, letters: str) -> Iterator[tuple[int, int, int, bool]]:
        """Yield the start of each piece anywhere in `letters`, with what `at` gives."""
        return ((start, *piece) for start in range(len(letters)) for piece in self.at(letters, start, len(letters)))


class Alphabet:
    """The labels that an alignment may use: the vocabulary's, and three more after them.

    Attributes:
        gap: stands for any class that parts words and adds no letter.
        any_letters: stands for what the vocabulary cannot spell.
        other_speech: stands for speech that the text lacks.
        letters: those of each class of the vocabulary.
        pieces: finds classes by those letters.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary, self._speller = vocabulary, Speller(vocabulary)
        self.gap, self.any_letters, self.other_speech, self.classes = range(len(vocabulary), len(vocabulary) + 4)
        # If a piece may hold part of a character, every character is written in bytes.
        self.has_bytes = any(
            "\udc80" <= character <= "\udcff" for piece in vocabulary.pieces for character in piece.text
        )
        self.letters = [self._as_letters(piece.text) for piece in vocabulary.pieces]
        self.pieces = Pieces(self.letters, vocabulary)
        self._gaps, self._pauses, self._without_text = [], [vocabulary.blank], []
        for label, (letters, piece) in enumerate(zip(self.letters, vocabulary.pieces, strict=True)):
            if letters:
                continue
            if piece.opens_word:
                self._gaps.append(label)
            if piece.text:  # The model may put punctuation anywhere.
                self._pauses.append(label)
            elif not piece.opens_word:
                self._without_text.append(label)
        opening = {opens_word for labels in self.pieces.labels.values() for _, opens_word in labels}
        self.has_gap, self.has_openers, self.has_continuers = bool(self._gaps), True in opening, False in opening
        self._spelt: dict[str, list[str]] = {}
        self.byte_spellings = functools.cache(self._byte_spellings)
        self.punctuation_bytes = functools.cache(self._punctuation_bytes)

    def spell(self, word: str) -> list[str]:
        """Return the letters of each part of a word, with one `UNKNOWN` for each run that cannot be spelt.

        Punctuation parts a word, since a model may give a space there.
        """
        if word not in self._spelt:
            self._spelt[word] = list(filter(None, map(self._spell_part, _parts(word))))
        return self._spelt[word]

    def _spell_part(self, part: str) -> str:
        first, *rest = map(self._as_letters, self._speller.spell(part).split(UNKNOWN))
        return UNKNOWN.join([first, *filter(None, rest[:-1]), *rest[-1:]])

    def _as_letters(self, text: str) -> str:
        letters = "".join(c for c in fold_case(text) if not (is_silent(c) or c.isspace()))
        return _as_bytes(letters) if self.has_bytes else letters

    @functools.cached_property
    def _exact_pieces(self) -> Pieces:
        return Pieces([_as_bytes(piece.text) for piece in self.vocabulary.pieces], self.vocabulary)

    def _byte_spellings(self, word: str) -> list[tuple[int, int, int, bool]]:
        """Return the pieces of the word as it is written and in each case, with their places in its `spell`ed letters.

        A piece that is part of a character has no case to fold. Folding may change the number of bytes, as of ß and İ,
        so the places are in proportion, and a piece may start and end at the same one.
        """
        pieces, first = set(), 0
        for part in _parts(word):
            letters = self._spell_part(part)
            forms = {_as_bytes(form) for form in (part, part.lower(), part.upper(), part.title()) if not form.isascii()}
            for form in forms - {letters} if letters and UNKNOWN not in letters else ():
                for start, end, label, opens_word in self._exact_pieces.within(form):
                    places = (first + at * len(letters) // len(form) for at in (start, end))
                    pieces.add((next(places), next(places), label, opens_word))
            first += len(letters)
        return sorted(pieces)

    def _punctuation_bytes(self, text: str) -> list[tuple[int, bool]]:
        """Return the classes that hold part of a punctuation mark of `text`, with whether they open a word."""
        runs = ("".join(run) for is_mark, run in itertools.groupby(text, is_silent) if is_mark)
        pieces = (piece for run in runs for piece in self._exact_pieces.within(_as_bytes(run)))
        return sorted({(label, opens_word) for _, _, label, opens_word in pieces if self.letters[label]})

    def one_spelling(self, letters: str) -> list[tuple[int, int]]:
        """Return the longest piece at each step, with the letter at which it starts."""
        spelling, start = [], 0
        while start < len(letters):
            label, end = self.any_letters, start + 1
            for piece_end, candidate, opens_word in self.pieces.at(letters, start, len(letters)):
                if opens_word == (start == 0 and self.has_openers) or not self.has_continuers:
                    label, end = candidate, piece_end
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
        blank = np.maximum(table[:, self._pauses].max(1), table[:, self._without_text].max(1) - _NO_TEXT_COST)
        table[:, self.vocabulary.blank] = blank
        gap = table[:, self.gap] = table[:, self._gaps].max(1, initial=_LEAST_SCORE)
        table[:, self.other_speech] = np.maximum(gap, -_OTHER_SPEECH_COST)
        table[:, self.any_letters] = np.maximum(blank - 0.01, -_ANY_LETTERS_COST)  # Outer silence goes to the blank.
        np.maximum(table[:, self.other_speech], blank, out=table[:, self.other_speech])
        return table


def _parts(word: str) -> list[str]:
    return ["".join(run) for is_mark, run in itertools.groupby(word, is_silent) if not is_mark]


def _as_bytes(letters: str) -> str:
    """Return a character for each byte of the letters, as in a `Piece`."""
    return letters.encode(errors="surrogateescape").decode("ascii", "surrogateescape")
