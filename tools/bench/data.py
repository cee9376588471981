"""Packing, reading and batching, beside torchwrench and beside one .npy file per item."""

import os
import shutil
import statistics
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader
from torchwrench.extras import hdf as peer_hdf
from torchwrench.utils.data.collate import AdvancedCollateDict as PeerCollate

from tensorwrench.data import AdvancedCollateDict, HDFDataset, LengthBucketSampler, pack_to_hdf
from tools.bench.harness import Options, Table, race

Item = dict[str, Any]


def run(options: Options) -> Iterator[Table]:
    with tempfile.TemporaryDirectory() as folder:
        yield from _features(Path(folder), options)
    with tempfile.TemporaryDirectory() as folder:
        yield from _limits(Path(folder), options)


def _make_items(count: int) -> list[Item]:
    random = np.random.default_rng(0)
    return [
        {
            "audio": torch.from_numpy(random.random((80, frames), np.float32)),
            "label": index % 10,
            "text": f"utterance {index} " + "la " * (frames // 30),
        }
        for index, frames in enumerate(random.integers(100, 1001, count).tolist())
    ]


def _features(folder: Path, options: Options) -> Iterator[Table]:
    items = _make_items(20 if options.quick else 5000)
    raw = sum(item["audio"].nbytes + len(item["text"]) + 8 for item in items)
    ours_path, peer_path = folder / "ours.h5", folder / "peer.h5"
    title = f"{len(items):,} items of 80 x 100..1000 float32, with text and labels ({raw / 1e6:.0f} MB)"
    table = Table(title, "torchwrench")

    def pack() -> float:
        ours_path.unlink(missing_ok=True)
        return _clock(lambda: pack_to_hdf(items, ours_path, num_workers=0).close())

    pack_ours = statistics.median(pack() for _ in range(3))
    pack_peer = _clock(lambda: peer_hdf.pack_to_hdf(items, peer_path, num_workers=0).close())
    table.add("Pack (ours includes fsync)", pack_ours, pack_peer, 4)

    ours, peer = HDFDataset(ours_path), peer_hdf.HDFDataset(peer_path)
    order = np.random.default_rng(1).permutation(len(items)).tolist()
    sample = order[:300]
    for index in sample[:20]:
        for key, value in items[index].items():
            assert np.array_equal(ours[index][key], value) and np.array_equal(peer[index][key], value)
    _sync(peer_path)

    # Ours reads every item, so that it cannot live in the processor's cache; torchwrench is slow enough to sample.
    warm = race({"ours": lambda: _read(ours, order), "peer": lambda: _read(peer, sample)}, options, rounds=3)
    table.add("Random read", warm["ours"] / len(order), warm["peer"] / len(sample), 50)
    table.add("Epoch with collate (torchwrench's scaled from a fifth)", *_epochs(ours, peer_path, order), 8)
    cold = _cold(lambda: _read(ours, sample), [ours_path]) / len(sample)
    table.add("Random read, cold page cache", cold, _cold(lambda: _read(peer, sample), [peer_path]) / len(sample))
    peer.close()
    yield table

    sizes = Table("File size beyond the raw bytes", "torchwrench", "%")
    sizes.add("The same items", *(100 * (path.stat().st_size / raw - 1) for path in (ours_path, peer_path)))
    yield sizes

    peer_path.unlink()
    files = [folder / f"{index}.npy" for index in range(len(items))]

    def read_files(indices: list[int]) -> None:
        for index in indices:
            np.load(files[index])

    # The cold reads come before most files exist, since writing those back would keep the disk busy.
    for index in sample:
        np.save(files[index], items[index]["audio"].numpy())
    cold_files = _cold(lambda: read_files(sample), [files[index] for index in sample]) / len(sample)
    for index in order[len(sample) :]:
        np.save(files[index], items[index]["audio"].numpy())
    assert np.array_equal(np.load(files[0]), ours[0, "audio"])

    table = Table("The same items, beside one .npy file each (without text, labels or checksums)", "np.load")
    warm = race({"ours": lambda: _read(ours, order), "npy": lambda: read_files(order)}, options, rounds=3)
    table.add("Random read", warm["ours"] / len(order), warm["npy"] / len(order))
    table.add("Random read, cold page cache", cold, cold_files)
    ours.close()
    yield table


def _epochs(ours: HDFDataset, peer_path: Path, order: list[int]) -> tuple[float, float]:
    peer = peer_hdf.HDFDataset(peer_path, cast="to_torch_or_builtin")
    sample = order[:992]  # torchwrench's time is scaled up from these whole batches.
    loaders = [
        DataLoader(dataset, 32, sampler=indices, collate_fn=collate({"audio": 0.0}))
        for dataset, collate, indices in ((ours, AdvancedCollateDict, order), (peer, PeerCollate, sample))
    ]
    first, second = (next(iter(loader)) for loader in loaders)
    assert first["text"] == second["text"] and all(torch.equal(first[key], second[key]) for key in ("audio", "label"))
    whole, part = _clock(lambda: sum(1 for _ in loaders[0])), _clock(lambda: sum(1 for _ in loaders[1]))
    peer.close()
    return whole, part * len(order) / len(sample)


def _limits(folder: Path, options: Options) -> Iterator[Table]:
    count = 1000 if options.quick else 1_000_000
    lengths = np.random.default_rng(0).integers(1, 50, count)
    tokens, path = np.arange(50, dtype=np.int16), folder / "small.h5"
    pack_to_hdf(({"tokens": tokens[:n], "text": f"item {n}", "label": n} for n in lengths.tolist()), path).close()

    def plan() -> None:
        assert sum(map(len, LengthBucketSampler(lengths, max_frames=1000))) == count

    def open_file() -> None:
        with HDFDataset(path) as dataset:
            assert np.array_equal(dataset.lengths("tokens"), lengths)

    times = race({"open": open_file, "plan": plan}, options, rounds=3, warm_up=False)
    table = Table(f"{count:,} small items", "Limit")
    table.add("Open, and get the lengths", times["open"], 1.0, 1)
    table.add("Build the sampler, and list an epoch", times["plan"], 2.0, 1)
    yield table

    item = {"audio": np.ones((80, 10), np.float32), "label": 1, "text": "a"}
    shards = [folder / f"shard-{number}.h5" for number in range(10 if options.quick else 1100)]
    pack_to_hdf([item] * 4, shards[0]).close()
    for shard in shards[1:]:
        shutil.copyfile(shards[0], shard)
    table = Table(f"{len(shards):,} small shards", "Limit")
    table.add("Open", race({"open": lambda: HDFDataset(shards).close()}, options, rounds=3)["open"], 2.9, 1)
    yield table

    def peak(count: int) -> float:
        tracemalloc.start()
        items = ({"audio": np.ones((80, 1000), np.float32)} for _ in range(count))
        pack_to_hdf(items, folder / "large.h5", exists="overwrite").close()
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size / 2**20

    count = 20 if options.quick else 1000
    table = Table("Peak memory allocated while packing", "Ours, on a tenth", "MiB")
    table.add(f"{count:,} items of 320 kB", peak(count), peak(count // 10))
    yield table


def _read(dataset: Any, indices: Iterable[int]) -> None:
    for index in indices:
        dataset[index]


def _clock(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def _sync(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())


def _cold(function: Callable[[], object], paths: Iterable[Path]) -> float:
    for path in paths:
        _sync(path)  # Only clean pages can be dropped.
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return _clock(function)
