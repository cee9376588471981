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
