import os
import random
import signal

import av
import numpy as np
import pytest
import soxr
import torch

from tensorwrench.data import HDFDataset
from tensorwrench.nn.functional import log_mel
from tensorwrench.serialization import dump_audio, dump_csv, load_audio
from tensorwrench.speech import Utterance, load_utterance, pack_corpus


def noise(path, seconds, rate=16000, channels=1):
    dump_audio(torch.rand(channels, round(seconds * rate)) - 0.5, path, rate)
    return path


def items(summary):
    return list(HDFDataset(summary.shards, cast="source"))


@pytest.fixture
def manifest(tmp_path):
    rows = [{"path": f"{n}.flac", "text": "la " * n + "."} for n in range(20)]
    for n, row in enumerate(rows):
        noise(tmp_path / row["path"], 0.1 + n / 100, [16000, 44100][n % 2], 1 + n % 3 // 2)
    dump_csv(rows, tmp_path / "a.csv")
    return tmp_path / "a.csv"


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("features", ["log-mel", "waveform"])
def test_items_equal_a_plain_loop(manifest, tmp_path, features, workers):
    summary = pack_corpus(manifest, tmp_path / "a.h5", features=features, sample_rate=8000, workers=workers)
    key = {"log-mel": "features", "waveform": "waveform"}[features]
    for n, item in enumerate(items(summary)):
        samples, rate = load_audio(tmp_path / f"{n}.flac")
        expected = torch.from_numpy(soxr.resample(samples.mean(0).numpy(), rate, 8000))
        assert torch.equal(item.pop(key), log_mel(expected, 8000) if key == "features" else expected)
        assert item == {"id": str(n), "text": "la " * n + "."}
    assert summary.seconds == pytest.approx([0.1 + n / 100 for n in range(20)])
    assert HDFDataset(summary.path).user_attrs == {"features": features, "sample_rate": 8000}
    assert str(summary).endswith("20 utterances, 0.00 hours (3.9 s)\n" + LENGTHS + "\n0 skipped")


LENGTHS = "lengths: shortest 0.10 s, median 0.20 s, longest 0.29 s"


@pytest.mark.parametrize("name", ["a.wav", "a.mp3", "a.opus"])
@pytest.mark.parametrize("rate", [None, 8000])
def test_segments_are_slices_of_the_recording(tmp_path, name, rate):
    whole, own_rate = load_audio(noise(tmp_path / name, 3, channels=2), sample_rate=rate)
    spans = [(2.0, 0.5, None), (0.0, 1.0, 1), (0.75, 1.25, 0), (2.5, None, None), (2.75, 0.3, None)]
    corpus = [Utterance(str(span), tmp_path / name, "", None, *span[:2], channel=span[2]) for span in spans]
    summary = pack_corpus(corpus, tmp_path / "a.h5", features="waveform", sample_rate=rate)
    for utterance, item in zip(corpus, items(summary), strict=True):
        mono = whole.mean(0) if utterance.channel is None else whole[utterance.channel]
        expected = mono[round(utterance.start * own_rate) :][: round((utterance.duration or 9) * own_rate)]
        for got in (item["waveform"], load_utterance(utterance, sample_rate=rate)[0][0]):
            np.testing.assert_allclose(got, expected, atol=1e-6, rtol=0)
    assert summary.without_text == 5


@pytest.mark.parametrize(("duration", "frames"), [(1.23, 19750), (1.24, 19750), (1.2, 19200)])
def test_a_rounded_duration_cuts_nothing_off(tmp_path, duration, frames):
    utterance = Utterance("a", noise(tmp_path / "a.wav", 19750 / 16000), duration=duration)
    assert load_utterance(utterance)[0].shape == (1, frames)


@pytest.mark.parametrize("workers", [0, 1])
def test_bad_rows_stop_the_packing_or_are_named(tmp_path, workers):
    noise(tmp_path / "good.wav", 1)
    noise(tmp_path / "empty.wav", 0)
    dump_audio(torch.full((9,), torch.nan), tmp_path / "nan.wav", 16000)
    (tmp_path / "text.wav").write_text("not audio")
    rows = ["good.wav,0,0.5", "good.wav,0.5,2", "good.wav,0.5,0.5", "good.wav,7,", "good.wav,x,"]
    rows += [f"{name}.wav,," for name in ("empty", "nan", "text", "absent")]
    (tmp_path / "a.csv").write_text("\n".join(["path,start,duration", *rows]))
    with pytest.raises(ValueError, match=r"row 5 .*--skip-bad"):
        pack_corpus(tmp_path / "a.csv", tmp_path / "out/a.h5", workers=workers)
    with pytest.raises(ValueError, match=r"lost: .*absent\.wav.*--skip-bad"):
        pack_corpus([Utterance("lost", tmp_path / "absent.wav")], tmp_path / "out/a.h5", workers=workers)
    assert os.listdir(tmp_path / "out") == []
    summary = pack_corpus(tmp_path / "a.csv", tmp_path / "a.h5", workers=workers, skip_bad=True)
    assert [item["id"] for item in items(summary)] == ["good#1", "good#3"]
    assert sorted(int(problem.split(" row ")[1][0]) for problem in summary.skipped) == [2, 4, 5, 6, 7, 8, 9]


def test_nothing_usable_is_an_error(tmp_path):
    with pytest.raises(ValueError, match="none of the 1 rows"):
        pack_corpus([Utterance("a", tmp_path / "absent.wav")], tmp_path / "a.h5", skip_bad=True)
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("world_size", [3, 21])
def test_shards_in_order_are_the_corpus(manifest, tmp_path, world_size):
    for rank in range(world_size):
        summary = pack_corpus(manifest, tmp_path / "a.h5", shard=(rank, world_size))
        assert summary.path == tmp_path / f"a-{rank}.h5"
    assert [item["id"] for item in items(summary)] == list(map(str, range(20)))


def test_an_existing_file_is_kept_unless_overwritten(manifest, tmp_path):
    (tmp_path / "a.h5").write_text("mine")
    with pytest.raises(FileExistsError, match="--overwrite"):
        pack_corpus(manifest, tmp_path / "a.h5")
    assert len(items(pack_corpus(manifest, tmp_path / "a.h5", overwrite=True))) == 20


CORPORA = {
    "a.csv": {"a.csv": "path,text,duration\n1-2-0.wav,so,1\nof-a-bad-row.wav,no,x\n", "of-a-bad-row.wav": "RIFF"},
    "a.json": {"a.json": '{"audio_filepath": "1-2-0.wav", "text_filepath": "a.txt"}', "a.txt": "so"},
    "data": {"data/wav.scp": "r 1-2-0.wav", "data/segments": "u r 0 1", "data/text": "u so", "data/utt2spk": "u ann"},
    ".": {"1-2.trans.txt": "1-2-0 SO"},
}


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
@pytest.mark.parametrize("corpus", CORPORA)
def test_an_input_is_never_replaced(tmp_path, monkeypatch, corpus, link):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    noise(tmp_path / "1-2-0.wav", 1)
    for name, text in CORPORA[corpus].items():
        (tmp_path / name).write_text(text)
    for number, name in enumerate([*CORPORA[corpus], "1-2-0.wav"]):
        before, output = (tmp_path / name).read_bytes(), f"{number}.h5" if link else name
        if link:
            link(tmp_path / name, output)
        with pytest.raises(ValueError, match="would replace the input"):
            pack_corpus(corpus, output, overwrite=True, skip_bad=True)
        assert (tmp_path / name).read_bytes() == before
    for _ in range(2):
        assert pack_corpus(corpus, "data/a.h5", overwrite=True, skip_bad=True).seconds == [1.0]


@pytest.mark.parametrize("workers", [0, 2])
def test_shuffled_segments_keep_their_order_and_each_recording_is_decoded_once(tmp_path, monkeypatch, workers):
    paths = [noise(tmp_path / f"{n}.mp3", 4, channels=2) for n in range(3)]
    corpus = [Utterance(f"{p.stem}-{n}", p, "", None, n / 8, 0.5, channel=n % 2) for p in paths for n in range(1, 25)]
    random.Random(0).shuffle(corpus)
    expected = [load_utterance(utterance)[0][0] for utterance in corpus]
    opened, open_container = [], av.open
    monkeypatch.setattr(av, "open", lambda *given, **options: opened.append(1) or open_container(*given, **options))
    packed = items(pack_corpus(corpus, tmp_path / "a.h5", features="waveform", workers=workers))
    assert [item["id"] for item in packed] == [utterance.id for utterance in corpus]
    assert all(torch.equal(item["waveform"], wanted) for item, wanted in zip(packed, expected, strict=True))
    assert len(opened) == (0 if workers else 3)


def test_an_utterance_may_overshoot_by_a_tenth_of_a_second(tmp_path):
    path = noise(tmp_path / "a.wav", 3)
    assert load_utterance(Utterance("a", path, start=1, duration=2.09))[0].shape == (1, 32000)
    with pytest.raises(ValueError, match="too short"):
        load_utterance(Utterance("a", path, start=1, duration=2.11))


def killed_at_the_last(utterance, waveform, rate):
    if utterance.id == "19":
        os.kill(os.getpid(), signal.SIGKILL)
    return {}


@pytest.mark.parametrize("workers", [1, 2])
def test_a_worker_that_dies_is_a_plain_error(manifest, tmp_path, workers):
    with pytest.raises(ChildProcessError, match=r"\Aa worker [^\n]* --workers[^\n]*\Z"):
        pack_corpus(manifest, tmp_path / "a.h5", features=killed_at_the_last, workers=workers)
    assert not (tmp_path / "a.h5").exists()
