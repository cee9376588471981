"""`Prepared` and `Search` of csrc/decoding, for where no compiled module loads. They take the same decisions."""

import codecs
import collections
import dataclasses
import heapq
import itertools
import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from ..words import is_unspaced
from .numbered import NumberedModel
from .preparation import IMPOSSIBLE, Lexicon, Options

_LONGEST_WORD = 256
_MOST_PREFIXES = 200_000


class _Text(NamedTuple):
    history: int
    finished: int = 0  # A hash of the finished words.
    word: str = ""
    estimate: float = 0.0
    phrase: str = " "  # The longest suffix that begins a hotword.
    unfinished: bytes = b""  # The start of a character.


class _Paths(NamedTuple):
    mass: float = 0.0
    end: int = -1  # The likeliest one's last step.

    def plus(self, other: "_Paths") -> "_Paths":
        return _Paths(self.mass + other.mass, other.end if other.mass > self.mass else self.end)


@dataclasses.dataclass(eq=False)
class _Prefix:
    text: _Text
    recent: tuple[int, ...]
    parent: "_Prefix | None"
    factor: float
    blank: _Paths
    label: _Paths

    @property
    def all(self) -> _Paths:
        return self.blank.plus(self.label)


class Prepared:
    def __init__(self, lexicon: Lexicon, options: Options) -> None:
        self.lexicon, self.options = lexicon, options
        self.unknown = lexicon.words.count(b"\n") - 1
        self.words: dict[str, int] = {}
        self.best: dict[str, float] = {}  # For each start of a word.
        spellings = lexicon.spellings.decode(errors="surrogateescape").split("\n")
        for i in sorted(range(len(lexicon.scores)), key=lambda i: -lexicon.scores[i]):
            self.words.setdefault(spellings[i], i)
            for start in itertools.accumulate(spellings[i]):
                self.best.setdefault(start, lexicon.scores[i])
        self.stems = {start[:-1] for start in self.best}  # Those that a longer word begins with.
        self.bonuses = dict(zip(lexicon.phrases, lexicon.bonuses, strict=True))
        self.credits = {"": 0.0, " ": 0.0}
        for phrase, bonus in self.bonuses.items():
            for start in itertools.accumulate(phrase):
                share = (len(start.encode()) - 1) / (len(phrase.encode()) - 1) % 1
                self.credits[start] = max(self.credits.get(start, 0.0), bonus * share * share)


