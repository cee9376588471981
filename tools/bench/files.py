"""File formats beside their own libraries: time, the cost of fsync and of the checks, memory and scaling."""

import csv
import functools
import json
import multiprocessing
import os
import pickle
import re
import tempfile
import tracemalloc
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import soundfile
import torch
import yaml

from tensorwrench.serialization import dump_to, load_from

from .harness import Options, Table, race

TARGET = 1 / 1.1
RATE = 16000


@dataclass
class Format:
    """A value, and how the format's own library writes and reads it."""

    name: str
    value: Any
    write: Callable[[Any, Path], object]
    read: Callable[[Path], Any]
    dump_options: dict[str, Any] = field(default_factory=dict)
    check: str = ""  # What our reader verifies that the library's does not.


def run(options: Options) -> Iterator[Table]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from _times(folder, options)
        yield _memory(folder, options)
        yield from _scaling(folder, options)


def _records(count: int) -> list[dict[str, str]]:
    return [
        {"id": f"{index:07}", "path": f"audio/{index}.wav", "seconds": str(index % 170 / 10), "text": "oh, a café"}
        for index in range(count)
    ]


def _checkpoint(mebibytes: int) -> dict[str, torch.Tensor]:
    return {f"layers.{index:03}.weight": torch.rand(512, 512) for index in range(mebibytes)}


def _text_file(mode: str, action: Callable[..., Any]) -> Callable[..., Any]:
    """Turn a function of `([value,] open file)` into one of `([value,] path)`."""

    def on_path(*args: Any) -> Any:
        with open(args[-1], mode, encoding="utf-8", newline="") as file:
            return action(*args[:-1], file)

    return on_path


def _write_csv(rows: list[dict[str, str]], file: Any) -> None:
    writer = csv.DictWriter(file, rows[0])
    writer.writeheader()
    writer.writerows(rows)


def _pickle_to(value: Any, path: Path) -> None:
    with path.open("wb") as file:
        pickle.dump(value, file)


def _owned_safetensors(path: Path) -> dict[str, torch.Tensor]:
    """Read the values, where the library's default only maps the file."""
    return safetensors.torch.load_file(path, backend="pread")


def _formats(quick: bool) -> Iterator[Format]:
    rows, weights = _records(20 if quick else 20_000), _checkpoint(1 if quick else 64)
    arrays = {name: tensor.numpy() for name, tensor in weights.items()}
    sound = (torch.randn(1, RATE * (1 if quick else 120)) * 2000).round() / 32768
    writer, reader = functools.partial(_text_file, "w"), functools.partial(_text_file, "r")
    yield Format("a.pt", weights, torch.save, torch.load)
    yield Format("a.safetensors", weights, safetensors.torch.save_file, _owned_safetensors)
    yield Format("a.npy", np.stack(list(arrays.values())), lambda x, path: np.save(path, x), np.load)
    yield Format("a.npz", arrays, lambda x, path: np.savez(path, **x), np.load)
    yield Format("a.pkl", rows, _pickle_to, lambda path: pickle.loads(path.read_bytes()))
    yield Format("a.csv", rows, writer(_write_csv), reader(lambda file: list(csv.DictReader(file))))
    yield Format(
        "a.json",
        rows,
        writer(functools.partial(json.dump, indent=4, ensure_ascii=False)),
        reader(json.load),
        check="duplicate keys, nesting",
    )
    yield Format(
        "a.jsonl",
        rows,
        writer(lambda x, file: file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in x)),
        reader(lambda file: [json.loads(line) for line in file]),
    )
    yield Format(
        "a.yaml",
        rows[:500],
        writer(functools.partial(yaml.dump, sort_keys=False, allow_unicode=True)),
        reader(functools.partial(yaml.load, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))),
        check="duplicate keys, nesting, aliases",
    )
    for name, subtype in (("a.wav", "FLOAT"), ("a.flac", "PCM_16")):
        yield Format(
            name,
            sound,
            functools.partial(_write_sound, subtype=subtype),
            lambda path: (torch.from_numpy(soundfile.read(path, dtype="float32", always_2d=True)[0]).T, RATE),
            {"sample_rate": RATE},
        )


def _write_sound(sound: torch.Tensor, path: Path, subtype: str) -> None:
    soundfile.write(path, sound.numpy().T, RATE, subtype)


def _durably(write: Callable[[Any, Path], object], value: Any, path: Path) -> None:
    """Write with the library, then flush and rename as an atomic write must."""
    temporary = path.with_name(f"new{path.suffix}")
    write(value, temporary)
    _fsync(temporary)
    temporary.replace(path)
    _fsync(path.parent)


def _fsync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    os.fsync(descriptor)
    os.close(descriptor)


def _materialised(read: Callable[[Path], Any], path: Path) -> Any:
    value = read(path)
    return dict(value) if isinstance(value, np.lib.npyio.NpzFile) else value


