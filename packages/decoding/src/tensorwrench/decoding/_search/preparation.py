"""Bring a vocabulary, a model's words and hotwords to the form that both searches take."""

import math
import numbers
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from .._vocabulary import Vocabulary, split_words

DEFAULT_BONUS = 5.0
LARGEST_BONUS = 100.0
IMPOSSIBLE = -90.0  # ARPA files say so by -99.
_MARKERS = ("<s>", "</s>", "<unk>", "<UNK>")


class Lexicon(NamedTuple):
    """The text side of a search. Scores are log10, and bonuses nats."""

    pieces: list[tuple[str, str, bool]]  # For each class: its text, that text folded, and whether it opens a word.
    words: bytes  # A line for each of the model's words, and then <unk>. Empty if it lists none.
    spellings: bytes  # A line for each of those words, folded, and then for the hotwords that are not among them.
    scores: list[float]  # Each spelling's with no context.
    unknown_score: float  # That of <unk> or, if the model rules that out, of its rarest word.
    phrases: list[str]  # Folded, with a space at both ends.
    bonuses: list[float]


class Options(NamedTuple):
    """The numbers of a search."""

    blank: int
    beam_width: int
    margin: float
    weight: float  # From the model's log10 to nats, with alpha.
    beta: float
    unknown_penalty: float
    letter_penalty: float
    score_boundary: bool


def as_number(name: str, value: Any, least: float = -math.inf, most: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, got {value!r}")
    if not (math.isfinite(value) and least <= float(value) <= most):
        raise ValueError(f"{name} must be a finite number in [{least:g}, {most:g}], got {value}")
    return float(value)


def as_hotwords(hotwords: Mapping[str, float] | Iterable[str] | None) -> dict[str, float]:
    if isinstance(hotwords, str) or not isinstance(hotwords, Iterable | None):
        raise TypeError(f"hotwords must be a list of phrases, or map phrases to bonuses, got {hotwords!r}")
    if not isinstance(hotwords, Mapping):
        hotwords = dict.fromkeys(() if hotwords is None else hotwords, DEFAULT_BONUS)
    for phrase in hotwords:
        if not isinstance(phrase, str) or not split_words(phrase):
            raise ValueError(f"each of hotwords must be a string of one or more words, got {phrase!r}")
    return {
        phrase: as_number(f"the bonus of hotword {phrase!r}", bonus, most=LARGEST_BONUS)
        for phrase, bonus in hotwords.items()
    }


def make_lexicon(vocabulary: Vocabulary, unigrams: Mapping[str, float], hotwords: dict[str, float]) -> Lexicon:
    known = dict(unigrams)
    markers = {marker: known.pop(marker, -math.inf) for marker in _MARKERS}
    letters = "".join(piece.text for piece in vocabulary.pieces)
    words = "".join(f"{word}\n" for word in known)
    if words.count("\n") != len(known) or "" in known:
        raise ValueError("lm.unigrams() must give words, but one is empty or holds a line feed")
    fold: Callable[[str], str] = _fold if known and _cases(words) != _cases(letters) else str
    bonuses = {fold(_as_spelt(phrase, vocabulary, letters)): bonus for phrase, bonus in hotwords.items()}

    spellings, scores, unknown_score = fold(words), list(known.values()), 0.0
    if known:
        _warn_if_unspellable(vocabulary, spellings, fold(letters))
        unknown_score = max(markers["<unk>"], markers["<UNK>"])
        if unknown_score < IMPOSSIBLE:
            unknown_score = min((score for score in scores if score >= IMPOSSIBLE), default=IMPOSSIBLE)
        wanted = {word for phrase, bonus in bonuses.items() if bonus > 0 for word in split_words(phrase)}
        lacking = sorted(wanted.difference(spellings.split("\n"))) if wanted else []
        words += "<unk>\n"
        spellings += "".join(f"{word}\n" for word in lacking)
        scores += [unknown_score] * len(lacking)
    return Lexicon(
        [(piece.text, fold(piece.text), piece.opens_word) for piece in vocabulary.pieces],
        words.encode(errors="surrogateescape"),
        spellings.encode(errors="surrogateescape"),
        scores,
        unknown_score,
        [f" {phrase} " for phrase in bonuses],
        list(bonuses.values()),
    )


def _cases(text: str) -> tuple[bool, bool]:
    """Whether it has small letters, and whether capitals."""
    letters = set(text)
    return any(map(str.islower, letters)), any(map(str.isupper, letters))


def _fold(text: str) -> str:
    """A piece cannot know whether it ends a word, so the final sigma becomes the other."""
    return text.lower().replace("\u03c2", "\u03c3")


def _as_spelt(phrase: str, vocabulary: Vocabulary, letters: str) -> str:
    text = " ".join(split_words(phrase))
    text = text.upper() if letters.isupper() else text.lower() if letters.islower() else text
    try:
        vocabulary.encode(text)
    except ValueError as error:
        raise ValueError(f"hotword {phrase!r}: {error}") from None
    return text


def _warn_if_unspellable(vocabulary: Vocabulary, spellings: str, letters: str) -> None:
    if not any(piece.opens_word for piece in vocabulary.pieces):
        message = (
            "no token of the vocabulary parts words, so lm sees each row as one word: "
            "pass kind='wordpiece' to Vocabulary if each token is a word"
        )
        warnings.warn(message, UserWarning, stacklevel=4)
    alphabet, words = set(letters), spellings.split("\n")[:-1]
    sample = words[:: len(words) // 500 + 1]
    foreign = [word for word in sample if not alphabet.issuperset(word)]
    if len(foreign) > 0.9 * len(sample):
        message = f"the vocabulary lacks the letters for nearly all words of lm, such as {foreign[0]!r}"
        warnings.warn(message, UserWarning, stacklevel=4)
