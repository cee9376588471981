"""`ArpaReader` and `Ngrams` of csrc/decoding, for where no compiled module loads. They use the same tables."""

import itertools
import math
import re
import struct

import numpy as np

from . import saved
from .tables import entry_size, joined, word_key

State = tuple[tuple[int, float], ...]

_FIELD = re.compile(rb"[^ \t\r]+")
_NUMBER = re.compile(rb"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf|infinity)", re.IGNORECASE)
_ROUNDED_ZERO = 2**-13
_UNKNOWN = word_key(b"<unk>")


class Table:
    def __init__(self, entries: np.ndarray, size: int) -> None:
        self.keys = np.ndarray(len(entries) // size, np.uint64, entries.data, strides=size)
        self.values = entries.view(np.float32).reshape(len(self.keys), -1)[:, 2:]  # Probability, and perhaps back-off.

    def probe(self, key: int) -> tuple[int, bool]:
        """Return the slot where `key` belongs, and whether it is there."""
        home = key * len(self.keys) >> 64
        for slot in itertools.chain(range(home, len(self.keys)), range(home)):
            if (found := self.keys.item(slot)) in (0, key | 1):
                return slot, bool(found)
        return home, False

    def add(self, key: int, probability: float, backoff: float) -> bool:
        slot, is_there = self.probe(key)
        if not is_there:
            self.keys[slot], self.values[slot] = key | 1, (probability, backoff)[: self.values.shape[1]]
        return not is_there


def _as_tables(orders: tuple[np.ndarray, ...]) -> list[Table]:
    return [Table(entries, entry_size(n, len(orders))) for n, entries in enumerate(orders, 1)]


def _as_number(field: bytes) -> float:
    value = float(field) if _NUMBER.fullmatch(field) else math.nan
    is_out_of_range = abs(value) in (0, math.inf) and re.match(rb"[-+.0]*[1-9]", field)
    with np.errstate(over="ignore"):
        return math.nan if is_out_of_range else float(np.float32(value))


class ArpaReader:
    def __init__(self, orders: tuple[np.ndarray, ...], counts: list[int], lines_read: int) -> None:
        self._tables, self._counts, self._words = _as_tables(orders), counts, bytearray()
        self.line, self.section, self.listed, self.repeated_line, self.has_all_contexts = lines_read, 1, 0, 0, True

    @property
    def words(self) -> bytes:
        return bytes(self._words)

    def feed(self, lines: bytes) -> tuple[str, bytes] | None:
        for line in lines.split(b"\n")[:-1]:
            if self.section > len(self._tables):
                break
            self.line += 1
            line = line.strip(b" \t\r")
            if line and (fault := self._read_heading(line) if line.startswith(b"\\") else self._read_ngram(line)):
                return fault
        return None

    def _read_heading(self, line: bytes) -> tuple[str, bytes] | None:
        if self.listed < self._counts[self.section - 1]:
            return "fewer", line
        self._tables[0].add(_UNKNOWN, -100, 0)
        self.listed = 0
        for count in self._counts[self.section :]:
            self.section += 1
            if line == b"\\%d-grams:" % self.section:
                return None
            if count:
                return "heading", line
        self.section += 1
        return None if line == b"\\end\\" else ("heading", line)

    def _read_ngram(self, line: bytes) -> tuple[str, bytes] | None:
        n, fields = self.section, _FIELD.findall(line)
        if self.listed == self._counts[n - 1]:
            return "more", line
        if not (probability := _as_number(fields[0])) <= _ROUNDED_ZERO:
            return "probability", fields[0]
        probability = min(probability, 0.0)
        if not n < len(fields) <= n + 2:
            return "fields", line
        if not math.isfinite(backoff := _as_number(fields[-1]) + 0.0 if len(fields) == n + 2 else 0.0):
            return "backoff", fields[-1]
        words = [word_key(word) for word in fields[1 : n + 1]]
        keys = list(itertools.accumulate(words, joined))
        if n > 1:
            for word, key in zip(fields[1:], words, strict=False):
                if not self._tables[0].probe(key)[1]:
                    return "word", word
            slot, is_there = self._tables[n - 2].probe(keys[-2])
            self.has_all_contexts &= is_there
            if is_there and not self._tables[n - 2].values[slot, 1]:
                self._tables[n - 2].values[slot, 1] = -0.0
        self.listed += 1
        if not self._tables[n - 1].add(keys[-1], probability, backoff):
            stored = self._tables[n - 1].values[self._tables[n - 1].probe(keys[-1])[0]].tolist()
            if stored != [probability, backoff][: len(stored)]:
                self.repeated_line = self.repeated_line or self.line
        elif n == 1:
            self._words += fields[1] + b"\n"
        return None


class Ngrams:
    def __init__(
        self, orders: tuple[np.ndarray, ...], has_all_contexts: bool, image: np.ndarray | None, complaint: bytes
    ) -> None:
        if image is not None and not saved.is_whole(image):
            raise ValueError(complaint.decode())
        self._tables, self._has_all_contexts = _as_tables(orders), has_all_contexts

    def score(self, state: State, word: bytes) -> tuple[State, float]:
        last = word_key(word)
        last = last if self._tables[0].probe(last)[1] else _UNKNOWN
        probability, suffixes, length = 0.0, [], 0
        keys = [(last, 0.0), *((joined(context, last), backoff) for context, backoff in state)]
        for table, (key, backoff) in zip(self._tables, keys, strict=False):
            slot, is_there = table.probe(key)
            probability = table.values.item(slot, 0) if is_there else probability + backoff
            if table is not self._tables[-1]:
                suffixes.append((key, table.values.item(slot, 1) if is_there else 0.0))
                if not self._has_all_contexts or any(struct.pack("f", suffixes[-1][1])):
                    length = len(suffixes)
        return tuple(suffixes[:length]), probability

    def score_each(self, words: bytes) -> list[float]:
        return [self.score((), word)[1] for word in words.split(b"\n")[:-1]]
