"""Tensor functions beside torchwrench's."""

import importlib
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.profiler import ProfilerActivity, profile

from tensorwrench.nn import functional

from .functional_core import run as run_core
from .harness import Options, Table, race


@dataclass(frozen=True)
class Workload:
    """A call that takes either library's `nn.functional`."""

    name: str
    call: Callable[[Any], Any]
    target: float = 1.0


def run(options: Options) -> Iterator[Table]:
    peer = importlib.import_module("torchwrench.nn.functional")
    yield _compare("Padding", _padding(options), peer, options)
    yield _compare("Labels", _labels(options), peer, options)
    yield _compare("Segments", _segments(options), peer, options)
    yield _memory(peer, options)
    yield _compare("Masks", _masks(options), peer, options)
    yield _compare("Transforms", _transforms(options), peer, options)
    yield from run_core(options)


def _compare(title: str, workloads: Iterator[Workload], peer: Any, options: Options) -> Table:
    table = Table(title, "torchwrench")
    for workload in workloads:
        ours, theirs = (lambda library=library, w=workload: w.call(library) for library in (functional, peer))
        _check_same(ours(), theirs(), workload.name)
        times = race({"ours": ours, "peer": theirs}, options, rounds=5)
        table.add(workload.name, times["ours"], times["peer"], workload.target)
    return table


def _check_same(ours: Any, theirs: Any, name: str) -> None:
    if isinstance(ours, (torch.Tensor, tuple)):
        torch.testing.assert_close(ours, theirs, msg=lambda text: f"{name}: {text}")
    elif ours != theirs:
        raise AssertionError(f"{name}: the results differ")


