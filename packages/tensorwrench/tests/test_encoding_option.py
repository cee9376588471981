import json

import pytest
import torch

from tensorwrench import speech
from tensorwrench._cli import main
from tensorwrench.data import HDFDataset
from tensorwrench.decoding import Vocabulary
from tensorwrench.serialization import dump_audio


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dump_audio(torch.zeros(1, 8000), "a.wav", 16000)
    (tmp_path / "a.csv").write_bytes("path,text\na.wav,привет мир\n".encode("cp1251"))
    (tmp_path / "a.txt").write_bytes("a привет мир\n".encode("cp1251"))
    (tmp_path / "a.arpa").write_bytes("\\data\\\nngram 1=1\n\\1-grams:\n-1 мир\n\\end\\\n".encode("cp1251"))


@pytest.mark.parametrize(
    "command",
    [
        "pack a.csv -o a.h5 --skip-bad",
        "demo --train a.csv --test a.csv",
        "score a.txt a.txt",
        "align a.wav a.txt --model missing -o a.srt",
        "transcribe a.wav --hotwords a.txt --model missing",
        "transcribe a.wav --lm a.arpa --model missing",
    ],
)
def test_every_command_asks_for_the_encoding(command, capsys):
    assert main(command.split()) == 1
    assert "--encoding" in capsys.readouterr().err
    with pytest.raises(SystemExit):
        main([*command.split(), "--encoding", "base64"])
    assert "needs the name of a text encoding" in capsys.readouterr().err


def test_pack_stores_the_decoded_text():
    assert main(["pack", "a.csv", "-o", "a.h5", "--workers", "0", "--encoding", "cp1251"]) == 0
    with HDFDataset("a.h5") as dataset:
        assert dataset[0]["text"] == "привет мир"


def test_score_and_hotwords_take_the_encoding(capsys):
    assert main(["score", "a.txt", "a.txt", "--json", "--encoding", "cp1251"]) == 0
    assert json.loads(capsys.readouterr().out)["words"] == 2
    assert list(speech.read_hotwords("a.txt", encoding="cp1251")) == ["a привет мир"]


def test_a_language_model_takes_the_encoding(capsys, monkeypatch):
    scores = 12 * torch.eye(6)[[2, 3, 4] + [0] * 22]
    scores[1, 5] = 12.2
    model = speech.AcousticModel(lambda samples: scores, Vocabulary(["", "|", *"мирэ"]), 16000, 320)
    monkeypatch.setattr(speech, "load_model", lambda *args, **options: model)
    assert main(["transcribe", "a.wav", "--model", "any", "--lm", "a.arpa", "--encoding", "cp1251"]) == 0
    assert capsys.readouterr().out.split()[-1] == "мир"