class Search:
    def __init__(self, prepared: Prepared, model: NumberedModel | None, nbest: int) -> None:
        self.prepared, self.options, self.model, self.nbest = prepared, prepared.options, model, nbest
        self.beam = [_Prefix(_Text(model.start() if model else 0), (self.options.blank,), None, 1, _Paths(1), _Paths())]
        self.steps: list[tuple[int, int, int, bool, float]] = []  # Previous, frame, label, is a repeat, probability.
        self.frame, self.log_unit, self.is_exhaustive = 0, 0.0, True

    def advance(self, scores: np.ndarray, check: Callable[[], None]) -> int:
        top = scores[0].max()
        if not math.isfinite(top):
            return 0
        with np.errstate(over="ignore"):
            shifted = (scores[0] - top).astype(np.float64)
        weights = np.exp(shifted) * (shifted >= -70)
        self._step((weights / weights.sum()).tolist(), check)
        return 1

    def results(self, check: Callable[[], None]) -> list[tuple[Any, ...]]:
        ends = []
        for prefix in self.beam:
            check()
            text, gain = self._append(prefix.text, b" ")
            gain += (self._weighted(self.model.finish(text.history)) if self.model else 0) - self._credit(text)
            ends.append((math.log(prefix.all.mass) + self.log_unit + gain, prefix.all.end))
        results: dict[bytes, tuple[Any, ...]] = {}
        for score, end in sorted(ends, key=lambda pair: -pair[0]):
            if len(results) < self.nbest:
                check()
                spans, labels = self._read(end)
                pieces = (self.prepared.lexicon.pieces[label] for label in labels)
                sentence = b" ".join(b"".join(b" " * opens_word + text for text, _, opens_word in pieces).split())
                results.setdefault(sentence, ("", score, spans, labels))
        return list(results.values())

    def _step(self, probabilities: list[float], check: Callable[[], None]) -> None:
        beam, blank, width = self.beam, self.options.blank, self.options.beam_width
        self.is_exhaustive &= len(beam) * len(probabilities) <= 8 * width
        is_open = self.is_exhaustive or (self.nbest > 1 and len(beam) < 2 * self.nbest)
        ratio = 0 if is_open else math.exp(-self.options.margin)
        sources = {prefix: (prefix.all, prefix.blank) for prefix in beam}
        for prefix in beam:
            last, arriving = prefix.recent[-1], _Paths()
            if prefix.parent in sources:
                mass, end = sources[prefix.parent][prefix.parent.recent[-1] == last]
                arriving = _Paths(mass * prefix.factor, end)
            else:
                prefix.parent = None
            label = self._emit(prefix.label.plus(arriving), last, arriving.mass <= prefix.label.mass, probabilities)
            prefix.blank = _Paths(prefix.all.mass * probabilities[blank], prefix.all.end)
            prefix.label = label if label.mass > prefix.blank.mass * (0 if self.is_exhaustive else 1e-7) else _Paths()

        children = {(prefix.parent, prefix.recent[-1]) for prefix in beam}
        heaviest = max(paths.mass for paths, _ in sources.values())
        top = max([blank, *range(len(probabilities))], key=probabilities.__getitem__)
        for labels in ({top} - {blank}, sorted(set(range(len(probabilities))) - {top, blank})):
            floor = self._best() * ratio
            likely = [c for c in labels if heaviest * probabilities[c] > floor]
            for c, parent in self._pairs(likely, sources, probabilities):
                check()
                paths = sources[parent][parent.recent[-1] == c]
                if paths.mass * probabilities[c] > floor and (parent, c) not in children:
                    self._extend(parent, c, paths, probabilities, floor)

        self.is_exhaustive &= len(beam) <= width
        best = self._best()
        chosen = set(beam) if self.is_exhaustive else self._choose(best * math.exp(-self.options.margin))
        self.beam = [prefix for prefix in beam if prefix in chosen and prefix.all.mass]
        for prefix in self.beam:
            prefix.blank, prefix.label = (_Paths(mass / best, end) for mass, end in (prefix.blank, prefix.label))
        self.log_unit += math.log(best)
        self.frame += 1

    def _pairs(
        self, labels: list[int], sources: dict[_Prefix, tuple[_Paths, _Paths]], probabilities: list[float]
    ) -> Iterable[tuple[int, _Prefix]]:
        """Return the extensions to try. If there are more than the budget, those are the likeliest."""
        budget = max(4 * max(self.options.beam_width, len(sources)), 2048)
        if self.is_exhaustive or len(labels) * len(sources) <= budget:
            return itertools.product(labels, sources)
        parents = sorted(sources, key=lambda prefix: -sources[prefix][0].mass)
        ranked = sorted(labels, key=lambda label: -probabilities[label])[:budget]
        rows = (zip(itertools.repeat(label), parents) for label in ranked)
        likeliest = heapq.merge(*rows, key=lambda pair: -sources[pair[1]][0].mass * probabilities[pair[0]])
        counts = collections.Counter(label for label, _ in itertools.islice(likeliest, budget))
        return ((label, parent) for label in ranked for parent in parents[: counts[label]])

    def _emit(self, paths: _Paths, label: int, is_repeat: bool, probabilities: list[float]) -> _Paths:
        self.steps.append((paths.end, self.frame, label, is_repeat, probabilities[label]))
        return _Paths(paths.mass * probabilities[label], len(self.steps) - 1)

    def _extend(self, parent: _Prefix, label: int, paths: _Paths, probabilities: list[float], floor: float) -> None:
        _, piece, opens_word = self.prepared.lexicon.pieces[label]
        text, gain = self._append(parent.text, b" " * opens_word + piece)
        factor = math.exp(min(max(gain, -250), 250))
        if paths.mass * factor * probabilities[label] > floor:
            own = self._emit(_Paths(paths.mass * factor, paths.end), label, False, probabilities)
            self.beam.append(_Prefix(text, (*parent.recent, label)[-3:], parent, factor, _Paths(), own))

    def _append(self, text: _Text, piece: bytes) -> tuple[_Text, float]:
        """Return the longer text, and its gain in score."""
        gain = -text.estimate - self._credit(text)
        pending = text.unfinished + piece
        characters, size = codecs.utf_8_decode(pending, "surrogateescape", False)
        for character in characters:
            is_word = self._is_unspaced(character)  # To the hotwords, each such letter is a word.
            is_in_word = text.word and not self._is_unspaced(text.word[-1])
            space = " " if is_in_word and (is_word or character == " ") else ""
            for step in space + character.strip(" ") + " " * is_word:
                text = text._replace(phrase=self._follow(text.phrase + step))
                gain += sum(self.prepared.bonuses.get(text.phrase[i:], 0) for i in range(len(text.phrase)))
            if character == " ":
                text, closed = self._close_words(text, True)
                gain += closed
            else:
                text = text._replace(word=text.word + character)
        text, closed = self._close_words(text, False)
        best = self.prepared.best.get(text.word, self.prepared.lexicon.unknown_score - self._penalty(text.word))
        estimate = self.options.beta + self._weighted(best) if text.word else 0.0
        text = text._replace(estimate=estimate, unfinished=pending[size:])
        return text, gain + closed + estimate + self._credit(text)

    def _is_unspaced(self, character: str) -> bool:
        return self.prepared.lexicon.by_character and is_unspaced(character)

    def _close_words(self, text: _Text, is_ended: bool) -> tuple[_Text, float]:
        gain = 0.0
        while size := self._first_word_size(text.word, is_ended):
            history, score = self._score_word(text.history, text.word[:size])
            gain += self.options.beta + self._weighted(score)
            text = _Text(history, hash((text.finished, text.word[:size])), text.word[size:], phrase=text.phrase)
        return text, gain

    def _first_word_size(self, letters: str, is_ended: bool) -> int:
        if not self.prepared.lexicon.by_character:
            return len(letters) if is_ended else 0
        if not is_ended and letters in self.prepared.stems:
            return 0
        sizes = itertools.accumulate(len(letter.encode(errors="surrogateescape")) for letter in letters)
        ends = [
            end
            for end, size in enumerate(sizes, 1)
            if is_unspaced(letters[end - 1 : end + 1]) or (is_ended and end == len(letters)) or size >= _LONGEST_WORD
        ]
        return max((end for end in ends if letters[:end] in self.prepared.words), default=min(ends, default=0))

    def _score_word(self, history: int, word: str) -> tuple[int, float]:
        prepared = self.prepared
        if not self.model:
            return history, 0.0
        if not prepared.words:
            return self.model.score(history, word.encode(errors="surrogateescape").decode(errors="replace"))
        number = min(prepared.words.get(word, prepared.unknown), prepared.unknown)
        history, score = self.model.score(history, number)
        if number == prepared.unknown and score < IMPOSSIBLE:
            score = prepared.lexicon.unknown_score
        return history, score - (0 if word in prepared.words else self._penalty(word))

    def _choose(self, floor: float) -> set[_Prefix]:
        futures: dict[Any, set[Any]] = collections.defaultdict(set)
        chosen: set[_Prefix] = set()
        for prefix in sorted(self.beam, key=lambda prefix: -prefix.all.mass):
            if len(chosen) == _MOST_PREFIXES:
                break
            if prefix.all.mass <= floor and (self.nbest == 1 or len(chosen) >= 2 * self.nbest):
                break
            history, finished, word, _, phrase, _ = prefix.text
            matters = word in self.prepared.best or (self.model and not self.prepared.words)
            future = history, word if matters else bool(word), phrase, prefix.recent
            has_room = future in futures or len(futures) < self.options.beam_width
            if has_room and len(futures[future]) < self.nbest and (finished, word) not in futures[future]:
                futures[future].add((finished, word))
                chosen.add(prefix)
        return chosen

    def _read(self, end: int) -> tuple[list[tuple[str, int, int, float]], list[int]]:
        """Return each label's frames and mean probability, and the labels."""
        path = []
        while end >= 0:
            path.append(self.steps[end])
            end = path[-1][0]
        runs: list[tuple[int, int, list[float]]] = []
        for _, frame, label, is_repeat, probability in reversed(path):
            if not is_repeat:
                runs.append((label, frame, []))
            runs[-1][2].append(probability)
        return [("", at, at + len(ps), sum(ps) / len(ps)) for _, at, ps in runs], [run[0] for run in runs]

    def _best(self) -> float:
        return max(prefix.all.mass * math.exp(-self._credit(prefix.text)) for prefix in self.beam)

    def _follow(self, text: str) -> str:
        return next(text[i:] for i in range(len(text) + 1) if text[i:] in self.prepared.credits)

    def _credit(self, text: _Text) -> float:
        return max(self.prepared.credits.get(text.phrase[i:], 0.0) for i in range(len(text.phrase) + 1))

    def _penalty(self, word: str) -> float:
        letters = sum(byte & 0xC0 != 0x80 for byte in word.encode(errors="surrogateescape"))
        return self.options.unknown_penalty + self.options.letter_penalty * letters if self.prepared.words else 0

    def _weighted(self, log10: float) -> float:
        return self.options.weight * min(max(log10, -1e4), 1e4)