def _times(folder: Path, options: Options) -> Iterator[Table]:
    writes = Table("Writing with return_content=False", "Its library, with fsync")
    contents = Table("Cost of returning the content", "return_content=False")
    syncs = Table("Cost of fsync and rename", "Its library, without")
    reads = Table("Reading", "Its library")
    for case in _formats(options.quick):
        ours, theirs = folder / case.name, folder / f"peer_{case.name}"
        dump = functools.partial(dump_to, case.value, ours, **case.dump_options)
        times = race(
            {
                "stream": functools.partial(dump, return_content=False),
                "durable": functools.partial(_durably, case.write, case.value, theirs),
                "content": dump,
            },
            options,
            rounds=9,
        )
        plain = race({"plain": functools.partial(_afresh, case.write, case.value, theirs)}, options)["plain"]
        label = f"{ours.suffix[1:]}, {ours.stat().st_size / 2**20:.3g} MiB"
        writes.add(label, times["stream"], times["durable"], TARGET)
        contents.add(label, times["content"], times["stream"])
        syncs.add(label, times["stream"], plain)

        np.testing.assert_equal(_as_arrays(load_from(ours)), _as_arrays(case.read(theirs)))
        rivals = {"ours": load_from, "peer": case.read}
        calls = {key: functools.partial(_materialised, read, ours) for key, read in rivals.items()}
        times = race(calls, options, rounds=15)
        checked = f"{label}, checking {case.check}" if case.check else label
        reads.add(checked, times["ours"], times["peer"], None if case.check else TARGET)
        if ours.suffix == ".safetensors":
            mapped: dict[str, Callable[..., Any]] = {
                "ours": functools.partial(load_from, mmap=True),
                "peer": safetensors.torch.load_file,
            }
            times = race({key: functools.partial(read, ours) for key, read in mapped.items()}, options, rounds=15)
            reads.add(f"{label}, mmap=True", times["ours"], times["peer"], TARGET)
        ours.unlink()
        theirs.unlink()
    yield from (writes, syncs, contents, reads)


def _afresh(write: Callable[[Any, Path], object], value: Any, path: Path) -> None:
    path.unlink()  # Some file systems flush a file that is truncated and written again.
    write(value, path)


def _as_arrays(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_as_arrays(item) for item in value]
    if isinstance(value, Mapping):
        return {key: _as_arrays(item) for key, item in value.items()}
    return value.numpy() if isinstance(value, torch.Tensor) else json.dumps(value) if isinstance(value, list) else value


def _extra_resident(action: Callable[[], object]) -> float:
    """Return by how many MiB `action` raises the peak resident memory of a forked process. Needs Linux."""

    def status(name: str) -> int:
        return int(re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[0])

    def measure() -> None:
        torch.set_num_threads(1)  # The parent's thread pool does not survive a fork.
        before = status("VmRSS")
        action()
        results.put((status("VmHWM") - before) / 1024)

    context = multiprocessing.get_context("fork")
    results = context.Queue()
    process = context.Process(target=measure)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        process.start()
    extra = results.get(timeout=120)
    process.join()
    return extra


def _memory(folder: Path, options: Options) -> Table:
    size = 1 if options.quick else 400
    table = Table(f"Extra memory to write {size} MiB with return_content=False", "Limit", "MiB")
    weights = _checkpoint(size)
    cases = {
        "pt": weights,
        "safetensors": weights,
        "transposed.safetensors": {name: tensor.T for name, tensor in weights.items()},
        "npz": weights,
        "arrays.pkl": {name: tensor.numpy() for name, tensor in weights.items()},
    }
    for name, value in cases.items():
        path = folder / f"large.{name}"
        table.add(name, _extra_resident(functools.partial(dump_to, value, path, return_content=False)), 20, 1)
        path.unlink()
    return table


def _peak_allocation(action: Callable[[], object]) -> float:
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


def _scaling(folder: Path, options: Options) -> Iterator[Table]:
    times = Table("Time for ten times the input", "10 x the small input's")
    memory = Table("Memory for ten times the input", "10 x the small input's", "MiB")
    for extension, count in (("csv", 5000), ("json", 5000), ("jsonl", 5000), ("yaml", 150)):
        count = 2 if options.quick else count
        inputs = {size: (_records(count * size), folder / f"{size}.{extension}") for size in (1, 10)}
        dumps = {str(size): functools.partial(dump_to, rows, path) for size, (rows, path) in inputs.items()}
        loads = {str(size): functools.partial(load_from, path) for size, (_, path) in inputs.items()}
        for verb, calls in (("write", dumps), ("read", loads)):
            label = f"{verb} {extension}, {count * 10:,} rows"
            seconds = race(calls, options, rounds=3)
            times.add(label, seconds["10"], 10 * seconds["1"])
            memory.add(label, _peak_allocation(calls["10"]), 10 * _peak_allocation(calls["1"]))
    yield from (times, memory)
