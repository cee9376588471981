"""Count the word and character errors of transcripts."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

from rapidfuzz.distance import Levenshtein

from ...core._checks import as_int, check_choice
from ...decoding.words import join_words, uses_spaces
from .differences import marked
from .entry import Entry
from .files import Source, read_entries
from .normalizers import Normalization, normalized_words
from .pairing import Pairs, pair_up, recording_name
from .report import Comparison, ErrorReport, UtteranceErrors
from .resampling import bootstrap_interval, paired_p_value, stretches

_SIGNIFICANT = 0.05
_FEW_ERRORS = 64  # With this hint rapidfuzz searches near the diagonal first, which is far quicker on a long text.


class Pair(NamedTuple):
    """A reference and a hypothesis, each as words and as the characters that count."""

    words: tuple[list[str], list[str]]
    characters: tuple[str, str]

    @staticmethod
    def of(reference: str, hypothesis: str, normalize: Normalization, by_character: bool) -> "Pair":
        wanted, given = normalized_words(normalize, reference, hypothesis)
        join = " ".join if normalize == "none" else "".join if by_character else _join
        return Pair((wanted, given), (join(wanted), join(given)))

    def word_edits(self) -> Any:
        wanted, given = self.words
        numbers = {word: number for number, word in enumerate(wanted + given)}  # rapidfuzz would compare hashes.
        return Levenshtein.editops([numbers[word] for word in wanted], [numbers[word] for word in given])

    def errors(self, by_character: bool) -> int:
        return (
            Levenshtein.distance(*self.characters, score_hint=_FEW_ERRORS) if by_character else len(self.word_edits())
        )

    def length(self, by_character: bool) -> int:
        return len(self.characters[0] if by_character else self.words[0])


def score(
    references: Source,
    hypotheses: Source,
    other: Source | None = None,
    *,
    normalize: Normalization = "basic",
    worst: int = 10,
    encoding: str | None = None,
) -> ErrorReport:
    """Count the errors of `hypotheses`, as papers count them. A reference with no hypothesis counts as deleted.

    Each side maps ids to texts, or is the path of a corpus that `read_corpus` reads, of a transcript that
    `save_transcript` wrote, of a folder of those, or of a file with an id and a text on each line. Texts are paired by
    their ids, and otherwise by the paths or names of their recordings.

    Args:
        other: a second system's hypotheses, to compare with the first's.
        normalize: "basic" ignores letter case and punctuation, "english" is Whisper's normaliser, and "none" compares
            the texts as they are written.
        worst: how many pairs to list, by their number of word errors.
        encoding: of the files, if they are not Unicode.

    >>> report = score({"a": "ONE TWO THREE"}, {"audio/a.wav": "One, too, three, four."})
    >>> round(report.wer, 2), report.worst[0].differences
    (0.67, 'one [-two-]{+too+} three {+four+}')
    """
    check_choice("normalize", normalize, get_args(Normalization))
    worst = as_int("worst", worst, 0)
    sources = {"hypotheses": hypotheses} if other is None else {"hypotheses": hypotheses, "other": other}
    wanted, systems = _read_pairs(references, sources, encoding)
    by_character = not uses_spaces(" ".join(entry.text for entry in wanted))
    (report, samples), *rest = (_report(wanted, system, normalize, by_character, worst) for system in systems)
    return dataclasses.replace(report, comparison=_compare(report, samples, *rest[0])) if rest else report


def _read_pairs(
    references: Source, sources: dict[str, Source], encoding: str | None
) -> tuple[list[Entry], list[Pairs]]:
    systems = [read_entries(name, source, encoding, is_hypothesis=True) for name, source in sources.items()]
    recordings = {recording_name(entries[0]) for entries in systems if len(entries) == 1}
    wanted = read_entries("references", references, encoding, is_hypothesis=False, recordings=recordings)
    if not wanted:
        raise ValueError("the references are empty: they need an id and a text for at least one utterance")
    wanted, pairs = pair_up(wanted, systems)
    for name, system in zip(sources, pairs, strict=True):
        if system.extra and all(text is None for text in system.texts):
            ids = [entry.id for entry in wanted[:3]]
            advice = f"; a file of its text alone must be named {min(recordings)}.txt" if recordings else ""
            raise ValueError(
                f"no id is on both sides: the references have {ids}, the {name} {system.extra[:3]}{advice}"
            )
    return wanted, pairs


def _report(
    references: list[Entry], system: Pairs, normalize: Normalization, by_character: bool, worst: int
) -> tuple[ErrorReport, list[tuple[int, int]]]:
    """Also return the errors and the length of each stretch that can be resampled."""
    texts = [(entry.text, text or "") for entry, text in zip(references, system.texts, strict=True)]
    pairs = [Pair.of(*both, normalize, by_character) for both in texts]
    strict = [Pair.of(*both, "none", by_character) for both in texts]
    edits = [pair.word_edits() for pair in pairs]
    counts = Counter(tag for each in edits for tag, _, _ in each.as_list())
    words = sum(pair.length(False) for pair in pairs)
    leading = (
        [Levenshtein.editops(*pair.characters, score_hint=_FEW_ERRORS) for pair in pairs] if by_character else edits
    )
    samples = [
        stretch
        for pair, each in zip(pairs, leading, strict=True)
        for stretch in stretches(pair.length(by_character), each)
    ]

    def listed(index: int) -> UtteranceErrors:
        wanted, given = pairs[index].words
        differences = marked(wanted, given, edits[index], " ".join if normalize == "none" else _join)
        return UtteranceErrors(references[index].id, len(edits[index]), len(wanted), differences)

    wrong = [index for index, text in enumerate(system.texts) if text is not None and edits[index]]
    report = ErrorReport(
        wer=counts.total() / max(words, 1),
        cer=_rate(pairs, by_character=True),
        substitutions=counts["replace"],
        deletions=counts["delete"],
        insertions=counts["insert"],
        words=words,
        utterances=len(references),
        missing=[entry.id for entry, text in zip(references, system.texts, strict=True) if text is None],
        extra=system.extra,
        worst=list(map(listed, sorted(wrong, key=lambda index: -len(edits[index]))[:worst])),
        characters=sum(pair.length(True) for pair in pairs),
        normalize=normalize,
        unit="character" if by_character else "word",
        strict_rate=_rate(strict, by_character),
        interval=bootstrap_interval(samples),
    )
    return report, samples


def _rate(pairs: Sequence[Pair], by_character: bool) -> float:
    """With empty references it is the number of insertions, as in jiwer."""
    return sum(pair.errors(by_character) for pair in pairs) / max(sum(pair.length(by_character) for pair in pairs), 1)


def _join(words: list[str]) -> str:
    return spaced if (spaced := " ".join(words)).isascii() else join_words(words)


def _compare(
    report: ErrorReport, samples: list[tuple[int, int]], other: ErrorReport, other_samples: list[tuple[int, int]]
) -> Comparison:
    both = zip(samples, other_samples, strict=True)
    differences = [(other_errors - errors, length) for (errors, length), (other_errors, _) in both]
    p_value = paired_p_value([difference for difference, _ in differences])
    return Comparison(other, other.rate - report.rate, bootstrap_interval(differences), p_value, p_value < _SIGNIFICANT)
