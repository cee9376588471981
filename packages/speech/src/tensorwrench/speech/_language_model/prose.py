"""Turn prose into sentences of the words that a model would write."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from ...decoding import Vocabulary
from ...decoding.words import UNKNOWN, Speller, ends_sentence, split_sentences, split_words

_GAP = "<unk>"
_MARKER = re.compile(r"</?s>|(<unk>|<UNK>)")
_EXAMPLES = 5
_MOST_KINDS = 10_000  # Of unspellable words that are tallied for examples.


class ProseSpeller:
    """Spells text, and counts the words that the vocabulary cannot."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._speller = Speller(vocabulary)
        self._kinds: Counter[str] = Counter()
        self.spelt = self.unspelt = 0

    @property
    def examples(self) -> tuple[str, ...]:
        """The commonest words that could not be spelt."""
        return tuple(word for word, _ in self._kinds.most_common(_EXAMPLES))

    def sentences(self, texts: Iterable[str]) -> Iterator[str]:
        """A line's end ends a sentence, unless that began with a capital and the next line begins with a small letter.

        So text that was wrapped is joined again, and a list of phrases is not.
        """
        words: list[str] = []
        began_with_capital = may_go_on = False
        for line in (line for text in texts for line in text.splitlines()):
            goes_on, may_go_on = may_go_on and _first_letter(line).islower(), False
            for sentence in split_sentences(line):
                if not goes_on:
                    yield " ".join(words)
                    words, began_with_capital = [], _first_letter(sentence).isupper()
                words += self._spell(sentence)
                goes_on, may_go_on = False, began_with_capital and not ends_sentence(sentence.rsplit(None, 1)[-1])
        yield " ".join(words)

    def _spell(self, sentence: str) -> list[str]:
        words = []
        for text, gap in _with_markers(sentence):
            spelt = self._speller.spell_words(text)
            if unspelt := spelt.count(None):
                self._tally(text)
            self.spelt += len(spelt) - unspelt
            self.unspelt += unspelt
            words += [word or _GAP for word in spelt] + [_GAP] * bool(gap)
        return words

    def _tally(self, text: str) -> None:
        if len(self._kinds) < _MOST_KINDS:
            self._kinds.update(word for word in split_words(text) if UNKNOWN in self._speller.spell(word))


def _with_markers(sentence: str) -> Iterator[tuple[str, str | None]]:
    parts = _MARKER.split(sentence)
    return zip(parts[::2], [*parts[1::2], None], strict=True)


def _first_letter(text: str) -> str:
    return next(filter(str.isalnum, text), "")
