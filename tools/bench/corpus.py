"""From a manifest of recordings to stored log-mel features, beside lhotse. One process on each side."""

import os
import shutil
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import lhotse
import numpy as np

from tensorwrench.data import HDFDataset
from tensorwrench.serialization import dump_audio
from tensorwrench.speech import pack_corpus, read_corpus
from tools.bench.harness import Options, Table, race

RATE = 16000


def run(options: Options) -> Iterator[Table]:
    table = Table("Packing a corpus as 80 log-mel bands at 16 kHz (ours includes fsync)", "lhotse")
    scale = 0.02 if options.quick else 1
    workloads = {
        "FLAC, 2 to 20 s": ("flac", int(100 * scale), 2, 20, False),
        "WAV, 2 to 20 s": ("wav", int(100 * scale), 2, 20, False),
        "WAV, 0.3 to 1.5 s": ("wav", int(600 * scale), 0.3, 1.5, False),
        "Segments of 2 to 20 s in one FLAC file": ("flac", int(100 * scale), 2, 20, True),
    }
    for name, workload in workloads.items():
        with tempfile.TemporaryDirectory() as folder:
            table.add(name, *_race(_write_cuts(Path(folder), *workload), Path(folder), options), 2)
    if cuts := os.environ.get("BENCH_CUTS"):  # A file of lhotse's cuts, at 16 kHz.
        with tempfile.TemporaryDirectory() as folder:
            table.add(Path(cuts).name, *_race(Path(cuts), Path(folder), options), 2)
    yield table


def _write_cuts(folder: Path, format: str, count: int, low: float, high: float, joined: bool) -> Path:
    """Write coloured noise that swells and fades, and so compresses about as speech does."""
    random = np.random.default_rng(0)
    sizes = (random.uniform(low, high, count) * RATE).astype(int).tolist()
    cuts = []
    for number, parts in enumerate([sizes] if joined else [[size] for size in sizes]):
        noise = np.convolve(random.normal(0, 0.01, sum(parts)), np.hanning(9), "same")
        path = folder / f"{number}.{format}"
        dump_audio(noise * np.sin(np.arange(len(noise)) * 9 / RATE), path, RATE, bits_per_sample=16)
        recording = lhotse.Recording.from_file(path)
        for start, size in zip(np.cumsum([0, *parts]).tolist(), parts, strict=False):
            name, seconds = f"{number}-{start}", size / RATE
            said = lhotse.SupervisionSegment(name, recording.id, 0, seconds, text="some words")
            cuts.append(lhotse.MonoCut(name, start / RATE, seconds, 0, [said], recording=recording))
    lhotse.CutSet.from_cuts(cuts).to_file(folder / "cuts.jsonl")
    return folder / "cuts.jsonl"


def _race(manifest: Path, folder: Path, options: Options) -> tuple[float, float]:
    def ours() -> None:
        pack_corpus(manifest, folder / "ours.h5", overwrite=True)

    def peer() -> None:
        shutil.rmtree(folder / "features", ignore_errors=True)
        with warnings.catch_warnings(action="ignore"):
            cuts = lhotse.CutSet.from_file(manifest).compute_and_store_features(
                lhotse.Fbank(), folder / "features", storage_type=lhotse.NumpyFilesWriter, progress_bar=False
            )
        cuts.to_file(folder / "peer.jsonl")

    times = race({"ours": ours, "peer": peer}, options, rounds=5, warm_up=False)
    frames = [cut.num_frames for cut in lhotse.CutSet.from_file(folder / "peer.jsonl")]
    assert len(frames) == len(read_corpus(manifest))
    assert abs(HDFDataset(folder / "ours.h5").lengths("features", 0) - frames).max() <= 1
    return times["ours"], times["peer"]
