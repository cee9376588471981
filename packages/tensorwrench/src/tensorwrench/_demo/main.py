"""Pack, train, register and score; or transcribe with the registered model."""

import os
import sys
from pathlib import Path

import torch
import torch.distributed as dist

from .. import ctc, lightconv
from ..core import fingerprint
from ..data import HDFDataset
from ..hub import RegistryHub
from ..nn.functional import error_rate
from ..serialization import dump_torch, load_audio
from ..speech import AcousticModel
from . import corpus, pictures, synthetic
from .model import Recogniser
from .train import FORMAT_VERSION, check_version, train

REGISTRY = "registry.json"
MODEL_NAME = "demo"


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
        register(model, out / f"model-{key}.pt")
        report(load_model(out, device), sets["test"], losses, out)


def register(model: Recogniser, path: Path) -> None:
    stored = {"format_version": FORMAT_VERSION, "alphabet": model.alphabet, "model": model.state_dict()}
    dump_torch(stored, path, return_content=False)
    registry = path.parent / REGISTRY
    hub: RegistryHub[str] = RegistryHub.from_file(registry) if registry.exists() else RegistryHub({}, path.parent)
    hub.register(MODEL_NAME, path)
    hub.save(registry)
    print(f"registered {path.name} as {MODEL_NAME!r} in {registry}")


def load_model(out: Path, device: torch.device) -> Recogniser:
    if not (out / REGISTRY).exists():
        raise FileNotFoundError(f"{out / REGISTRY} does not exist; train a model into --out {out} first")
    hub: RegistryHub[str] = RegistryHub.from_file(out / REGISTRY)
    path = hub.download_file(MODEL_NAME)[0]
    stored = check_version(hub.load_state_dict(path, device="cpu"), path)
    model = Recogniser(stored["alphabet"])
    model.load_state_dict(stored["model"])
    return model.to(device)


def acoustic_model(out: Path, device: torch.device) -> AcousticModel:
    """Return the registered model in the form that `speech.transcribe` and `speech.align` take."""
    model, rate = load_model(out, device), 16000
    return AcousticModel(
        lambda waveform: model.log_probs(corpus.features_of(waveform[None], rate))[:, 0],
        ctc.Vocabulary(["<blank>", *model.alphabet], kind="characters"),
        rate,
        corpus.STACK * rate // 100,
    )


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


def transcribe(paths: list[str], out: Path, device: torch.device) -> int:
    """Print a line for each readable file, and return the exit status."""
    model, status = load_model(out, device), 0
    for path in paths:
        try:
            print(f"{path}\t{model.transcribe(corpus.features_of(*load_audio(path)))}")
        except (OSError, ValueError) as error:
            print(f"skipped {path}: {error}", file=sys.stderr)
            status = 1
    return status
