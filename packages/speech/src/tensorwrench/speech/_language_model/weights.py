"""Search the decoder's weights on a model's scores, and judge the gain by cross-validation."""

import functools
import itertools
import os
from collections.abc import Hashable, Sequence
from typing import Any, get_args

import numpy as np
from tqdm import tqdm

from ...core._checks import check_choice
from ...decoding import BeamDecoder, NgramModel, Vocabulary
from ...decoding.scores import Scores
from ...decoding.words import join_words, uses_spaces
from .._scoring.counting import Pair, score
from .._scoring.normalizers import Normalization
from .._scoring.report import ErrorReport
from .tuning_report import TuningReport

ALPHAS = (0.05, 0.1, 0.2, 0.3, 0.45, 0.65, 0.9, 1.3, 2.0)
BETAS = (-3.0, -1.5, -0.5, 0.5, 1.5, 2.5, 4.0, 6.0)
DEFAULTS = (0.3, 1.5)  # `BeamDecoder`'s alpha and beta.
_MOST_FOLDS = 10


def tune_weights(
    scores: "Sequence[Scores | Sequence[Scores]]",
    references: Sequence[str],
    vocabulary: Vocabulary,
    lm: Any,
    *,
    speakers: Sequence[Hashable] | None = None,
    beam_width: int = 100,
    normalize: Normalization = "basic",
    verbose: bool = False,
) -> TuningReport:
    """Find the `alpha` and `beta` with which a `BeamDecoder` makes the fewest errors on these scores.

    Args:
        scores: each utterance's logits or log-probabilities, (T, C), or a list of those if it is decoded in pieces.
        references: what is said in each.
        vocabulary, lm, beam_width: as for `BeamDecoder`.
        speakers: of each utterance. With two or more, the gain is judged on speakers that were not tuned on.
        normalize: as for `score`.
        verbose: whether to show progress on standard error.
    """
    check_references(references, normalize)
    for name, values in ("scores", scores), ("speakers", references if speakers is None else speakers):
        if len(values) != len(references):
            raise ValueError(
                f"{name} must have an item for each of the {len(references)} references, got {len(values)}"
            )
    if lm is None:
        raise TypeError("lm must be a language model or its path, since the weights are its, but is None")
    lm = NgramModel.load(lm) if isinstance(lm, str | os.PathLike) else lm
    pieces: list[list[Any]] = [list(each) if isinstance(each, list | tuple) else [each] for each in scores]
    rows = list(itertools.chain.from_iterable(pieces))
    by_character = not uses_spaces(" ".join(references))
    texts_seen: dict[str, str] = {}  # Most settings give the same text, which is then kept once.

    def decode(model: Any, alpha: float, beta: float) -> list[str]:
        best = (row[0].text for row in BeamDecoder(vocabulary, model, alpha, beta, beam_width)(rows))
        texts = [join_words(filter(None, itertools.islice(best, len(each)))) for each in pieces]
        return [texts_seen.setdefault(text, text) for text in texts]

    @functools.cache
    def errors_of(reference: str, text: str) -> int:
        return Pair.of(reference, text, normalize, by_character).errors(by_character)

    def report_of(*systems: Sequence[str]) -> ErrorReport:
        sides: list[Any] = [{str(index): text for index, text in enumerate(side)} for side in (references, *systems)]
        return score(*sides, normalize=normalize, worst=0)

    grid = list(itertools.product(ALPHAS, BETAS))
    heard = {weights: decode(lm, *weights) for weights in tqdm(grid, "searching", unit="pair", disable=not verbose)}
    errors = np.array([list(map(errors_of, references, heard[weights])) for weights in grid])
    folds, by_speaker = _folds(len(references), speakers)
    chosen = [_best(errors[:, folds != fold].sum(1)) for fold in range(folds.max() + 1)]
    held_out = [heard[chosen[fold]][index] for index, fold in enumerate(folds)]

    defaults = report_of(heard[DEFAULTS], held_out)
    assert defaults.comparison is not None
    best = _best(errors.sum(1))
    alpha, beta = best if defaults.comparison.difference < 0 else DEFAULTS
    return TuningReport(
        alpha=alpha,
        beta=beta,
        beam_width=beam_width,
        without_lm=report_of(decode(None, 0, 0)),
        with_defaults=defaults,
        held_out=defaults.comparison.other,
        best=best,
        with_best=report_of(heard[best]),
        folds=len(chosen),
        by_speaker=by_speaker,
    )


def check_references(references: Sequence[str], normalize: Normalization) -> None:
    check_choice("normalize", normalize, get_args(Normalization))
    if isinstance(references, str) or not all(isinstance(text, str) for text in references):
        raise TypeError(f"references must be a list of strings, got {references!r:.80}")
    if (count := sum(bool(text.strip()) for text in references)) < 2:
        raise ValueError(f"tuning needs at least two utterances with words, to tune on and to judge on, got {count}")


def _folds(count: int, speakers: Sequence[Hashable] | None) -> tuple[np.ndarray, bool]:
    """Return each utterance's fold, and whether each speaker is in only one."""
    groups = speakers if speakers is not None and len(set(speakers)) > 1 else range(count)
    numbers = {group: number for number, group in enumerate(dict.fromkeys(groups))}
    return np.array([numbers[group] % _MOST_FOLDS for group in groups]), groups is speakers


def _best(errors: np.ndarray) -> tuple[float, float]:
    """Of the weights with the fewest errors, return those with the best neighbours, and then the most usual."""
    table = errors.reshape(len(ALPHAS), len(BETAS))
    around = np.lib.stride_tricks.sliding_window_view(np.pad(table, 1, "edge"), (3, 3)).sum((2, 3))

    def rank(cell: tuple[int, ...]) -> tuple[int, ...]:
        steps = abs(cell[0] - ALPHAS.index(DEFAULTS[0])) + abs(cell[1] - BETAS.index(DEFAULTS[1]))
        return table[cell], around[cell], steps

    row, column = min(np.ndindex(table.shape), key=rank)
    return ALPHAS[row], BETAS[column]
