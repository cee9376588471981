"""Words, sentences and spelling in any script. Alignment, hotwords, language models and subtitles all use these.

A word is what lies between spaces. In a script that is written without them, such as Chinese, Japanese or Thai, it is
a character with its marks and the punctuation round it.

>>> split_words("It's 今天。")
["It's", '今', '天。']
>>> split_sentences("Mr. Li came. 你好。再见")
['Mr. Li came.', '你好。', '再见']
>>> Speller(Vocabulary(["<blank>", "|", *"ACEFJLNU"])).spell_words("Jean-Luc: 2 café")
['JEAN', 'LUC', None, 'CAFE']
"""

import functools
import itertools
import unicodedata
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import regex

from ._vocabulary import NOT_TEXT, Vocabulary, split_at_spaces

__all__ = [
    "UNKNOWN",
    "Speller",
    "display_width",
    "ends_clause",
    "ends_sentence",
    "fold_case",
    "is_silent",
    "is_unspaced",
    "join_words",
    "spaces_before",
    "split_sentences",
    "split_words",
    "uses_spaces",
    "word_spans",
]

UNKNOWN = "\0"  # Stands in a spelling for a character that the vocabulary lacks.

# The letters and marks of the scripts without spaces. Kana share the last few with each other, so they have no script.
_UNSPACED = (
    r"[[\p{Han}\p{Hiragana}\p{Katakana}\p{Bopomofo}\p{Yi}\p{Line_Break=SA}\p{Tibetan}\p{Javanese}\p{Balinese}"
    r"\u3099\u309a\u30fc\uff70\uff9e\uff9f]&&[\p{L}\p{M}\p{Nl}]]"
)
_UNSPACED_RUN = regex.compile(f"(?V1){_UNSPACED}+")
_CHUNK = regex.compile(r"[^\s\x1c-\x1f]+")  # As for `str.split`.
_GRAPHEME = regex.compile(r"\X")
_NOT_LETTERS = regex.compile(r"[^\p{L}\p{M}]+")
_OPENING = regex.compile(r"[\p{Ps}\p{Pi}]")
_LEADING = regex.compile(r"\p{Logical_Order_Exception}")  # Vowels that are written before their consonant.
# Small kana, marks of length and repetition, and the vowels of Thai and Lao that are written after their consonant.
_TRAILING = regex.compile(r"[\p{Line_Break=CJ}\p{Line_Break=NS}\p{M}\u0e30\u0e32\u0e45\u0e46\u0eb0\u0eb2\u0ec6]")
_WIDE = regex.compile(r"[\p{East_Asian_Width=W}\p{East_Asian_Width=F}]")
# These two are matched backward from the end.
_SENTENCE_END = regex.compile(r"(?r)[\p{Sentence_Terminal}…\u037e\u0f0d]\W*")
_CLAUSE_END = regex.compile(r"(?r)[\p{Terminal_Punctuation}\u2013\u2014]\W*")
_ABBREVIATION = regex.compile(r"\W*(Mrs?|Ms|Dr|St|Prof|\p{Cased}(\.\p{Cased})*)\.", regex.IGNORECASE)
_LATIN_NAME = regex.compile(r"LATIN \w+ (?:LETTER|LIGATURE) (?:DOTLESS )?(\w|AE|OE)(?: WITH |$)")

_APOSTROPHES = "'\u2019\u2018\u02bc\u02bb`\u00b4"
_ORNAMENT = regex.compile(r"[\p{Variation_Selector}\u0640]")  # These change only how a character is drawn.
_SPOKEN_PUNCTUATION = "#%&@§‰"
_DOTLESS_I, _DOTTED_CAPITAL_I = "\u0131", "\u0130"


def is_unspaced(text: str) -> bool:
    """Tell whether `text` has any letter of a script that is written without spaces between its words."""
    return not text.isascii() and _UNSPACED_RUN.search(text) is not None


def uses_spaces(text: str) -> bool:
    """Tell whether at least half of the letters of `text` are of scripts that part their words with spaces."""
    return 2 * sum(map(len, _UNSPACED_RUN.findall(text))) <= len(_NOT_LETTERS.sub("", text))


