import dataclasses
from pathlib import Path

import numpy as np
import pytest

from tensorwrench.decoding import BeamDecoder, NgramModel, Vocabulary, estimate_ngrams
from tensorwrench.serialization import dump_audio, dump_csv
from tensorwrench.speech import Utterance, read_corpus, score, transcribe, tune, tune_weights
from tensorwrench.speech._language_model.weights import DEFAULTS

from .tones import MODEL, VOCABULARY, speak


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_model(tmp_path, monkeypatch):
    """The language model knows BAD and BED, and takes BAD to be far likelier."""
    monkeypatch.chdir(tmp_path)
    Path("lm.arpa").write_text("\\data\\\nngram 1=4\n\\1-grams:\n-99 <s>\n-1 </s>\n-1 BAD\n-3 BED\n\\end\\\n")


def heard(lead):
    """Scores in which BED leads BAD by `lead` nats. The language model overturns that if 4.6 alpha is more."""
    logits = 30.0 * np.eye(len(VOCABULARY))[VOCABULARY.encode("BED")]
    logits[1, VOCABULARY.encode("A")] = 30 - lead
    return logits


def test_the_defaults_are_the_decoders():
    assert "alpha={}, beta={}, beam_width=100,".format(*DEFAULTS) in repr(BeamDecoder(VOCABULARY, "lm.arpa"))


def test_the_weights_that_are_needed_are_found():
    scores = [heard(1)] * 2 + [heard(2.5)] * 8 + [heard(3.5)] * 2
    report = tune_weights(scores, ["bad"] * 10 + ["Bed."] * 2, VOCABULARY, "lm.arpa", beam_width=20)
    assert str(report).splitlines() == [
        "word errors in 12 words of 12 utterances:",
        "  no language model                           10  83.33%",
        "  the default weights                          8  66.67%",
        "  the best weights (alpha 0.65, beta 1.5)      0   0.00%",
        "  the best on other utterances (10 folds)      0   0.00%",
        "on speech that it did not see, tuning beats the defaults by 66.67 points, which is more than chance",
        "use: --alpha 0.65 --beta 1.5 --beam 20",
    ]


def test_a_gain_on_one_speaker_alone_does_not_count():
    scores, references = [heard(2.5)] * 5, ["BAD"] * 3 + ["BED"] * 2
    report = tune_weights(scores, references, VOCABULARY, "lm.arpa", speakers="aaabb")
    assert (report.with_defaults.wer, report.with_best.wer, report.held_out.wer) == (0.6, 0.4, 1)
    assert (report.by_speaker, report.folds, (report.alpha, report.beta)) == (True, 2, DEFAULTS)
    assert "does not beat the defaults" in str(report) and "does not lower the errors" in str(report)


def test_characters_count_in_a_script_without_spaces():
    estimate_ngrams(["今 天 好"], "lm.arpa")
    pieces = [30 * np.eye(4)[[1, 2]], 30 * np.eye(4)[[3]]]
    report = tune_weights([pieces, []], ["今天好。", "好"], Vocabulary(["<blank>", *"今天好"]), "lm.arpa")
    assert str(report).startswith("character errors in 4 characters") and report.held_out.rate == 0.25


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"references": ["BAD", " "]}, ValueError, "two utterances with words.*got 1"),
        ({"references": "BAD"}, TypeError, "list of strings"),
        ({"scores": [heard(1)]}, ValueError, "scores must have an item for each of the 2 references, got 1"),
        ({"speakers": ["a"]}, ValueError, "speakers must have"),
        ({"lm": None}, TypeError, "lm must be"),
        ({"normalize": "all"}, ValueError, "normalize must be"),
    ],
)
def test_bad_arguments(changes, error, message):
    arguments = {"scores": [heard(1)] * 2, "references": ["BAD"] * 2, "vocabulary": VOCABULARY, "lm": "lm.arpa"}
    with pytest.raises(error, match=message):
        tune_weights(**arguments | changes)


def write_corpus(said, written):
    rows = [{"path": f"{number}.wav", "text": text} for number, text in enumerate(written)]
    for row, text in zip(rows, said, strict=True):
        dump_audio(speak(text, 8000)[0][None], row["path"], 8000)
    dump_csv(rows, "corpus.csv")


def test_the_model_runs_once_and_the_errors_are_those_of_transcribe():
    write_corpus(["BAD BED", "BED CAB", "BAD", "FADE"], ["bad bad", "bed cab", "", "fade"])
    calls = []
    model = dataclasses.replace(MODEL, forward=lambda waveform: calls.append(0) or MODEL.forward(waveform))
    report = tune("corpus.csv", model, "lm.arpa")
    assert len(calls) == report.without_lm.utterances == 4
    lm = NgramModel.load("lm.arpa")
    for errors, options in (report.without_lm, ()), (report.with_best, (lm, *report.best)):
        texts = {name: transcribe(f"{name}.wav", MODEL, BeamDecoder(VOCABULARY, *options)).text for name in "0123"}
        assert errors.wer == score("corpus.csv", texts).wer
    assert report.without_lm.wer == 0.4
    untranscribed = Utterance("x", Path("absent.wav"))
    assert tune([*read_corpus("corpus.csv"), untranscribed], MODEL, lm) == report


def test_a_bad_recording_is_named():
    write_corpus(["BAD", "BED"], ["bad", "bed"])
    Path("1.wav").write_text("no sound")
    with pytest.raises(ValueError, match=r"corpus.csv row 2.*1.wav: cannot be read"):
        tune("corpus.csv", MODEL, "lm.arpa")
    Path("1.wav").unlink()
    with pytest.raises(FileNotFoundError, match=r"1.wav"):
        tune("corpus.csv", "./a model that is not loaded", "lm.arpa")
