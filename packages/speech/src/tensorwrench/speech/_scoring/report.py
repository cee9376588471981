"""Word and character error rates, and where the errors are."""

import collections
import unicodedata
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import PureWindowsPath
from typing import Any

from rapidfuzz.distance import Levenshtein

from ...core._checks import as_int
from ...core.paths import PathLike
from ...nn.functional import error_rate
from .files import read_texts

_IDS_SHOWN = 10


@dataclass(frozen=True)
class UtteranceErrors:
    """One pair's word errors. `differences` marks them as `[-missed-]`, `{+added+}` or both."""

    id: str
    errors: int
    words: int
    differences: str


@dataclass(frozen=True)
class ErrorReport:
    """The result of `score`. Rates are fractions, and the counts are of words. `str` gives it as text.

    `missing` lists the ids that only the references have, and `extra` those that only the hypotheses have.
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

    def as_dict(self) -> dict[str, Any]:
        return {"version": 1, **asdict(self)}

    def __str__(self) -> str:
        lines = [
            f"word error rate: {self.wer:.2%} of {self.words} words in {self.utterances} utterances",
            f"character error rate: {self.cer:.2%}",
            f"substitutions: {self.substitutions}, deletions: {self.deletions}, insertions: {self.insertions}",
        ]
        for side, ids in (("hypothesis", self.missing), ("reference", self.extra)):
            if ids:
                more = ", ..." * (len(ids) > _IDS_SHOWN)
                lines.append(
                    f"unmatched and not scored, {len(ids)} with no {side}: {', '.join(ids[:_IDS_SHOWN])}{more}"
                )
        lines += ["", "worst utterances, with [-missed-] and {+added+} words:"] if self.worst else []
        lines += [f"{each.id} ({each.errors} errors in {each.words} words): {each.differences}" for each in self.worst]
        return "\n".join(lines)


def score(
    references: Mapping[str, str] | PathLike,
    hypotheses: Mapping[str, str] | PathLike,
    *,
    worst: int = 10,
    encoding: str | None = None,
) -> ErrorReport:
    """Compare the texts that have the same id, and list the `worst` pairs by their number of word errors.

    Each side maps ids to texts, or is a file of `id<TAB>text` or `id text` lines. A hypothesis whose id is a path, as
    `tensorwrench transcribe` prints them, also matches its file's name without the extension. Letter case and
    punctuation count. The width of white space and the Unicode form of accents do not. `encoding` is that of
    both files, if they are not Unicode.

    >>> report = score({"a": "one two three"}, {"audio/a.wav": "one too three four"})
    >>> round(report.wer, 2), report.worst[0].differences
    (0.67, 'one [-two-]{+too+} three {+four+}')
    """
    worst = as_int("worst", worst, 0)
    wanted, given = _words_by_id("references", references, encoding), _words_by_id("hypotheses", hypotheses, encoding)
    given = _renamed(given, wanted)
    ids = [key for key in wanted if key in given]
    if not ids:
        raise ValueError(f"no id is on both sides: the references have {[*wanted][:3]}, the hypotheses {[*given][:3]}")
    cer = error_rate([" ".join(wanted[key]) for key in ids], [" ".join(given[key]) for key in ids])
    edits = {key: _edits(wanted[key], given[key]) for key in ids}
    counts = collections.Counter(edit.tag for key in ids for edit in edits[key])
    words = sum(len(wanted[key]) for key in ids)
    return ErrorReport(
        wer=counts.total() / words,
        cer=cer,
        substitutions=counts["replace"],
        deletions=counts["delete"],
        insertions=counts["insert"],
        words=words,
        utterances=len(ids),
        missing=[key for key in wanted if key not in given],
        extra=[key for key in given if key not in wanted],
        worst=[
            UtteranceErrors(key, len(edits[key]), len(wanted[key]), _marked(wanted[key], given[key], edits[key]))
            for key in sorted(ids, key=lambda key: -len(edits[key]))[:worst]
            if edits[key]
        ],
    )


def _words_by_id(name: str, source: Mapping[str, str] | PathLike, encoding: str | None) -> dict[str, list[str]]:
    words = {}
    for key, text in (source if isinstance(source, Mapping) else read_texts(source, encoding)).items():
        if not isinstance(text, str):
            raise TypeError(f"{name} must map ids to strings, but {key!r} has {text!r}")
        words[unicodedata.normalize("NFC", str(key))] = unicodedata.normalize("NFC", text).split()
    return words


def _renamed(given: dict[str, list[str]], wanted: dict[str, list[str]]) -> dict[str, list[str]]:
    """Name a path by its stem, if that is a reference's id and nothing else claims it."""
    stems = {key: key if key in wanted else PureWindowsPath(key).stem for key in given}  # It takes either slash.
    claims = collections.Counter(stems.values())
    return {stem if stem in wanted and claims[stem] == 1 else key: given[key] for key, stem in stems.items()}


def _edits(wanted: list[str], given: list[str]) -> Any:
    numbers = {word: number for number, word in enumerate(wanted + given)}  # rapidfuzz would compare hashes.
    return Levenshtein.editops([numbers[word] for word in wanted], [numbers[word] for word in given])


def _marked(wanted: list[str], given: list[str], edits: Any) -> str:
    parts = []
    for tag, start, end, given_start, given_end in edits.as_opcodes():
        old, new = " ".join(wanted[start:end]), " ".join(given[given_start:given_end])
        parts.append(old if tag == "equal" else f"[-{old}-]" * bool(old) + f"{{+{new}+}}" * bool(new))
    return " ".join(parts)
