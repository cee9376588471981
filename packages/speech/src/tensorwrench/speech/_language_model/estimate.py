"""Estimate a language model from files."""

import dataclasses
import functools
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import TYPE_CHECKING

from ...core.paths import PathLike, as_path
from ...decoding import NgramSummary, Vocabulary, estimate_ngrams
from .progress import Progress
from .texts import read_lines, size_of

if TYPE_CHECKING:
    from .._models.acoustic import AcousticModel
    from .prose import ProseSpeller


@dataclasses.dataclass(frozen=True)
class LmSummary(NgramSummary):
    """What `estimate_lm` wrote. `str` gives it as text.

    Attributes:
        unspelt: how many words the model cannot spell. No n-gram has one or spans one, and `words` leaves them out.
        unspelt_examples: the commonest of those.
    """

    unspelt: int = 0
    unspelt_examples: tuple[str, ...] = ()

    def __str__(self) -> str:
        share = self.unspelt / (self.unspelt + self.words)
        note = f"words left out, since the model cannot spell them: {self.unspelt:,} ({share:.2%}), such as "
        return super().__str__() + (f"\n{note}{' '.join(self.unspelt_examples)}" if self.unspelt else "")


def estimate_lm(
    texts: PathLike | Iterable[PathLike],
    path: PathLike,
    order: int = 4,
    prune: Sequence[int] = (),
    *,
    model: "AcousticModel | Vocabulary | PathLike | None" = None,
    language: str | None = None,
    encoding: str | None = None,
    verbose: bool = False,
) -> LmSummary:
    """Write an n-gram language model of some text. `path`, `order` and `prune` are as for `decoding.estimate_ngrams`.

    Args:
        texts: text files, plain or compressed, or corpora or transcripts that `score` reads.
        model: a CTC model, its name or its vocabulary. With it the text is prose, which is split into sentences and
            spelt as the model spells. Without it each line is a sentence, and its words are taken as they are.
        language: as for `load_model`, if `model` is a name.
        encoding: of the texts, if they are not Unicode.
        verbose: whether long work shows progress on standard error.

    >>> from pathlib import Path
    >>> _ = Path("notes.txt").write_text("A cab! A bad cab, 2 cabs.")
    >>> summary = estimate_lm("notes.txt", "lm.arpa", model=Vocabulary(["<blank>", "|", *"ABCDS"]))
    >>> summary.sentences, summary.words, summary.unspelt
    (2, 6, 1)
    """
    paths = [as_path(text) for text in ([texts] if isinstance(texts, str | os.PathLike) else texts)]
    size, path = sum(map(size_of, paths)), as_path(path)
    if path.exists() and any(map(path.samefile, paths)):
        raise ValueError(f"{path} is one of the texts, and would be overwritten: choose another name for the model")
    if language is not None and not isinstance(model, str | os.PathLike):
        raise ValueError(f"language (--language) is for a model that is given by name, but is {language!r} without one")
    spelling = None if model is None else _Spelling(model, language)
    with closing(Progress(size, verbose)) as progress:
        files = (read_lines(each, encoding, progress.read) for each in paths)
        sentences = spelling.sentences(files) if spelling else itertools.chain.from_iterable(files)
        summary = LmSummary(**vars(estimate_ngrams(sentences, path, order, prune, progress=progress.estimate)))
    if spelling is None:
        return summary
    return dataclasses.replace(summary, unspelt=spelling.speller.unspelt, unspelt_examples=spelling.speller.examples)


class _Spelling:
    """The model loads with the first sentence, so that a mistake in another argument shows before that wait."""

    def __init__(self, model: "AcousticModel | Vocabulary | PathLike", language: str | None) -> None:
        self._model, self._language = model, language

    @functools.cached_property
    def speller(self) -> "ProseSpeller":
        from .prose import ProseSpeller

        model = self._model
        if isinstance(model, str | os.PathLike):
            from .._models.load import load_model  # It imports torch.

            return ProseSpeller(load_model(model, "cpu", language=self._language, ctc_for="lm").vocabulary)
        return ProseSpeller(model if isinstance(model, Vocabulary) else model.vocabulary)

    def sentences(self, files: Iterable[Iterable[str]]) -> Iterator[str]:
        for lines in files:
            yield from self.speller.sentences(lines)
        if self.speller.unspelt > self.speller.spelt:
            raise ValueError(
                f"the text must be in the model's script, but it cannot spell {self.speller.unspelt:,} words, such as "
                f"{' '.join(self.speller.examples)}, and can spell only {self.speller.spelt:,}"
            )
