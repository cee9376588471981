"""Build the lattice of every way in which a model may spell a text, and in which a speaker may depart from it."""

import itertools
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...decoding.lattice import NO_LABEL, Lattice
from ...decoding.words import UNKNOWN, is_unspaced
from .spelling import Alphabet

# In nats. Leaving the text and returning to it each cost one of the first two, and each letter left out costs 1 more.
_LEAVING_AT_LINE, _LEAVING_IN_LINE = 8, 25


class WrittenWord(NamedTuple):
    text: str
    line: int
    has_space: bool  # Whether white space comes before it.


class Graph:
    """The lattice of some words. Each place between two letters has a node, and a place between words has several.

    Attributes:
        letters: those of all words, with nothing between them.
        owners: for each letter, the number of its word.
        nodes: for each place, the node at which the letter before it ends.
        labels, first_letters, last_letters: for each arc, its label and the letters that it spells, or -1.
    """

    def __init__(
        self,
        words: list[WrittenWord],
        alphabet: Alphabet,
        partial: bool,
        may_skip: bool,
        line_edges: tuple[bool, bool] = (True, True),
    ) -> None:
        """`line_edges` tells whether the first word starts its line, and whether the last one ends its line."""
        self._line_edges = line_edges
        self._words, self._alphabet, self._partial, self._may_skip = words, alphabet, partial, may_skip
        self._arcs: list[tuple[int, int, int, int, int, int]] = []
        self._count = 1
        self.nodes = [0]
        self._openings: list[int | None] = []  # For each letter, the node from which a piece may open a word there.
        self._continuations: list[int] = []  # And the one from which any other piece starts.
        self._limits: list[int] = []  # The places that no piece spans.
        self._skip: tuple[int, int] | None = None  # The skipping node before the last word, and that word's cost.
        self._late_skip: tuple[int, int] | None = None  # A node from which a skip must take in that word, and its cost.

        parts = [alphabet.spell(word.text) for word in words]
        self.letters = "".join(itertools.chain.from_iterable(parts))
        self.owners = np.repeat(np.arange(len(words)), [sum(map(len, each)) for each in parts])
        spelt = [number for number, each in enumerate(parts) if each]
        for previous, number in zip([None, *spelt], spelt, strict=False):
            self._add_word(previous, number)
        self._add_boundary(spelt[-1], None)
        self._add_pieces(spelt)
        arcs = np.array(self._arcs, np.int32)
        self.labels, self.first_letters, self.last_letters = arcs[:, 2], arcs[:, 4], arcs[:, 5]
        self.lattice = Lattice(arcs[:, :4], alphabet.classes, alphabet.vocabulary.blank)

    @property
    def node_count(self) -> int:
        return self._count

    def _new_node(self) -> int:
        self._count += 1
        return self._count - 1

    def _link(self, source: int, target: int, label: int = NO_LABEL, cost: int = 0) -> None:
        self._arcs.append((source, target, label, cost, -1, -1))

    def _add_word(self, previous: int | None, number: int) -> None:
        opening: int | None
        opening, continuation = self._add_boundary(previous, number)
        alphabet = self._alphabet
        for part_number, part in enumerate(alphabet.spell(self._words[number].text)):
            for at in range(len(part)):
                if at or part_number:
                    continuation = self.nodes[-1]
                    # Punctuation may be spoken as a space. If every token is a word, each letter may open one.
                    opening = continuation if not at or not alphabet.has_continuers else None
                    if not at and alphabet.has_gap:
                        self._link(continuation, continuation, alphabet.gap)
                    if not at:
                        self._add_punctuation(self._words[number].text, continuation, continuation)
                self._openings.append(opening)
                self._continuations.append(continuation)
                self.nodes.append(self._new_node())

    def _add_boundary(self, previous: int | None, number: int | None) -> tuple[int, int]:
        """Add what lies between two words, or at an end. Return the nodes for opening pieces and for other pieces."""
        alphabet, end = self._alphabet, self.nodes[-1]
        is_line_edge, is_spaced = self._line_edges[number is None], True
        if previous is not None and number is not None:
            before, word = self._words[previous], self._words[number]
            is_line_edge = before.line != word.line
            is_spaced = not (is_unspaced(before.text) or is_unspaced(word.text)) and word.has_space
        needs_gap = is_spaced and None not in (previous, number) and (alphabet.has_gap or alphabet.has_openers)
        if number is None or self._words[number].has_space:
            self._limits.append(len(self._openings))
        ends_open = previous is not None and alphabet.spell(self._words[previous].text)[-1].endswith(UNKNOWN)
        starts_open = number is not None and alphabet.spell(self._words[number].text)[0].startswith(UNKNOWN)

        skip = self._new_node() if self._may_skip else None
        other = self._new_node() if self._partial and is_line_edge else None
        opening = self._new_node() if alphabet.has_openers else end
        continuation = self._new_node()
        resumed = opening if alphabet.has_openers else continuation
        if alphabet.has_gap:
            self._link(opening, continuation, alphabet.gap)
        if not needs_gap or (starts_open and alphabet.has_openers):
            self._link(opening, continuation)
        if opening != end:
            self._link(end, opening)
        first, last = previous or 0, len(self._words) - 1 if number is None else number
        has_lone_mark = last - first + 1 > (previous is not None) + (number is not None)
        if alphabet.has_gap and (alphabet.has_openers or has_lone_mark):  # Such a mark has a gap of its own.
            self._link(opening, opening, alphabet.gap)
        if alphabet.has_bytes:
            self._add_punctuation(" ".join(word.text for word in self._words[first : last + 1]), opening, continuation)
        if other is not None:
            # Beside unknown letters a gap stays, so that they get a whole spoken word.
            gap = alphabet.gap if is_spaced and alphabet.has_gap and not alphabet.has_openers else NO_LABEL
            self._link(end, other, gap if ends_open else NO_LABEL)
            self._link(other, other, alphabet.other_speech)
            self._link(other, resumed, gap if starts_open else NO_LABEL)
        if skip is not None:
            cost = _LEAVING_AT_LINE if is_line_edge else _LEAVING_IN_LINE
            self._add_skip(end, skip, resumed, cost, number, ends_open or starts_open)
        return opening, continuation

    def _add_punctuation(self, text: str, opening: int, continuation: int) -> None:
        """Let the marks of `text` pass in bytes. A mark that is a whole piece counts as a blank, and needs no arc."""
        if not self._alphabet.has_bytes or text.isascii():
            return
        for label, opens_word in self._alphabet.punctuation_bytes(text):
            self._link(opening, opening, label)
            if opening != continuation:
                self._link(opening if opens_word else continuation, continuation, label)

    def _add_skip(self, end: int, skip: int, resumed: int, cost: int, number: int | None, is_open: bool) -> None:
        """The skipping nodes form a chain beside the words, on which any speech may pass."""
        for source in (self._skip, self._late_skip):
            if source is not None:
                self._link(source[0], skip, cost=source[1])
        self._link(skip, skip, self._alphabet.other_speech)
        self._link(skip, resumed, cost=cost)
        size = 0 if number is None else spoken_size("".join(self._alphabet.spell(self._words[number].text)))
        self._skip = skip, size
        # Speech beside unknown letters is theirs, unless a word is really left out.
        self._late_skip = (end, cost + size) if is_open else None
        if not is_open:
            self._link(end, skip, cost=cost)

    def _add_pieces(self, spelt: list[int]) -> None:
        alphabet, letters, nodes, arcs = self._alphabet, self.letters, self.nodes, self._arcs
        limits = iter(self._limits)
        is_reached = [True] + [False] * len(letters)
        first = limit = 0
        for number in spelt:
            word = "".join(alphabet.spell(self._words[number].text))
            last, first_arc = first + len(word), len(arcs)
            for start in range(first, last):
                while limit <= start:
                    limit = next(limits)
                if not is_reached[start]:
                    continue
                opening, continuation = self._openings[start], self._continuations[start]
                if letters[start] == UNKNOWN:
                    arcs.append((continuation, nodes[start + 1], alphabet.any_letters, 0, start, start))
                    is_reached[start + 1] = True
                for end, label, opens_word in alphabet.pieces.at(letters, start, limit):
                    source = opening if opens_word else continuation
                    if source is not None:
                        arcs.append((source, nodes[end], label, 0, start, end - 1))
                        is_reached[end] = True
            if alphabet.has_bytes and not self._words[number].text.isascii():
                known = set(arcs[first_arc:])
                arcs += [arc for arc in self._byte_arcs(number, first) if arc not in known]
            # Digits and signs may be spoken in words, even if the vocabulary has them.
            if not is_reached[last] or (UNKNOWN not in word and _has_figures(self._words[number].text)):
                source = self._openings[first] if alphabet.has_openers else self._continuations[first]
                arcs.append((source or 0, nodes[last], alphabet.any_letters, 0, first, last - 1))
                is_reached[last] = True
            first = last

    def _byte_arcs(self, number: int, first: int) -> Iterator[tuple[int, int, int, int, int, int]]:
        for start, end, label, opens_word in self._alphabet.byte_spellings(self._words[number].text):
            at = first + start
            source = self._openings[at] if opens_word else self._continuations[at]
            target = self.nodes[first + end] if start < end else self._continuations[at]
            if source is not None:
                yield source, target, label, 0, at, max(at, first + end - 1)


def starts_line(words: list[WrittenWord], number: int) -> bool:
    return number in (0, len(words)) or words[number - 1].line != words[number].line


def spoken_size(letters: str) -> int:
    """Count letters as in an alphabet: a Chinese character or a syllable is worth three."""
    if letters.isascii():
        return len(letters)
    return sum(3 if unicodedata.east_asian_width(letter) == "W" else 1 for letter in letters)


def _has_figures(word: str) -> bool:
    return not word.isalpha() and any(c in "#%&@" or unicodedata.category(c) in ("Nd", "Sc", "Sm") for c in word)
