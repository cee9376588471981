import json
import os
import re
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import torch

from tensorwrench._cli import main
from tensorwrench._demo.train import train
from tensorwrench.data import pack_to_hdf
from tensorwrench.serialization import dump_audio, dump_csv, load_csv, load_torch
from tensorwrench.speech.demo import load_recogniser

DEMO = ["-P", "-m", "tensorwrench", "demo"]
FIXTURES = Path(__file__).parent / "fixtures"


def demo(*args):
    return main(["demo", *map(str, args)])


def transcribe(out, *paths):
    return main(["transcribe", "--model", *map(str, (out, *paths))])


def weights(out):
    (path,) = out.glob("model-*.pt")
    return load_torch(path)["model"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    out = tmp_path_factory.mktemp("trained")
    done = subprocess.run([sys.executable, *DEMO, "--out", out, "--epochs", "8"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return out, done


@pytest.fixture
def small(trained, tmp_path):
    """A manifest of 40 recordings, and the arguments that train on it."""
    shutil.copytree(trained[0] / "synthetic/test", tmp_path / "test")
    dump_csv(load_csv(trained[0] / "synthetic/test.csv")[:40], tmp_path / "m.csv")
    return tmp_path / "m.csv", ["--train", tmp_path / "m.csv", "--test", tmp_path / "m.csv", "--device", "cpu"]


def test_it_learns_synthetic_audio_on_native_kernels(trained):
    report = trained[1].stdout
    assert "synthetic" in report and "epoch 1/8" in trained[1].stderr
    assert re.search(r"lightconv (avx512|avx2|neon|portable|cuda), ctc (avx512|avx2|neon|portable|cuda)", report)
    assert float(re.search(r"word accuracy: ([\d.]+)%", report)[1]) >= 95
    assert float(re.search(r"character error rate: ([\d.]+)%", report)[1]) <= 2


@pytest.mark.parametrize("name", ["loss.png", "alignment.png"])
def test_it_draws_pictures(trained, name):
    assert (trained[0] / name).read_bytes().startswith(b"\x89PNG")


def test_transcribe_prints_only_transcripts_also_from_a_moved_folder(trained, tmp_path, capsys):
    out = shutil.copytree(trained[0], tmp_path / "moved")
    rows = load_csv(out / "synthetic/train.csv")[:3]
    paths = [out / "synthetic" / row["path"] for row in rows]
    assert transcribe(out, *paths, tmp_path / "absent.wav") == 1
    printed = capsys.readouterr()
    assert printed.out.splitlines() == [f"{path}\t{row['text']}" for path, row in zip(paths, rows, strict=True)]
    assert "absent.wav" in printed.err


def test_a_damaged_model_is_refused(trained, tmp_path, capsys):
    out = shutil.copytree(trained[0], tmp_path / "copy")
    (model,) = out.glob("model-*.pt")
    model.write_bytes(model.read_bytes()[:-9] + bytes(9))
    assert transcribe(out, out / "synthetic/test/0.wav") == 1
    assert model.name in capsys.readouterr().err


def test_a_killed_run_resumes_to_the_same_weights(small, tmp_path):
    command = [sys.executable, *DEMO, *small[1], "--epochs", "30", "--out"]
    with subprocess.Popen([*command, tmp_path / "a"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        next(line for line in process.stdout if line.startswith(b"epoch 2/"))
        process.send_signal(signal.SIGKILL)
    resumed = subprocess.run([*command, tmp_path / "a"], capture_output=True, text=True, check=True)
    assert "resuming after epoch" in resumed.stdout and "epoch 1/30" not in resumed.stdout
    assert demo(*small[1], "--epochs", 30, "--out", tmp_path / "b") == 0
    torch.testing.assert_close(weights(tmp_path / "a"), weights(tmp_path / "b"), rtol=0, atol=0)


def test_other_data_starts_afresh_and_keeps_the_first_run(small, tmp_path, capsys):
    manifest, args = small
    assert demo(*args, "--epochs", 1, "--out", tmp_path / "out") == 0
    dump_csv(load_csv(manifest)[:20], manifest)
    assert demo(*args, "--epochs", 1, "--out", tmp_path / "out") == 0
    assert "resuming" not in capsys.readouterr().out
    assert len(list((tmp_path / "out").glob("checkpoint-*.pt"))) == 2


def test_any_corpus_will_do_and_the_same_data_resumes(small, tmp_path, capsys):
    manifest, args = small
    assert demo(*args, "--epochs", 1, "--out", tmp_path / "out") == 0
    for name, column in (("wav.scp", "path"), ("text", "text")):
        (tmp_path / name).write_text("".join(f"u{n} {row[column]}\n" for n, row in enumerate(load_csv(manifest))))
    assert demo("--train", tmp_path, "--test", tmp_path, "--epochs", 1, "--out", tmp_path / "out") == 0
    assert "resuming after epoch 1" in capsys.readouterr().out


def test_bad_rows_are_named_and_counted(small, tmp_path, capsys):
    manifest, args = small
    (tmp_path / "noise.wav").write_text("not audio")
    dump_audio(torch.zeros(1, 400), tmp_path / "short.wav", 8000)
    bad = {"absent.wav": "red", "noise.wav": "red", "short.wav": "green", "test/0.wav": " ", "test": "red"}
    dump_csv([*load_csv(manifest)[:4], *({"path": path, "text": text} for path, text in bad.items())], manifest)
    assert demo(*args, "--epochs", 1, "--out", tmp_path / "out") == 0
    printed = capsys.readouterr()
    assert "train: 4 recordings, 5 skipped" in printed.out
    assert all(f"row {row} ({path})" in printed.err for row, path in enumerate(bad, 5))
    assert "needs 6 frames, and the audio gives 3" in printed.err


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "m.csv"), ("", "m.csv"), ("path,words\na.wav,red\n", "no column 'text'"), ("path,text\n", "no rows")],
)
def test_a_bad_manifest_is_a_one_line_error(content, message, tmp_path, capsys):
    if content is not None:
        (tmp_path / "m.csv").write_text(content)
    assert demo("--train", tmp_path / "m.csv", "--test", tmp_path / "m.csv", "--out", tmp_path) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--train", "a.csv"], "--test"),
        (["--device", "abacus"], "abacus"),
    ],
)
def test_bad_arguments_are_a_one_line_error(args, message, tmp_path, capsys):
    assert demo(*args, "--out", tmp_path) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_two_gloo_processes_pack_a_shard_each_and_checkpoint_once(small, tmp_path):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    local = ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [*launch, *local, *DEMO[1:], *small[1], "--epochs", "2", "--out", tmp_path / "out"]
    done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "GLOO_SOCKET_IFNAME": "lo"})
    assert done.returncode == 0, done.stderr
    assert [done.stdout.count(text) for text in ("train: 40 recordings", "epoch 2/2", "word accuracy")] == [1, 1, 1]
    assert sorted(path.name for path in (tmp_path / "out").glob("train-*")) == ["train-0.h5", "train-1.h5"]
    (checkpoint,) = (tmp_path / "out").glob("checkpoint-*")
    assert len(load_torch(checkpoint)["losses"]) == 2


