"""Bring a vocabulary, a model's words and hotwords to the form that both searches take."""

import heapq
import itertools
import math
import numbers
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from .._vocabulary import Vocabulary, split_at_spaces
from ..words import UNKNOWN, Speller, _unspaced_edges, fold_case, is_silent, is_unspaced

DEFAULT_BONUS = 5.0
LARGEST_BONUS = 100.0
IMPOSSIBLE = -90.0  # ARPA files say so by -99.
_MARKERS = ("<s>", "</s>", "<unk>", "<UNK>")
_PIECE_MARK = re.compile(r"^(▁|##.|Ġ.)|.(@@|</w>)$")
_INSIDE_LABELS = re.compile(r"[\s\udc80-\udcff]")  # Spaces, and bytes that are part of a character.
_WORDS_CHECKED = 500
_SHARE_OF_PIECES = 0.05  # Fewer marked words may be stray ones from the web, or Maltese.


class Lexicon(NamedTuple):
    """The text side of a search. Scores are log10, and bonuses nats."""

    pieces: list[tuple[bytes, bytes, bool]]  # For each class: its text, that text folded, and whether it opens a word.
    words: bytes  # A line for each of the model's words, and then <unk>. Empty if it lists none.
    spellings: bytes  # A line for each of those words, folded, and then for the hotwords that are not among them.
    scores: list[float]  # Each spelling's with no context.
    unknown_score: float  # That of <unk> or, if the model rules that out, of its rarest word.
    phrases: list[str]  # Folded, with a space at both ends and round each letter of a script without spaces.
    bonuses: list[float]
    by_character: bool  # Whether the search must look at each character to find where words end.
    unspaced_edges: list[int]  # The ranges of code points beside which a word may end without a space.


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
    by_label: bool  # Whether a result has frames for each label, rather than for each word.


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
        if not isinstance(phrase, str) or not split_at_spaces(phrase):
            raise ValueError(f"each of hotwords must be a string of one or more words, got {phrase!r}")
    return {
        phrase: as_number(f"the bonus of hotword {phrase!r}", bonus, most=LARGEST_BONUS)
        for phrase, bonus in hotwords.items()
    }


def hides_word_ends(texts: str) -> bool:
    """Tell whether, with pieces of these texts, `opens_word` is not enough to find words."""
    return is_unspaced(texts) or bool(_INSIDE_LABELS.search(texts))


def make_lexicon(vocabulary: Vocabulary, lm: Any, hotwords: dict[str, float], counts_words: bool) -> Lexicon:
    known = dict(lm.unigrams()) if hasattr(lm, "unigrams") else {}
    markers = {marker: known.pop(marker, -math.inf) for marker in _MARKERS}
    words = "".join(f"{word}\n" for word in known)
    if words.count("\n") != len(known) or "" in known:
        raise ValueError("lm.unigrams() must give words, but one is empty or holds a line feed")
    speller, alphabet = Speller(vocabulary), set(words) - {"\n"}
    fold: Callable[[str], str] = fold_case if known and _cases(alphabet) != _cases(speller.letters) else str
    spellings, scores, unknown_score = words, list(known.values()), 0.0
    if known:
        _check_model_fits(vocabulary, known)
        respelt = _respelt_characters(alphabet, speller, fold)
        spellings = fold(words.translate(respelt) if respelt else words)

    # Punctuation that the model never saw parts words, so that "cat," is the word "cat". An apostrophe is a letter.
    is_used = bool(known or (hotwords and lm is None))
    unseen = [
        letter for letter in speller.letters - alphabet if is_used and is_silent(letter) and letter not in "'\u2019"
    ]
    as_spaces = str.maketrans(dict.fromkeys(unseen, " "))
    folded = [fold(piece.text).translate(as_spaces) for piece in vocabulary.pieces]
    bonuses = {
        fold(spelling).translate(as_spaces): bonus
        for phrase, bonus in hotwords.items()
        for spelling in _spell_hotword(phrase, speller)
    }
    phrases = {_as_phrase(phrase): bonus for phrase, bonus in bonuses.items() if phrase.strip()}

    if known:
        unknown_score = max(markers["<unk>"], markers["<UNK>"])
        if unknown_score < IMPOSSIBLE:
            unknown_score = min((score for score in scores if score >= IMPOSSIBLE), default=IMPOSSIBLE)
        wanted = {word for phrase, bonus in bonuses.items() if bonus > 0 for word in split_at_spaces(phrase)}
        lacking = _lacking_words(wanted, set(spellings.split("\n"))) if wanted else []
        words += "<unk>\n"
        spellings += "".join(f"{word}\n" for word in lacking)
        scores += [unknown_score] * len(lacking)
    by_character = (lm is not None or bool(hotwords) or counts_words) and hides_word_ends("".join(folded))
    pieces = zip(vocabulary.pieces, folded, strict=True)
    return Lexicon(
        [(_encode(piece.text), _encode(text), piece.opens_word) for piece, text in pieces],
        _encode(words),
        _encode(spellings),
        scores,
        unknown_score,
        list(phrases),
        list(phrases.values()),
        by_character,
        _unspaced_edges() if by_character else [],
    )


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _cases(letters: Iterable[str]) -> tuple[bool, bool]:
    """Whether there are small letters, and whether capitals."""
    return any(map(str.islower, letters)), any(map(str.isupper, letters))


