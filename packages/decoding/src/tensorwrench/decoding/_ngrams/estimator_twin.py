"""`Estimator` of csrc/estimator.h, for where no compiled module loads. Its comments hold here too."""

import functools
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from .tables import entry_size, joined, word_key
from .twin import Table

Ngram = tuple[int, ...]

_WORD = re.compile(rb"[^\s\0]+")
_UNKNOWN, _START, _END = range(3)
_MARKERS = {(_UNKNOWN,), (_START,), (_END,)}
_FIXED_DISCOUNTS = (0, 0.5, 1, 1.5)
_BYTES_PER_NGRAM = 300
_LINES_AT_ONCE = 10_000


class Estimator:
    def __init__(self, thresholds: list[int]) -> None:
        self._thresholds = thresholds
        self._numbers = {b"<unk>": _UNKNOWN, b"<s>": _START, b"</s>": _END}
        self._counts: list[Counter[Ngram]] = [Counter({(_UNKNOWN,): 0}), *(Counter() for _ in thresholds[1:])]
        self._kept: list[list[Ngram]] = []
        self._discounts: list[tuple[float, ...]] = []
        self._probabilities: dict[Ngram, float] = {}
        self._backoffs: dict[Ngram, float] = {}
        self._selected = self.words = self.sentences = 0

    def feed(self, lines: bytes) -> None:
        for line in lines.splitlines():
            words = (b"<unk>" if word == b"<UNK>" else word for word in _WORD.findall(line))
            numbers = (self._numbers.setdefault(word, len(self._numbers)) for word in words)
            if sentence := [number for number in numbers if number not in (_START, _END)]:
                self.sentences += 1
                self.words += len(sentence) - sentence.count(_UNKNOWN)
                tokens = (_START, *sentence, _END)
                for n, counts in enumerate(self._counts, 1):
                    ngrams = (tokens[first : first + n] for first in range(len(tokens) - n + 1))
                    counts.update(ngram for ngram in ngrams if _UNKNOWN not in ngram)

    def bytes_needed(self) -> int:
        return _BYTES_PER_NGRAM * sum(map(len, self._counts))

    def count_next_order(self) -> int:
        n = len(self._kept) + 1
        counts, threshold = self._counts[n - 1], self._thresholds[n - 1]
        self._kept.append(sorted(ngram for ngram, count in counts.items() if count > threshold or ngram in _MARKERS))
        return len(self._kept[-1])

    def select_next_order(self, as_table: bool) -> bool:
        if not self._selected:
            self._adjust_counts()
            for n in range(1, len(self._counts) + 1):
                self._interpolate(n)
        self._selected += 1
        self._lines, self._table = self._each_line(), np.zeros(0, np.uint8)
        return self._discounts[self._selected - 1] is _FIXED_DISCOUNTS

    def _adjust_counts(self) -> None:
        self._counts[0][(_START,)] = 0
        last: Ngram | None = ()
        for counts, longer in itertools.pairwise([*self._counts, Counter()]):
            last = max((ngram for ngram in counts if ngram[1:] == last), default=None)
            raw_count = counts[last] if last else 0
            for ngram, count in longer.items():
                counts[ngram[1:]] -= count - 1
            with_count = Counter(raw_count if ngram == last else count for ngram, count in counts.items())
            self._discounts.append(_estimate_discounts(with_count))

    def _interpolate(self, n: int) -> None:
        counts, kept, discounts = self._counts[n - 1], set(self._kept[n - 1]), self._discounts[n - 1]
        totals: dict[Ngram, int] = Counter()
        spared: dict[Ngram, float] = {}
        for ngram, count in counts.items():
            totals[ngram[:-1]] += count
            spared[ngram[:-1]] = spared.get(ngram[:-1], 0) + (discounts[min(count, 3)] if ngram in kept else count)
        self._backoffs.update((context, spared[context] / total) for context, total in totals.items())
        for ngram in kept:
            lower = self._probabilities[ngram[1:]] if n > 1 else 1 / (len(kept) - 1)
            own = (counts[ngram] - discounts[min(counts[ngram], 3)]) / totals[ngram[:-1]]
            self._probabilities[ngram] = 1 if ngram == (_START,) else own + self._backoffs[ngram[:-1]] * lower

    def _entries(self) -> Iterator[tuple[list[bytes], float, float]]:
        words = list(self._numbers)
        for ngram in self._kept[self._selected - 1]:
            backoff = -abs(math.log10(self._backoffs[ngram])) if ngram in self._backoffs else 0.0
            yield [words[number] for number in ngram], min(math.log10(self._probabilities[ngram]), 0), backoff

    def _each_line(self) -> Iterator[bytes]:
        for words, *numbers in self._entries():
            probability, backoff = (b"%.7f" % number if number else b"0" for number in numbers)
            fields = [probability, b" ".join(words), backoff]
            yield b"\t".join(fields if self._selected < len(self._counts) else fields[:2]) + b"\n"

    def arpa_lines(self) -> bytes:
        return b"".join(itertools.islice(self._lines, _LINES_AT_ONCE))

    def fill_table(self, slots: int, first_slot: int, part: np.ndarray) -> None:
        size = entry_size(self._selected, len(self._counts))
        if not len(self._table):
            self._table = np.zeros(slots * size, np.uint8)
            table = Table(self._table, size)
            for words, probability, backoff in self._entries():
                table.add(functools.reduce(joined, map(word_key, words)), probability, backoff)
        part[:] = self._table[first_slot * size :][: len(part)]

    def kept_words(self) -> bytes:
        words = list(self._numbers)
        return b"".join(words[number] + b"\n" for (number,) in self._kept[0])


def _estimate_discounts(with_count: Counter[int]) -> tuple[float, ...]:
    if not all(with_count[count] for count in (1, 2, 3)):
        return _FIXED_DISCOUNTS
    y = with_count[1] / (with_count[1] + 2 * with_count[2])
    amounts = [count - (count + 1) * y * with_count[count + 1] / with_count[count] for count in (1, 2, 3)]
    return _FIXED_DISCOUNTS if min(amounts) < 1e-9 else (0, *amounts)
