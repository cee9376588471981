"""`Prepared` and `Search` of csrc/decoding, for where no compiled module loads. They take the same decisions."""

import collections
import dataclasses
import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from .numbered import NumberedModel
from .preparation import IMPOSSIBLE, Lexicon, Options


class _Text(NamedTuple):
    history: int
    finished: int = 0  # A hash of the finished words.
    word: str = ""
    estimate: float = 0.0
    phrase: str = " "  # The longest suffix that begins a hotword.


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

    def advance(self, scores: np.ndarray) -> int:
        top = scores[0].max()
        if not math.isfinite(top):
            return 0
        with np.errstate(over="ignore"):
            shifted = (scores[0] - top).astype(np.float64)
        weights = np.exp(shifted) * (shifted >= -70)
        self._step((weights / weights.sum()).tolist())
        return 1

    def results(self) -> list[tuple[Any, ...]]:
        ends = []
        for prefix in self.beam:
            text, gain = self._end_word(prefix.text)
            gain += (self._weighted(self.model.finish(text.history)) if self.model else 0) - self._credit(text)
            ends.append((math.log(prefix.all.mass) + self.log_unit + gain, prefix.all.end))
        results: dict[str, tuple[Any, ...]] = {}
        for score, end in sorted(ends, key=lambda pair: -pair[0]):
            if len(results) < self.nbest:
                words, labels = self._read(end)
                sentence = " ".join(word[0] for word in words)
                results.setdefault(sentence, (sentence, score, words, labels))
        return list(results.values())

    def _step(self, probabilities: list[float]) -> None:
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
            for c, parent in itertools.product([c for c in labels if heaviest * probabilities[c] > floor], sources):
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

    def _emit(self, paths: _Paths, label: int, is_repeat: bool, probabilities: list[float]) -> _Paths:
        self.steps.append((paths.end, self.frame, label, is_repeat, probabilities[label]))
        return _Paths(paths.mass * probabilities[label], len(self.steps) - 1)

    def _extend(self, parent: _Prefix, label: int, paths: _Paths, probabilities: list[float], floor: float) -> None:
        _, piece, opens_word = self.prepared.lexicon.pieces[label]
        text, gain = self._end_word(parent.text) if opens_word else (parent.text, 0.0)
        if piece:
            word, gain = text.word + piece, gain - text.estimate - self._credit(text)
            best = self.prepared.best.get(word, self.prepared.lexicon.unknown_score - self._penalty(word))
            estimate = self.options.beta + self._weighted(best)
            text = text._replace(word=word, estimate=estimate, phrase=self._follow(text.phrase + piece))
            gain += estimate + self._credit(text)
        factor = math.exp(min(max(gain, -250), 250))
        if paths.mass * factor * probabilities[label] > floor:
            own = self._emit(_Paths(paths.mass * factor, paths.end), label, False, probabilities)
            self.beam.append(_Prefix(text, (*parent.recent, label)[-3:], parent, factor, _Paths(), own))

    def _end_word(self, text: _Text) -> tuple[_Text, float]:
        if not text.word:
            return text, 0.0
        history, score, prepared = text.history, 0.0, self.prepared
        if self.model and not prepared.words:
            history, score = self.model.score(history, text.word)
        elif self.model:
            word = min(prepared.words.get(text.word, prepared.unknown), prepared.unknown)
            history, score = self.model.score(history, word)
            if word == prepared.unknown and score < IMPOSSIBLE:
                score = prepared.lexicon.unknown_score
            score -= 0 if text.word in prepared.words else self._penalty(text.word)
        ended = _Text(history, hash((text.finished, text.word)), phrase=self._follow(text.phrase + " "))
        bonus = sum(prepared.bonuses.get(ended.phrase[i:], 0) for i in range(len(ended.phrase)))
        gain = self.options.beta + self._weighted(score) + bonus + self._credit(ended)
        return ended, gain - text.estimate - self._credit(text)

    def _choose(self, floor: float) -> set[_Prefix]:
        futures: dict[Any, set[Any]] = collections.defaultdict(set)
        chosen: set[_Prefix] = set()
        for prefix in sorted(self.beam, key=lambda prefix: -prefix.all.mass):
            if prefix.all.mass <= floor and (self.nbest == 1 or len(chosen) >= 2 * self.nbest):
                break
            history, finished, word, _, phrase = prefix.text
            matters = word in self.prepared.best or (self.model and not self.prepared.words)
            future = history, word if matters else bool(word), phrase, prefix.recent
            has_room = future in futures or len(futures) < self.options.beam_width
            if has_room and len(futures[future]) < self.nbest and (finished, word) not in futures[future]:
                futures[future].add((finished, word))
                chosen.add(prefix)
        return chosen

    def _read(self, end: int) -> tuple[list[tuple[str, int, int, float]], list[int]]:
        path, labels = [], []
        while end >= 0:
            path.append(self.steps[end])
            end = path[-1][0]
        words: list[list[tuple[str, int, float]]] = [[]]
        for _, frame, label, is_repeat, probability in reversed(path):
            text, _, opens_word = self.prepared.lexicon.pieces[label]
            labels += [] if is_repeat else [label]
            words += [[]] if opens_word and not is_repeat else []
            words[-1] += [("" if is_repeat else text, frame, probability)] if text else []
        columns = [tuple(zip(*word, strict=True)) for word in words if word]
        return [("".join(texts), at[0], at[-1] + 1, sum(ps) / len(ps)) for texts, at, ps in columns], labels

    def _best(self) -> float:
        return max(prefix.all.mass * math.exp(-self._credit(prefix.text)) for prefix in self.beam)

    def _follow(self, text: str) -> str:
        return next(text[i:] for i in range(len(text) + 1) if text[i:] in self.prepared.credits)

    def _credit(self, text: _Text) -> float:
        return max(self.prepared.credits.get(text.phrase[i:], 0.0) for i in range(len(text.phrase) + 1))

    def _penalty(self, word: str) -> float:
        return self.options.unknown_penalty + self.options.letter_penalty * len(word) if self.prepared.words else 0

    def _weighted(self, log10: float) -> float:
        return self.options.weight * min(max(log10, -1e4), 1e4)
