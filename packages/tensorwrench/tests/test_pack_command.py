import pytest
import torch

from tensorwrench._cli import main
from tensorwrench.data import HDFDataset
from tensorwrench.serialization import dump_audio, load_audio


@pytest.fixture(autouse=True)
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dump_audio(torch.rand(2, 44100) - 0.5, "a.flac", 44100)
    (tmp_path / "a.csv").write_text("path,text\na.flac,one\nabsent.wav,two\na.flac,three\n")


def test_a_bad_row_is_an_error_unless_skipped(tmp_path, capsys):
    assert main(["pack", "a.csv", "-o", "a.h5"]) == 1
    assert "row 2 (absent.wav)" in capsys.readouterr().err.splitlines()[-1] and not (tmp_path / "a.h5").exists()
    assert main(["pack", "a.csv", "-o", "a.h5", "--skip-bad"]) == 0
    printed = capsys.readouterr()
    assert "2 utterances, 0.00 hours" in printed.out and "1 skipped" in printed.out
    assert "3/3" in printed.err and "row 2 (absent.wav)" in printed.err
    assert HDFDataset("a.h5").describe()["features"] == ((2, 101, 80), "float32")


def test_under_torchrun_each_rank_packs_a_shard(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    options = ["--features", "waveform", "--sample-rate", "8000", "--workers", "0", "--skip-bad"]
    for rank in "01":
        monkeypatch.setenv("RANK", rank)
        assert main(["pack", "a.csv", "-o", "a.h5", *options]) == 0
    dataset = HDFDataset(["a-0.h5", "a-1.h5"])
    assert dataset["text"].tolist() == ["one", "three"] and dataset["waveform"].shape == (2, 8000)


def test_a_track_and_a_channel_can_be_chosen(capsys):
    options = ["--features", "waveform", "--sample-rate", "44100", "--workers", "0", "--skip-bad"]
    assert main(["pack", "a.csv", "-o", "a.h5", "--track", "0", "--channel", "1", *options]) == 0
    assert HDFDataset("a.h5")[0, "waveform"].tolist() == load_audio("a.flac")[0][1].tolist()
    assert main(["pack", "a.csv", "-o", "b.h5", "--track", "1", *options]) == 1
    assert "has no track 1" in capsys.readouterr().err