def _respelt_characters(alphabet: set[str], speller: Speller, fold: Callable[[str], str]) -> dict[int, str]:
    """Return how the vocabulary spells the model's characters that it lacks, such as é and a curly apostrophe."""
    letters = set(fold("".join(speller.letters)))
    lacking = (character for character in alphabet if not letters.issuperset(fold(character)))
    spellings = {ord(character): speller.spell_character(character) for character in lacking}
    return {code: text for code, text in spellings.items() if text and not {" ", UNKNOWN}.intersection(text)}


def _spell_hotword(phrase: str, speller: Speller) -> list[str]:
    try:
        return speller.spellings(phrase)
    except ValueError as error:
        raise ValueError(f"hotword {phrase!r}: {error}") from None


def _as_phrase(text: str) -> str:
    parted = "".join(f" {character} " if is_unspaced(character) else character for character in text)
    return f" {' '.join(split_at_spaces(parted))} "


def _lacking_words(wanted: set[str], known: set[str]) -> list[str]:
    """A name in a script without spaces is not lacking if the model has each of its characters as a word."""
    return sorted(word for word in wanted - known if not known.issuperset(split_at_spaces(_as_phrase(word))))


def _check_model_fits(vocabulary: Vocabulary, unigrams: dict[str, float]) -> None:
    """Raise ValueError for a model that would only spoil the transcript. Its commonest words show that."""
    common = heapq.nlargest(_WORDS_CHECKED, unigrams, key=unigrams.__getitem__)
    # The commonest pieces of a large vocabulary are whole words, so an even sample of all counts too.
    for words in (common, list(itertools.islice(unigrams, 0, None, len(unigrams) // _WORDS_CHECKED + 1))):
        marked = [word for word in words if _PIECE_MARK.search(word)]
        if len(marked) > _SHARE_OF_PIECES * len(words):
            raise ValueError(f"lm must be a model of whole words, but is one of word pieces such as {marked[0]!r}")
    labels = [word for word in common if word.isdecimal() and len(word) < 10 and int(word) <= len(vocabulary)]
    if len(labels) >= 20 and len(labels) > 0.8 * len(common) and any(map(str.isalpha, _texts(vocabulary))):
        raise ValueError(f"lm must be a model of whole words, but is one of class numbers such as {labels[0]!r}")

    letters = set(fold_case(_texts(vocabulary)))
    weights = {word: 10 ** max(unigrams[word] - unigrams[common[0]], IMPOSSIBLE) for word in common}
    foreign = [word for word in common if not _has_letters(letters, word)]
    if 2 * sum(weights[word] for word in foreign) > sum(weights.values()):
        raise ValueError(
            f"lm must be of the model's language, but the vocabulary lacks the letters for most of its text, such "
            f"as {foreign[0]!r}"
        )

    if 10 * sum(map(is_unspaced, common)) > len(common) or all(
        piece.opens_word for piece in vocabulary.pieces if piece.text
    ):
        return
    if not any(piece.opens_word for piece in vocabulary.pieces):
        raise ValueError(
            "lm needs words, but no token of the vocabulary parts words: pass kind='wordpiece' to Vocabulary if each "
            "token is a word"
        )
    single = [word for word in common if len(word) == 1 and word.isalpha()]
    if len(single) >= 20 and len(single) > 0.8 * len(common):
        raise ValueError(f"lm must be a model of whole words, but is one of letters such as {single[0]!r}")


def _texts(vocabulary: Vocabulary) -> str:
    return "".join(piece.text for piece in vocabulary.pieces)


def _has_letters(letters: set[str], word: str) -> bool:
    sounding = fold_case("".join(itertools.filterfalse(is_silent, word)))
    return all(
        each in letters or letters.issuperset(_encode(each).decode("ascii", "surrogateescape")) for each in sounding
    )
