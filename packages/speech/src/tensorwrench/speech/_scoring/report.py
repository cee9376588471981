"""What `score` returns, and its text."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from .differences import GAP

_IDS_SHOWN = 10
_PASSAGES_SHOWN = 30
_NORMALIZATIONS = {"basic": "letter case and punctuation are ignored", "english": "after Whisper's English normaliser"}


@dataclass(frozen=True)
class UtteranceErrors:
    """One pair's word errors. `differences` marks them as `[-missed-]`, `{+added+}` or both.

    In a long text, `[...]` stands for right words that are left out.
    """

    id: str
    errors: int
    words: int
    differences: str

    def __str__(self) -> str:
        heading = f"{self.id} ({_counted(self.errors, 'error')} in {_counted(self.words, 'word')}):"
        passages = list(filter(None, f" {self.differences} ".split(GAP)))
        if GAP not in f" {self.differences} ":
            return f"{heading} {self.differences}"
        more = [f"and {len(passages) - _PASSAGES_SHOWN} more passages"] if len(passages) > _PASSAGES_SHOWN else []
        return "\n  ".join([heading, *map(str.strip, passages[:_PASSAGES_SHOWN]), *more])


@dataclass(frozen=True)
class Comparison:
    """A second system beside the first, on the same references. `str` gives the verdict.

    Attributes:
        other: the second system's own report.
        difference: its `rate` less the first's, so below 0 where it is better.
        interval: the 95% bootstrap interval of that, or None for one short utterance.
        p_value: how often two equally good systems would differ as much, by a paired permutation test.
        is_significant: whether that is under 0.05.
    """

    other: "ErrorReport"
    difference: float
    interval: tuple[float, float] | None
    p_value: float
    is_significant: bool

    def __str__(self) -> str:
        if not self.difference:
            return "both systems make as many errors, so neither is better by more than chance"
        interval = (
            f"95% interval {100 * self.interval[0]:+.2f} to {100 * self.interval[1]:+.2f}, " if self.interval else ""
        )
        chance = "p < 0.001" if self.p_value < 0.001 else f"p = {self.p_value:.3f}"
        verdict = "is more than chance" if self.is_significant else "could be chance"
        return (
            f"the other system is {'better' if self.difference < 0 else 'worse'}: the rate changes by "
            f"{100 * self.difference:+.2f} points ({interval}{chance}), which {verdict}"
        )


@dataclass(frozen=True)
class ErrorReport:
    """The result of `score`. Rates are fractions. `str` gives it as text.

    Attributes:
        substitutions, deletions, insertions: of words.
        words, characters, utterances: of the references.
        missing: the ids that only the references have. Their words count as deleted.
        extra: those that only the hypotheses have. They are not scored.
        unit: which rate leads: that of characters, if the references are mostly in scripts without spaces.
        strict_rate: that rate with `normalize="none"`.
        interval: its 95% bootstrap interval, or None for one short utterance.
        comparison: with the other system, if there is one.
    """

    wer: float
    cer: float
    substitutions: int
    deletions: int
    insertions: int
    words: int
    utterances: int
    missing: list[str]
    extra: list[str]
    worst: list[UtteranceErrors]
    characters: int = 0
    normalize: str = "none"
    unit: Literal["word", "character"] = "word"
    strict_rate: float = 0.0
    interval: tuple[float, float] | None = None
    comparison: Comparison | None = None

    @property
    def rate(self) -> float:
        """`wer` or `cer`, as `unit` says."""
        return self.wer if self.unit == "word" else self.cer

    def as_dict(self) -> dict[str, Any]:
        return {"version": 1, **asdict(self)}

    def __str__(self) -> str:
        lines = self._summary()
        if self.worst:
            lines += ["", "worst utterances, with [-missed-] and {+added+} words:", *map(str, self.worst)]
        if self.comparison:
            lines += ["", "the other system:", *self.comparison.other._summary(), "", str(self.comparison)]
        return "\n".join(lines)

    def _summary(self) -> list[str]:
        length = self.words if self.unit == "word" else self.characters
        interval = f" (95% interval {self.interval[0]:.2%} to {self.interval[1]:.2%})" if self.interval else ""
        extent = f"{_counted(length, self.unit)} in {_counted(self.utterances, 'utterance')}"
        lines = [f"{self.unit} error rate: {self.rate:.2%} of {extent}{interval}"]
        if not length:
            lines.append("the references are empty, so each insertion counts as 100%")
        if self.normalize in _NORMALIZATIONS:
            spaces = ", as are spaces" if self.unit == "character" and self.normalize == "basic" else ""
            lines.append(f"{_NORMALIZATIONS[self.normalize]}{spaces}; the strict rate is {self.strict_rate:.2%}")
        lines += [
            f"character error rate: {self.cer:.2%}" if self.unit == "word" else f"word error rate: {self.wer:.2%}",
            f"substitutions: {self.substitutions}, deletions: {self.deletions}, insertions: {self.insertions}",
        ]
        for what, ids in (
            ("no hypothesis, counted as deleted", self.missing),
            ("no reference, not scored", self.extra),
        ):
            if ids:
                lines.append(
                    f"{len(ids)} with {what}: {', '.join(ids[:_IDS_SHOWN])}{', ...' * (len(ids) > _IDS_SHOWN)}"
                )
        return lines


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
