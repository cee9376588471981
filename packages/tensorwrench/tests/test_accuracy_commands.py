import importlib
import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from tensorwrench import speech
from tensorwrench._cli import main
from tensorwrench.decoding import Vocabulary
from tensorwrench.serialization import dump_audio, dump_csv


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_without_torch(command):
    program = "import sys; from tensorwrench._cli import main; sys.exit(main() or 'torch' in sys.modules)"
    return subprocess.run([sys.executable, "-c", program, *command.split()], check=True, stdout=subprocess.PIPE).stdout


def test_score_compares_two_systems_without_torch():
    Path("corpus.jsonl").write_text('{"audio": "a.wav", "text": "MISTER LI CAME"}\n')
    Path("heard.tsv").write_text("a.wav\tMr. Li came.\n")
    Path("a.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nMr. Lee came.\n")
    report = json.loads(run_without_torch("score corpus.jsonl heard.tsv a.srt --normalize english --json"))
    assert (report["wer"], report["strict_rate"], report["comparison"]["other"]["wer"]) == (0, 1, 1 / 3)


def test_score_quotes_words_that_the_output_cannot_encode(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    Path("said.tsv").write_text("a\tcafé\n", "utf-8")
    Path("heard.tsv").write_text("a\tcave\n")
    assert rb"[-caf\xe9-]{+cave+}" in run_without_torch("score said.tsv heard.tsv")


def test_lm_runs_without_torch():
    Path("a.txt").write_text("a b\na b\nb c\n")
    printed = run_without_torch("lm a.txt a.txt -o lm.arpa.gz --order 2 --prune 0 2")
    assert printed.splitlines()[:2] == [b"words: 12, sentences: 6", b"wrote lm.arpa.gz: 6 1-grams, 3 2-grams"]


def test_four_commands_lower_the_errors(monkeypatch, capsys):
    """A frame's level is its label, in tenths. The model takes each A for a B, by more than the defaults overturn."""

    def hear(samples):
        logits = 30 * torch.eye(5)[(10 * samples.unfold(0, 160, 160).mean(1)).round().long()]
        logits[:, 3] = logits[:, 3].maximum(logits[:, 2] * 1.25)
        return logits

    def run(command):
        assert main(command.split()) == 0
        return capsys.readouterr().out

    def load_model(*_, **__):
        return speech.AcousticModel(hear, Vocabulary(["<blank>", "|", *"ABC"]), 8000, 160)

    for name in ("", "._models.load", "._language_model.tuning"):
        monkeypatch.setattr(importlib.import_module(f"tensorwrench.speech{name}"), "load_model", load_model)
    said = {"a": "CAC", "b": "CA", "c": "AC CA"}
    for name, text in said.items():
        levels = torch.tensor([["_ ABC".index(letter) / 10 for letter in f"_{text}_"]])
        dump_audio(levels.repeat_interleave(160, 1), f"{name}.wav", 8000)
    dump_csv([{"path": f"{name}.wav", "text": text} for name, text in said.items()], "corpus.csv")
    Path("prose.txt").write_text("Cac! Ac, ca. Ca? 12")
    assert "cannot spell them: 1" in run("lm prose.txt --model mine -o lm.ngrams")
    flags = run("tune corpus.csv --model mine --lm lm.ngrams").rpartition("use: ")[2]
    run("transcribe corpus.csv --model mine -o plain.tsv")
    run(f"transcribe corpus.csv --model mine --lm lm.ngrams {flags} -o tuned.tsv")
    report = json.loads(run("score corpus.csv plain.tsv tuned.tsv --json"))
    assert (report["wer"], report["comparison"]["other"]["wer"]) == (1, 0)
