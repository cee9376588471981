"""Pack a corpus into one file, or one for each rank."""

import contextlib
import dataclasses
import os
import sys
from collections.abc import Generator, Iterable
from typing import Any, Literal

from tqdm import tqdm

from ...core import identity
from ...core._checks import as_int, check_choice
from ...core.paths import PathLike, as_path
from ...data import pack_to_hdf
from .._corpus.read import collect
from .._corpus.reading import Reading
from .._corpus.utterance import Utterance
from .extraction import FEATURES, Extraction, Features
from .inputs import refuse_to_replace
from .scheduling import explaining_dead_workers, in_order, run
from .summary import PackSummary

_HOW_TO_SKIP = "To leave out such rows, pass --skip-bad, or skip_bad=True"


def pack_corpus(
    corpus: PathLike | Iterable[Utterance],
    path: PathLike,
    *,
    features: Literal["log-mel", "waveform"] | Features = "log-mel",
    sample_rate: int | None = 16000,
    mono: bool = True,
    track: int | None = None,
    channel: int | None = None,
    workers: int = 0,
    skip_bad: bool = False,
    overwrite: bool = False,
    verbose: bool = False,
    shard: tuple[int, int] | None = None,
    encoding: str | None = None,
) -> PackSummary:
    """Store each utterance's `id`, `text` and features in an HDF5 file, which appears whole or not at all.

    Args:
        corpus: what `read_corpus` takes, or utterances.
        features: `"log-mel"` stores `features`, (frames, 80), and `"waveform"` stores `waveform`, (samples,). A
            function gets the utterance, its (channels, frames) waveform and the rate, and returns the columns to
            store. It raises ValueError for a bad row.
        sample_rate: None keeps each recording's own.
        mono: mix the channels. Otherwise they are the first axis of a recording that has several.
        track: the sound track of every recording, from 0. By default, the one that a player chooses.
        channel: the channel of every utterance, from 0, in place of what the corpus says.
        workers: processes that decode and compute. With 0, this one does.
        skip_bad: leave out rows that cannot be read, instead of raising ValueError at the first.
        overwrite: replace an existing file, which is otherwise an error. An input is never replaced.
        verbose: show a progress bar and the skipped rows, on standard error.
        shard: `(rank, world_size)`, to pack only that share of the corpus, into `NAME-RANK.h5`.
        encoding: of the corpus's text files, if they are not Unicode.
    """
    if not callable(features):
        check_choice("features", features, FEATURES)
    rate = None if sample_rate is None else as_int("sample_rate", sample_rate, 1)
    track = None if track is None else as_int("track", track, 0)
    channel = None if channel is None else as_int("channel", channel, 0)
    workers = as_int("workers", workers, 0)
    rank, world_size = shard or (0, 1)
    if not as_int("shard's rank", rank, 0) < as_int("shard's world_size", world_size, 1):
        raise ValueError(f"shard must be a rank and a greater world size, got {shard}")
    path = as_path(path)
    shards = [path.with_stem(f"{path.stem}-{number}") for number in range(world_size)] if shard else [path]
    summary = PackSummary(shards[rank], shards)
    if summary.path.exists() and not overwrite:
        raise FileExistsError(f"{summary.path} already exists; to replace it, pass --overwrite, or overwrite=True")

    def reject(problem: object) -> None:
        if not skip_bad:
            raise ValueError(f"{problem}. {_HOW_TO_SKIP}")
        summary.skipped.append(str(problem))
        if verbose:
            tqdm.write(f"skipped {problem}", sys.stderr)

    reading = Reading(encoding)
    if isinstance(corpus, str | os.PathLike):
        # Every rank meets the rows that make no utterance, so only the first reports them.
        on_bad_row = identity if rank and skip_bad else reject
        name, utterances = str(corpus), collect(reading, as_path(corpus), on_bad_row, {})
    else:
        name, utterances = "the corpus", list(corpus)
    if not utterances:
        raise ValueError(f"{name} has no rows that make an utterance")
    refuse_to_replace(summary.path, reading.inputs | {utterance.audio for utterance in utterances})
    mine = utterances[len(utterances) * rank // world_size : len(utterances) * (rank + 1) // world_size]
    if channel is not None:
        mine = [dataclasses.replace(utterance, channel=channel) for utterance in mine]
    extraction = Extraction(mine, features if callable(features) else FEATURES[features], rate, mono, track)

    def items() -> Generator[dict[str, Any], None, None]:
        with (
            contextlib.closing(run(extraction, workers)) as arriving,
            tqdm(arriving, f"Packing {summary.path.name}", len(mine), unit="utt", disable=not verbose) as counted,
        ):
            for result in in_order(counted, summary.path.resolve().parent):
                if isinstance(result, str):
                    reject(result)
                    continue
                summary.seconds.append(result.seconds)
                summary.without_text += not result.item["text"]
                yield result.item
        if world_size == 1 and not summary.seconds:
            raise ValueError(f"none of the {len(summary.skipped)} rows of {name} is usable")

    with explaining_dead_workers(), contextlib.closing(items()) as stream:
        settings = {"features": "custom" if callable(features) else features, "sample_rate": rate}
        exists: Any = "overwrite" if overwrite else "error"
        pack_to_hdf(stream, summary.path, user_attrs=settings, exists=exists, allow_empty=True).close()
    return summary
