"""From a corpus to an HDF5 file of features."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import torch.distributed as dist
from torch import Tensor

from ..core import fingerprint
from ..data import HDFDataset
from ..speech import Utterance, pack_corpus, read_corpus
from ..speech.demo import features_of


def columns_of(utterance: Utterance, waveform: Tensor, rate: int) -> dict[str, Any]:
    text, features = " ".join((utterance.text or "").split()), features_of(waveform, rate)
    if not text:
        raise ValueError("its text is empty")
    needed = len(text) + sum(a == b for a, b in pairwise(text))  # A blank parts doubled letters.
    if needed > len(features):
        raise ValueError(f"the transcript is too long: it needs {needed} frames, and the audio gives {len(features)}")
    return {"features": features, "text": text, "digest": fingerprint((waveform, rate))}


def count_rows(corpus: Path, encoding: str | None = None) -> int:
    bad: list[ValueError] = []
    return len(read_corpus(corpus, encoding=encoding, on_bad_row=bad.append)) + len(bad)


def pack(corpus: Path, path: Path, rank: int, world_size: int, encoding: str | None = None) -> HDFDataset:
    """Pack this rank's share of the corpus into its shard, and open the shards of all ranks as one dataset."""
    summary = pack_corpus(
        corpus,
        path,
        features=columns_of,
        sample_rate=None,
        mono=False,
        skip_bad=True,
        overwrite=True,
        verbose=True,
        shard=(rank, world_size),
        encoding=encoding,
    )
    if world_size > 1:
        dist.barrier()
    dataset = HDFDataset(summary.shards, cast="source")
    if len(dataset) == 0:
        raise ValueError(f"none of the rows of {corpus} is usable")
    return dataset