def _size(options: Options, full: int) -> int:
    return max(4, full // 500) if options.quick else full


def _padding(options: Options) -> Iterator[Workload]:
    rng, device, batch = random.Random(0), options.device, _size(options, 32)
    tokens = [[rng.randrange(5000) for _ in range(rng.randint(10, 120))] for _ in range(_size(options, 256))]
    tensors = [torch.tensor(row, device=device) for row in tokens]
    features = [torch.randn(80, rng.randint(100, 1000), device=device) for _ in range(batch)]
    waves = [torch.randn(rng.randint(16_000, 160_000), device=device) for _ in range(batch)]
    ints = [rng.randrange(5000) for _ in range(_size(options, 20_000))]
    x, lengths = torch.randn(batch, 80, 300, device=device), torch.full((batch,), 300, device=device)
    yield Workload("`pad_and_stack_rec`, 256 token lists", lambda f: f.pad_and_stack_rec(tokens, 0), 50)
    yield Workload("`pad_and_stack_rec`, 256 token tensors", lambda f: f.pad_and_stack_rec(tensors, 0))
    yield Workload("`pad_and_stack_rec`, 32 feature maps", lambda f: f.pad_and_stack_rec(features, 0))
    yield Workload("`pad_and_stack_rec`, 32 waveforms", lambda f: f.pad_and_stack_rec(waves, 0))
    yield Workload("`as_tensor`, 20,000 ints", lambda f: f.as_tensor(ints))
    yield Workload("`pad_dim`, 100 tokens", lambda f: f.pad_dim(tensors[0], 200))
    yield Workload("`crop_dim`, a feature map", lambda f: f.crop_dim(features[0], 50, align="center"))
    yield Workload("`cat_padded_batch`, 32x80x300", lambda f: f.cat_padded_batch(x, lengths, x, lengths))


def _labels(options: Options) -> Iterator[Workload]:
    rng, device, count = random.Random(0), options.device, _size(options, 4096)
    lists = [sorted(rng.sample(range(527), rng.randint(1, 5))) for _ in range(count)]
    padded = functional.pad_and_stack_rec(lists, -1, device=device)
    multihot = functional.multi_indices_to_multihot(lists, 527, device=device)
    index, probs = torch.randint(527, (count,), device=device), torch.rand(count, 527, device=device)
    names = {i: f"class {i}" for i in range(527)}
    named = [names[i] for i in index.tolist()]
    yield Workload("indices to multihot, 4096x527, lists", lambda f: f.multi_indices_to_multihot(lists, 527), 50)
    yield Workload("the same, padded tensor", lambda f: f.multi_indices_to_multihot(padded, 527, padding_idx=-1), 50)
    yield Workload("multihot to indices", lambda f: f.multihot_to_multi_indices(multihot), 5)
    yield Workload("`index_to_onehot`", lambda f: f.index_to_onehot(index, 527))
    yield Workload("`index_to_name`", lambda f: f.index_to_name(index, names))
    yield Workload("`name_to_index`", lambda f: f.name_to_index(named, names))
    yield Workload("`probs_to_onehot`", lambda f: f.probs_to_onehot(probs))
    yield Workload("`probs_to_multihot`", lambda f: f.probs_to_multihot(probs, 0.5))
    for classes in (3, 10):
        yield from _powerset(classes, options)


def _powerset(classes: int, options: Options) -> Iterator[Workload]:
    sets = functional.build_powerset_mapping(classes, 2, device=options.device)
    scores = torch.randn(_size(options, 32), 500, len(sets), device=options.device).log_softmax(-1)
    labels = sets[scores.argmax(-1)]
    name = f"32x500, {classes} classes"
    yield Workload(f"`multilabel_to_powerset`, {name}", lambda f: f.multilabel_to_powerset(labels, mapping=sets))
    yield Workload(f"`powerset_to_multilabel`, {name}", lambda f: f.powerset_to_multilabel(scores, mapping=sets))
    yield Workload("the same, soft", lambda f: f.powerset_to_multilabel(scores, True, mapping=sets))


def _hour_of_segments(options: Options) -> tuple[list[tuple[int, int]], int]:
    rng, frames = random.Random(0), _size(options, 360_000)
    starts = sorted(rng.sample(range(frames - 300), _size(options, 1000)))
    return [(start, start + rng.randint(1, 300)) for start in starts], frames


def _segments(options: Options) -> Iterator[Workload]:
    activity = (torch.rand(_size(options, 32), 10, 50, device=options.device) < 0.3).repeat_interleave(20, -1)
    segments, frames = _hour_of_segments(options)
    yield Workload("`activity_to_segments`, 32x10x1000", lambda f: f.activity_to_segments(activity), 2)
    yield Workload(
        "`segments_list_to_activity`, 1000 segments in 1 h",
        lambda f: f.segments_list_to_activity(segments, frames, device=options.device),
        100,
    )


def _masks(options: Options) -> Iterator[Workload]:
    batch = _size(options, 32)
    lengths = torch.randint(1, 501, (batch,), device=options.device)
    x = torch.randn(batch, 500, 80, device=options.device)
    mask = functional.lengths_to_non_pad_mask(lengths, 500)
    tokens = torch.randint(50, (batch, 500), device=options.device)
    ratios = lengths / 500
    yield Workload("`lengths_to_non_pad_mask`, 32x500", lambda f: f.lengths_to_non_pad_mask(lengths, 500))
    yield Workload("`ratios_to_non_pad_mask`", lambda f: f.ratios_to_non_pad_mask(ratios, 500))
    yield Workload("`tensor_to_lengths`", lambda f: f.tensor_to_lengths(tokens, end_value=2))
    yield Workload("`masked_mean`, 32x500x80", lambda f: f.masked_mean(x, mask[..., None], dim=1))
    yield Workload("`masked_sum`", lambda f: f.masked_sum(x, mask[..., None], dim=1))


def _transforms(options: Options) -> Iterator[Workload]:
    wave = torch.randn(2, _size(options, 480_000), device=options.device)
    x = torch.randn(_size(options, 32), 80, 500, device=options.device)
    batch = [{"audio": row, "label": index} for index, row in enumerate(x)]
    yield Workload("`resample_nearest_freqs`, 10 s stereo", lambda f: f.resample_nearest_freqs(wave, 48_000, 16_000))
    yield Workload("`softmax_multidim`, 32x80x500", lambda f: f.softmax_multidim(x, dims=(1, 2)))
    yield Workload("`shuffled`", lambda f: f.shuffled(x, generator=0))
    yield Workload("`average_power`", lambda f: f.average_power(x))
    yield Workload("`move_to`, 32 records", lambda f: len(f.move_to(batch, device=options.device)))


def _memory(peer: Any, options: Options) -> Table:
    segments, frames = _hour_of_segments(options)
    table = Table("Peak tensor memory", "torchwrench", "MiB")
    ours, theirs = (_peak_mib(library.segments_list_to_activity, segments, frames) for library in (functional, peer))
    table.add(f"`segments_list_to_activity`, output of {frames / 2**20:.2g} MiB", ours, theirs)
    return table


def _peak_mib(function: Callable[..., object], *args: object) -> float:
    """Replay the allocations and releases of torch's CPU allocator."""
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as trace:
        function(*args)
    events = [event for event in trace.profiler.kineto_results.events() if event.name() == "[memory]"]
    held = peak = 0
    for event in sorted(events, key=lambda event: event.start_ns()):
        held += event.nbytes()
        peak = max(peak, held)
    return peak / 2**20
