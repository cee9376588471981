"""The decoder's default weights beside those that `tune` finds, on the scores that `bench decoding` reads."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tensorwrench.decoding import Vocabulary
from tensorwrench.speech import ErrorReport, tune_weights

from .decoding import generated_speech, read_speech
from .harness import Options, Table


def errors(report: ErrorReport) -> int:
    return report.substitutions + report.deletions + report.insertions


def run(options: Options) -> Iterator[Table]:
    without_lm = Table("Word errors with the default weights", "No language model", "")
    tuned = Table("The same, beside weights that were tuned on other utterances", "Tuned", "")
    with tempfile.TemporaryDirectory() as name:
        folders = [Path(data) for data in os.environ.get("DECODING_DATA", "").split(os.pathsep) if data]
        for data in folders if folders else (None,):
            speech = read_speech(data, Path(name)) if data else generated_speech(Path(name))
            for kind, rows in speech.scores.items():
                width = 2 if options.quick else 100
                report = tune_weights(rows, speech.texts, Vocabulary(speech.tokens), speech.arpa, beam_width=width)
                label = f"{data.name}, {kind}" if data else kind
                without_lm.add(label, errors(report.with_defaults), errors(report.without_lm))
                tuned.add(label, errors(report.with_defaults), errors(report.held_out))
    yield from (without_lm, tuned)