@pytest.fixture
def recordings(trained, monkeypatch, tmp_path):
    """Three recordings with their texts, in a new working folder that also has the model."""
    shutil.copytree(trained[0] / "synthetic/test", tmp_path / "test")
    (tmp_path / "model").symlink_to(trained[0])
    monkeypatch.chdir(tmp_path)
    return {row["path"]: row["text"] for row in load_csv(trained[0] / "synthetic/test.csv")[:3]}


def test_transcribe_goes_past_a_bad_file_and_score_reads_its_output(recordings, capsys):
    Path("bad.wav").write_text("no sound")
    Path("lm.arpa").write_text("\\data\\\nngram 1=3\n\n\\1-grams:\n-1 <s>\n-1 </s>\n-1 red\n\n\\end\\\n")
    Path("hot.txt").write_text("green\n")
    options = ["--model", "model", "--lm", "lm.arpa", "--alpha", "0.01", "--beta", "0", "--hotwords", "hot.txt"]
    assert main(["transcribe", "bad.wav", *recordings, *options]) == 1
    out, err = capsys.readouterr()
    assert out == "".join(f"{path}\t{text}\n" for path, text in recordings.items()) and "skipped bad.wav" in err
    Path("hyp").write_text(out)
    Path("ref").write_text("".join(f"{Path(path).stem} {text} more\n" for path, text in recordings.items()))
    assert main(["score", "ref", "hyp", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["wer"] == 3 / 7


def test_transcribe_writes_one_file_or_one_for_each(recordings):
    for output in ("all.json", "subtitles/{name}.srt"):
        assert main(["transcribe", *recordings, "--model", "model", "-o", output]) == 0
    assert {each["audio"]: each["text"] for each in json.loads(Path("all.json").read_text())} == recordings
    assert recordings["test/2.wav"] in Path("subtitles/2.srt").read_text()


def test_align_keeps_the_text_as_written(recordings):
    first, second = recordings["test/1.wav"].split()
    Path("text").write_text(f"“{second.title()}!”\r\n", "utf-16")
    assert main(["align", "test/1.wav", "text", "--model", "model", "--partial", "-o", "a.json"]) == 0
    (word,) = json.loads(Path("a.json").read_text("utf-8"))["words"]
    assert word["text"] == f"“{second.title()}!”" and word["score"] > 0.5 and word["start"] > 0.06 * len(first)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("transcribe a.wav -o a.doc", "must be .srt"),
        ("transcribe a.wav b.wav -o a.srt", "holds one recording"),
        ("transcribe 1/a.wav 2/a.wav -o {name}.srt", "would both be written"),
        ("align a.wav a.srt -o a.srt", "is an input"),
    ],
)
def test_a_mistake_shows_before_the_model_is_loaded(arguments, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.srt").touch()
    assert main([*arguments.split(), "--model", "./missing"]) == 1
    assert message in capsys.readouterr().err


def test_a_folder_of_format_1_loads_and_resumes(tmp_path):
    """The fixture's weights count from 0 to 6 in thousandths, so that it compresses."""
    zipfile.ZipFile(FIXTURES / "demo-1.zip").extractall(tmp_path)
    model = load_recogniser(tmp_path, torch.device("cpu"))
    assert model.alphabet == "ab"
    for weight in model.parameters():
        assert torch.equal(weight.flatten(), torch.arange(weight.numel()) % 7 / 1000)
    dataset = pack_to_hdf(
        [{"features": torch.ones(5, 80), "text": "ab"}], tmp_path / "a.h5", ds_kwds={"cast": "source"}
    )
    losses = train(model, dataset, 2, tmp_path / "checkpoint.pt", rank=0)
    assert losses[0] == 2.5 and 0 < losses[1] < 10
    assert load_torch(tmp_path / "checkpoint.pt")["optimizer"]["state"][0]["step"] == 2