@functools.cache
def _unspaced_edges() -> list[int]:
    """Return the start and end of each range of code points that `is_unspaced`, for the compiled search."""
    characters = np.arange(0x40000, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    return [edge for run in _UNSPACED_RUN.finditer(characters) for edge in run.span()]


@functools.lru_cache(1 << 16)
def is_silent(character: str) -> bool:
    """Tell whether a character is punctuation, or a sign that is not read aloud."""
    category = unicodedata.category(character)
    is_mark = category[0] == "P" or category in ("Cc", "Cf", "Sk", "So") or character in "<>|~" + _APOSTROPHES
    return (is_mark or bool(_ORNAMENT.match(character))) and character not in _SPOKEN_PUNCTUATION


def fold_case(text: str) -> str:
    """Return a form in which letter case makes no difference, also for part of a word in an unknown language.

    So the two sigmas of Greek are one, and so are the i with a dot and the i without.
    """
    return text.replace(_DOTTED_CAPITAL_I, "i").casefold().replace(_DOTLESS_I, "i")


def word_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield where each word starts and ends in `text`."""
    for chunk in _CHUNK.finditer(text):
        if is_unspaced(chunk[0]):
            yield from itertools.pairwise([chunk.start(), *_breaks(text, *chunk.span()), chunk.end()])
        else:
            yield chunk.span()


def _breaks(text: str, start: int, end: int) -> Iterator[int]:
    """Yield where words start inside a run without spaces. Each is a place at which a line may break."""
    previous, opening = "", None  # The last letter or digit, and where an opening bracket or quote follows it.
    for grapheme in _GRAPHEME.finditer(text, start, end):
        first = grapheme[0][0]
        if is_silent(first) or unicodedata.category(first)[0] == "P":
            opening = grapheme.start() if opening is None and _OPENING.match(first) else opening
            continue
        is_bound = _LEADING.match(previous) or _TRAILING.match(first)
        if previous and is_unspaced(previous + first) and not is_bound:
            yield grapheme.start() if opening is None else opening
        previous, opening = first, None


def split_words(text: str) -> list[str]:
    """Return the words of `text` as they are written, with their punctuation."""
    return [text[start:end] for start, end in word_spans(text)] if is_unspaced(text) else text.split()


def spaces_before(words: Iterable[str], source: str = "") -> list[bool]:
    """Tell for each word whether a space comes before it.

    As far as `words` were split from `source`, that shows it. Otherwise there is one, except between two words of
    scripts without spaces. The same rule decides for a line break in `source`.
    """
    spaces, previous, position = [], "", 0
    for word in words:
        has_space = not all(is_unspaced(each) or _is_wide_punctuation(each) for each in (previous, word))
        start = position
        while source[start : start + 1].isspace():
            start += 1
        if source.startswith(word, start):
            between, position = source[position:start], start + len(word)
            has_space = has_space if "\n" in between or "\r" in between else bool(between)
        else:
            source = ""
        spaces.append(has_space and bool(previous))
        previous = word
    return spaces


def _is_wide_punctuation(word: str) -> bool:
    return bool(_WIDE.match(word)) and unicodedata.category(word[0])[0] == "P"


def join_words(words: Iterable[str], source: str = "") -> str:
    """Return the words as one line, with the spaces of `spaces_before`."""
    words = list(words)
    return "".join(" " * space + word for word, space in zip(words, spaces_before(words, source), strict=True))


def ends_sentence(word: str) -> bool:
    """Tell whether a word ends in one of Unicode's sentence marks, and is no initial or English title such as "Mr."."""
    return bool(_SENTENCE_END.match(word)) and not _ABBREVIATION.fullmatch(word)


def ends_clause(word: str) -> bool:
    """Tell whether a word ends in a comma, a dash or a stronger mark, of any script."""
    return bool(_CLAUSE_END.match(word))


def split_sentences(text: str) -> list[str]:
    """Return the sentences of `text`. One ends with a word that `ends_sentence`, or with its line."""
    sentences = []
    for line in text.splitlines():
        first = 0
        for start, end in word_spans(line):
            if ends_sentence(line[start:end]):
                sentences.append(line[first:end].strip())
                first = end
        if line[first:].strip():
            sentences.append(line[first:].strip())
    return sentences


def display_width(text: str) -> int:
    """Return the columns that `text` takes: two for a Chinese character, and none for a combining mark."""
    from wcwidth import wcswidth  # Only subtitles need its tables.

    return len(text) if text.isascii() else wcswidth(regex.sub(r"\p{Cc}", "", text))


class _Translation(dict[int, str]):
    """A table for `str.translate` that works out each character when it first meets it."""

    def __init__(self, translate: Callable[[str], str]) -> None:
        self._translate = translate

    def __missing__(self, code: int) -> str:
        return self.setdefault(code, self._translate(chr(code)))


class Speller:
    """Spells text as people write it in the letters of a vocabulary.

    A letter stays if the vocabulary has it. Otherwise it takes its other case, its byte pieces, or its form without
    accents. Punctuation round a word is dropped. Inside a word it stays if the vocabulary has it, and otherwise a dash
    or a slash parts the word.

    Attributes:
        letters: the characters of the vocabulary's tokens, apart from those in brackets, such as `<0x41>`.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        if not isinstance(vocabulary, Vocabulary):
            raise TypeError(f"vocabulary must be a Vocabulary(tokens, blank), not {type(vocabulary).__name__}")
        pairs = zip(vocabulary.tokens, vocabulary.pieces, strict=True)
        self.letters = frozenset("".join(piece.text for token, piece in pairs if not NOT_TEXT.fullmatch(token)))
        self._vocabulary = vocabulary
        self._bytes = {piece.text for piece in vocabulary.pieces if len(piece.text) == 1}
        self._has_small, self._has_capitals = (any(map(test, self.letters)) for test in (str.islower, str.isupper))
        self._characters = _Translation(self._spell_character)
        self._spell_word = functools.lru_cache(1 << 18)(self._spell_one_word)

    def spell(self, text: str) -> str:
        """Return `text` in the vocabulary's letters, with `UNKNOWN` for each character that it cannot spell.

        I and i pair as in Turkish if `text` has the dotless or the dotted letter, and so does the vocabulary.
        """
        return self._spell(text, _is_turkish(text))

    def spell_character(self, character: str) -> str:
        """Return what one character becomes inside a word: letters, a space, nothing, or `UNKNOWN`."""
        return self._characters[ord(character)]

    def spell_words(self, text: str) -> list[str | None]:
        """Return the words that a model would write for `text`, with None for each that it cannot spell."""
        is_turkish = _is_turkish(text)
        spelt = " ".join([self._spell_word(word, is_turkish) for word in split_words(text)])
        return [None if UNKNOWN in word else word for word in split_at_spaces(spelt)]

    def spellings(self, phrase: str) -> list[str]:
        """Return each way in which a model may write `phrase`.

        Raises:
            ValueError: if the vocabulary cannot spell it.
        """
        cases = [phrase]
        if self._has_small and self._has_capitals and (phrase.islower() or phrase.isupper()):
            cases += [phrase.lower(), phrase.title()]
        forms = [self._spell(cased, is_turkish) for cased in cases for is_turkish in (False, True)]
        variants = [regex.sub(r"\p{Pd}", " ", phrase), *(regex.sub("['\u2019]", mark, phrase) for mark in "'\u2019")]
        forms += [*(self._spell(variant, False) for variant in variants), " ".join(phrase.split())]
        if found := [form for form in dict.fromkeys(forms) if form and self._can_write(form)]:
            return found
        for character in unicodedata.normalize("NFC", phrase):
            if UNKNOWN in self.spell(character):
                raise ValueError(f"the vocabulary cannot spell {phrase!r}: no token has {character!r}")
        self._vocabulary.encode(forms[0])  # It names the obstacle.
        raise ValueError(f"the vocabulary cannot spell {phrase!r}: it is only punctuation")

    def _can_write(self, text: str) -> bool:
        """Text without spaces may stand in the middle of a run, where it needs no token that opens a word."""
        if is_unspaced(text):
            return all(self.spell_character(character) == character for character in text.replace(" ", ""))
        return self._vocabulary.can_spell(text)

    def _spell(self, text: str, is_turkish: bool) -> str:
        words = (self._spell_word(word, is_turkish) for word in text.split())
        return " ".join(split_at_spaces(" ".join(words)))

    def _spell_one_word(self, word: str, is_turkish: bool) -> str:
        if not self.letters.issuperset(word):  # A vocabulary may hold forms that Unicode would compose or part.
            word = unicodedata.normalize("NFC", word)
        sounding = [at for at, character in enumerate(word) if not is_silent(character)]
        word = word[sounding[0] : sounding[-1] + 1] if sounding else ""
        if self._has_small and not self._has_capitals:
            word = word.replace("I", _DOTLESS_I) if is_turkish and _DOTLESS_I in self.letters else word
            word = word.replace(_DOTTED_CAPITAL_I, "i").lower()  # Only a whole word shows which sigma is final.
        elif is_turkish and not self._has_small and _DOTTED_CAPITAL_I in self.letters:
            word = word.replace("i", _DOTTED_CAPITAL_I)
        return word.translate(self._characters)

    def _spell_character(self, character: str) -> str:
        if character == UNKNOWN:
            return ""
        if is_silent(character):
            for form in character + _APOSTROPHES * (character in _APOSTROPHES):
                if form in self.letters:
                    return form
            return " " if unicodedata.category(character) in ("Pd", "Pc") or character in "/…" else ""
        compatible = [unicodedata.normalize(form, character) for form in ("NFKC", "NFKD")]
        if spelling := self._in_either_case([character, *compatible]):
            return spelling
        if self._bytes.issuperset(character.encode(errors="surrogatepass").decode("ascii", "surrogateescape")):
            return character
        if unicodedata.combining(character):
            return ""
        return self._in_either_case([_without_accents(compatible[1])]) or UNKNOWN

    def _in_either_case(self, forms: list[str]) -> str | None:
        cased = (each for form in forms for each in (form, form.lower(), form.casefold(), form.upper()))
        return next((form for form in cased if form and self.letters.issuperset(form)), None)


def _is_turkish(text: str) -> bool:
    return _DOTLESS_I in text or _DOTTED_CAPITAL_I in text


def _without_accents(decomposed: str) -> str:
    """Unicode decomposes no stroke or hook, as of ø and ł, nor æ and œ, but the letter's name tells its base."""
    letters = []
    for character in itertools.filterfalse(unicodedata.combining, decomposed):
        base = _LATIN_NAME.match(unicodedata.name(character, ""))
        letters.append(character if not base else base[1] if character.isupper() else base[1].lower())
    return "".join(letters)
