"""Pack, train, register and score."""

import os
import sys
from pathlib import Path

import torch
import torch.distributed as dist

from .. import ctc, lightconv
from ..core import fingerprint
from ..data import HDFDataset
from ..nn.functional import error_rate
from ..speech.demo import MODEL_NAME, REGISTRY, Recogniser, load_recogniser, save_recogniser
from . import corpus, pictures, synthetic
from .train import train


def run(
    manifests: tuple[Path, Path] | None, out: Path, epochs: int, device: torch.device, encoding: str | None = None
) -> None:
    rank, world_size = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    if world_size > 1:  # Under torchrun.
        if device.type == "cuda":
            device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
            torch.cuda.set_device(device)
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    if "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(1)  # Threads gain this small model little, and stall it on a busy machine.
    say = print if rank == 0 else lambda _: None

    if manifests is None:
        say(f"No manifests given: using synthetic audio (tones, not speech) in {out / 'synthetic'}")
        manifests = out / "synthetic/train.csv", out / "synthetic/test.csv"
        if rank == 0:
            synthetic.write_corpus(out / "synthetic")
        if world_size > 1:
            dist.barrier()
    # A mistake in either corpus shows before any packing.
    sizes = [corpus.count_rows(manifest, encoding) for manifest in manifests]
    sets = {}
    for split, manifest, size in zip(("train", "test"), manifests, sizes, strict=True):
        sets[split] = corpus.pack(manifest, out / f"{split}.h5", rank, world_size, encoding)
        say(f"{split}: {len(sets[split])} recordings, {size - len(sets[split])} skipped")
    say(f"kernels on {device}: lightconv {lightconv.backend(device)}, ctc {ctc.backend(device)}")

    # Files are named after the training data, so that other data neither resumes from them nor overwrites them.
    texts = sets["train"]["text"]
    key = fingerprint(sorted(zip(texts, sets["train"]["digest"], strict=True)))[:8]
    torch.manual_seed(0)
    model = Recogniser("".join(sorted(set("".join(texts))))).to(device)
    losses = train(model, sets["train"], epochs, out / f"checkpoint-{key}.pt", rank)
    if world_size > 1:
        dist.destroy_process_group()
    if rank == 0:
        path = out / f"model-{key}.pt"
        save_recogniser(model, path)
        print(f"registered {path.name} as {MODEL_NAME!r} in {out / REGISTRY}")
        report(load_recogniser(out, device), sets["test"], losses, out)


def report(model: Recogniser, dataset: HDFDataset, losses: list[float], out: Path) -> None:
    wanted = dataset["text"]
    heard = [model.transcribe(item["features"]) for item in dataset]
    try:
        pictures.draw_losses(losses, out / "loss.png")
        if shown := next((item for item in dataset if set(item["text"]) <= set(model.alphabet)), None):
            pictures.draw_alignment(model, shown["features"], shown["text"], out / "alignment.png")
        print(f"pictures are in {out}")
    except ImportError as error:
        print(f"no pictures: {error}", file=sys.stderr)
    word_errors = error_rate([text.split() for text in wanted], [text.split() for text in heard])
    print(f"character error rate: {error_rate(wanted, heard):.2%}")
    print(f"word accuracy: {max(0, 1 - word_errors):.2%}")
