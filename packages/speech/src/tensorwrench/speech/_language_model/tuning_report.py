"""What `tune` returns, and its text."""

from dataclasses import dataclass

from .._scoring.report import ErrorReport

_USUAL_BEAM = 100


@dataclass(frozen=True)
class TuningReport:
    """The result of `tune` or `tune_weights`. `str` gives it as text.

    Attributes:
        alpha, beta, beam_width: the arguments to use for `BeamDecoder`. The weights are `best` if `held_out` has fewer
            errors than `with_defaults`, and otherwise the defaults.
        without_lm: the errors with no language model.
        with_defaults: those with the default weights. Its `comparison` is with `held_out`.
        best, with_best: the `alpha` and `beta` with the fewest errors on all utterances, and those errors. They are
            fewer than other speech will have, since the weights were chosen on them.
        held_out: the errors if each fold of the utterances has the weights that are best on the other folds.
        folds: how many there are.
        by_speaker: whether each speaker is in only one.
    """

    alpha: float
    beta: float
    beam_width: int
    without_lm: ErrorReport
    with_defaults: ErrorReport
    best: tuple[float, float]
    with_best: ErrorReport
    held_out: ErrorReport
    folds: int
    by_speaker: bool

    @property
    def flags(self) -> str:
        """The options of `tensorwrench transcribe` for these weights."""
        beam = f" --beam {self.beam_width}" if self.beam_width != _USUAL_BEAM else ""
        return f"--alpha {self.alpha:g} --beta {self.beta:g}{beam}"

    def __str__(self) -> str:
        first = self.without_lm
        length = first.words if first.unit == "word" else first.characters
        rows = {
            "no language model": first,
            "the default weights": self.with_defaults,
            "the best weights (alpha {:g}, beta {:g})".format(*self.best): self.with_best,
            f"the best on other {'speakers' if self.by_speaker else 'utterances'} ({self.folds} folds)": self.held_out,
        }
        width = max(map(len, rows))
        lines = [f"{first.unit} errors in {length} {first.unit}s of {first.utterances} utterances:"]
        lines += [f"  {name:{width}} {round(each.rate * length):6} {each.rate:7.2%}" for name, each in rows.items()]
        return "\n".join([*lines, *self._verdicts(), f"use: {self.flags}"])

    def _verdicts(self) -> list[str]:
        comparison = self.with_defaults.comparison
        if comparison is None or comparison.difference >= 0:
            verdicts = ["on speech that it did not see, tuning does not beat the defaults"]
        else:
            chance = "is more than chance" if comparison.is_significant else "could be chance"
            gain = f"{-100 * comparison.difference:.2f} points"
            verdicts = [f"on speech that it did not see, tuning beats the defaults by {gain}, which {chance}"]
        if self.without_lm.rate <= min(self.with_defaults.rate, self.held_out.rate):
            verdicts.append("this language model does not lower the errors: leave it out, or make one of closer text")
        return verdicts
