import json
import subprocess
import sys
from pathlib import Path

import pytest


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
