"""Bring a reference and a hypothesis to the words that are compared."""

import functools
import unicodedata
from collections.abc import Callable
from typing import Literal, TypeAlias

import regex

from ...core._optional import require
from ...decoding.words import is_silent, split_words

Normalization: TypeAlias = Literal["basic", "english", "none"]

_INVISIBLE = regex.compile(r"\p{Default_Ignorable_Code_Point}")
_WIDTH_FORMS = regex.compile(r"[\p{Decomposition_Type=Wide}\p{Decomposition_Type=Narrow}]+")
_APOSTROPHE = regex.compile("[\u2019\u2018\u02bc`\u00b4]")
# Any sign but the apostrophe of "it's" and the point of "3.5", without which those would be other words.
_SIGN = regex.compile(r"(?!(?<=[\p{L}\p{M}\d])'\p{L}|(?<=\d)[.,:]\d)[^\p{L}\p{M}\p{N}\s]")
_DOTLESS_I, _DOTTED_CAPITAL_I = "\u0131", "\u0130"

# whisper-normalizer has these rules on top of Whisper's own.
_NOT_WHISPERS = (r"\bkinda\b", r"\bsorta\b", r"\bdunno\b", r"\bcause\b")


def normalized_words(normalize: Normalization, reference: str, hypothesis: str) -> tuple[list[str], list[str]]:
    texts = [unicodedata.normalize("NFC", text) for text in (reference, hypothesis)]
    if normalize == "none":
        return texts[0].split(), texts[1].split()
    if normalize == "english":
        return split_words(_whispers_normalizer()(texts[0])), split_words(_whispers_normalizer()(texts[1]))
    wanted, given = map(_without_punctuation, texts)
    return _without_case(wanted, given), _without_case(given, wanted)


def _without_punctuation(text: str) -> str:
    if not text.isascii():
        text = _WIDTH_FORMS.sub(lambda run: unicodedata.normalize("NFKC", run[0]), _INVISIBLE.sub("", text))
    return _SIGN.sub(lambda sign: " " if is_silent(sign[0]) else sign[0], _APOSTROPHE.sub("'", text))


def _without_case(text: str, other: str) -> list[str]:
    """`fold_case` takes Turkish's two i's for one, which would hide errors. So `other` tells which a capital I is."""
    words = split_words(text)
    if _DOTLESS_I in other:
        heard = set(map(_folded, split_words(other)))
        dotless = (word.replace("I", _DOTLESS_I) for word in words)
        words = [turkish if _folded(turkish) in heard else word for word, turkish in zip(words, dotless, strict=True)]
    return list(map(_folded, words))


def _folded(word: str) -> str:
    return unicodedata.normalize("NFC", word.replace(_DOTTED_CAPITAL_I, "i").casefold())


@functools.cache
def _whispers_normalizer() -> Callable[[str], str]:
    normalizer = require("whisper_normalizer.english", "normalize='english'").EnglishTextNormalizer()
    for pattern in _NOT_WHISPERS:
        normalizer.replacers.pop(pattern, None)
    return normalizer
