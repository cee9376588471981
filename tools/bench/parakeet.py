"""The real Parakeet TDT: its joint network and loss, and a whole training step, before and after `accelerate`.

PARAKEET_DATA names a folder with manifest.jsonl, whose lines have `audio`, `seconds` and `text`.
The model is downloaded.
"""

import functools
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

import tensorwrench as tw

from .harness import Options, Table
from .transducer import Joint, Results
from .transducer_peers import compare_joint, compared, measure_once

MODEL = "nvidia/parakeet-tdt-0.6b-v3"


def sentences(folder: Path) -> tuple[list[Any], list[str]]:
    """The first four recordings of 8 to 16 s, and their texts as the model writes them."""
    import soundfile

    rows = map(json.loads, (folder / "manifest.jsonl").read_text().splitlines())
    chosen = [row for row in rows if 8 <= row["seconds"] <= 16][:4]
    samples = [soundfile.read(folder / row["audio"], dtype="float32")[0] for row in chosen]
    return samples, [row["text"].capitalize() + "." for row in chosen]


@torch.no_grad()
def joint_inputs(model: Any, batch: Any) -> Joint:
    audio = model.get_audio_features(batch["input_features"], batch["attention_mask"])
    tensors = audio.pooler_output, model.decoder(batch["decoder_input_ids"]), *model.joint.head.parameters()
    label_lengths = (batch["labels"] != model.config.pad_token_id).sum(1)
    return Joint(tensors, (batch["labels"], audio.attention_mask.sum(1), label_lengths))


def training_step(model: Any, batches: list[Any]) -> Results:
    """Forward and backward, a recording at a time. Each gradient is reduced to its norm at once, to save memory."""
    losses, norms = [], []

    def consume(parameter: Any) -> None:
        norms.append(parameter.grad.norm())
        parameter.grad = None

    handles = [parameter.register_post_accumulate_grad_hook(consume) for parameter in model.parameters()]
    for batch in batches:
        loss: Tensor = model(**batch).loss
        loss.backward()
        losses.append(loss.detach())
    for handle in handles:
        handle.remove()
    return torch.stack(losses), torch.stack(norms).sort().values


def run(options: Options) -> Iterator[Table]:
    import transformers

    if "PARAKEET_DATA" not in os.environ:
        raise SystemExit("bench: set PARAKEET_DATA to a folder of recordings with manifest.jsonl")
    samples, texts = sentences(Path(os.environ["PARAKEET_DATA"]).expanduser())
    processor: Any = transformers.AutoProcessor.from_pretrained(MODEL)

    def load() -> Any:
        model: Any = transformers.ParakeetForTDT.from_pretrained(MODEL, use_kernels=False)
        model.decoder.train()  # cuDNN's LSTM needs this. The encoder's dropout stays off, so that the results compare.
        return model.to(options.device)

    def encode(rows: slice) -> Any:
        return processor(samples[rows], text=texts[rows], sampling_rate=16000, return_tensors="pt").to(options.device)

    joint = joint_inputs(load(), encode(slice(None)))
    yield from compare_joint("The joint network and its loss", "50 s of speech", joint, options, 25)

    model, batches = load(), [encode(slice(row, row + 1)) for row in range(len(samples))]
    for parameter in model.parameters():
        parameter.sum()  # The weights are mapped from their file, and neither side should pay for reading them.
    step = functools.partial(training_step, model, batches)
    before = measure_once(step, options.device)
    tw.accelerate(model)
    yield from compared("A whole training step", "50 s of speech", measure_once(step, options.device), before)
