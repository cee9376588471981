"""From a manifest of recordings to an HDF5 file of features."""

import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch.distributed as dist
from torch import Tensor

from ..core import fingerprint
from ..data import HDFDataset, pack_to_hdf
from ..nn.functional import log_mel, pad_dim
from ..serialization import load_audio, load_csv

BANDS = 40
STACK = 2  # Frames of 10 ms in each step of the model.


def read_recording(path: Path) -> tuple[Tensor, str]:
    """Return normalised features, (steps, STACK * BANDS), and a digest of the sound."""
    waveform, rate = load_audio(path)
    if waveform.numel() == 0 or not waveform.isfinite().all():
        raise ValueError(f"{path} is empty or holds samples that are not finite")
    # The telephone band, so that recordings at any rate from 8 kHz up can be mixed.
    mel = log_mel(waveform.mean(0), rate, bands=BANDS, max_frequency=4000)
    mel = mel.clamp(min=mel.max() - 16)
    mel = (mel - mel.mean()) / (mel.std() + 1e-5)
    features = pad_dim(mel, len(mel) + -len(mel) % STACK, dim=0).reshape(-1, STACK * BANDS)
    return features, fingerprint((waveform, rate))


def read_manifest(manifest: Path) -> list[dict[str, str]]:
    rows = load_csv(manifest, strip_content=True)
    if not rows:
        raise ValueError(f"{manifest} has no rows; it needs the columns path,text and a row for each recording")
    columns = {name.lower(): name for name in sorted(rows[0])}  # In any case; the lower-case spelling wins.
    if missing := [column for column in ("path", "text") if column not in columns]:
        raise ValueError(f"{manifest} has no column {' or '.join(map(repr, missing))}; its columns are {list(rows[0])}")
    return [{"path": row[columns["path"]], "text": row[columns["text"]]} for row in rows]


def read_item(folder: Path, row: dict[str, str]) -> dict[str, Any]:
    text = " ".join(row["text"].split())
    if not text or not row["path"]:
        raise ValueError("its path or its text is empty")
    features, digest = read_recording(folder / row["path"])
    needed = len(text) + sum(a == b for a, b in pairwise(text))  # A blank parts doubled letters.
    if needed > len(features):
        raise ValueError(f"the transcript is too long: it needs {needed} frames, and the audio gives {len(features)}")
    return {"features": features, "text": text, "digest": digest}


def pack(manifest: Path, rows: list[dict[str, str]], stem: Path, rank: int, world_size: int) -> HDFDataset:
    """Pack this rank's share of the rows into its shard, and open the shards of all ranks as one dataset."""

    def usable_items() -> Iterator[dict[str, Any]]:
        for index in range(rank, len(rows), world_size):
            try:
                yield read_item(manifest.parent, rows[index])
            except (OSError, ValueError) as error:
                print(f"skipped {manifest} row {index + 1} ({rows[index]['path']}): {error}", file=sys.stderr)

    shards = [f"{stem}-{number}.h5" for number in range(world_size)]
    pack_to_hdf(usable_items(), shards[rank], exists="overwrite", allow_empty=True).close()
    if world_size > 1:
        dist.barrier()
    dataset = HDFDataset(shards, cast="source")
    if len(dataset) == 0:
        raise ValueError(f"none of the {len(rows)} rows of {manifest} is usable")
    return dataset
