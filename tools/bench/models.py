"""Whole models from transformers, before and after `accelerate`."""

import copy
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from tensorwrench.lightconv import accelerate

from .harness import Options, Table, race


def step(model: nn.Module, x: Tensor, backward: bool) -> Callable[[], Tensor]:
    def call() -> Tensor:
        with torch.set_grad_enabled(backward):
            y = model(x).last_hidden_state
        if backward:
            torch.autograd.grad(y.square().mean(), list(model.parameters()), allow_unused=True)
        return y.detach()

    return call


def run(options: Options) -> Iterator[Table]:
    import transformers

    width, frames = (16, 8) if options.quick else (256, 200)
    sizes: dict[str, Any] = {"hidden_size": width, "num_hidden_layers": 1 if options.quick else 4}
    front: dict[str, Any] = {"conv_dim": (64,), "conv_stride": (320,), "conv_kernel": (400,)}
    conformer = transformers.Wav2Vec2ConformerConfig(
        num_attention_heads=4, intermediate_size=4 * width, **sizes, **front
    )
    mamba = transformers.MambaConfig(vocab_size=100, use_cache=False, **sizes)
    models = {
        "Wav2Vec2-Conformer": (transformers.Wav2Vec2ConformerModel(conformer), torch.randn(4, 320 * frames + 80)),
        "Mamba": (transformers.MambaModel(mamba), torch.randint(100, (4, frames // 4))),
    }
    table = Table(f"Whole models of width {width}, with accelerate", "Without")
    for name, (model, x) in models.items():
        before, x = model.eval().to(options.device), x.to(options.device)
        after = copy.deepcopy(before)
        accelerate(after)
        for backward in (False, True):
            ours, peer = step(after, x, backward), step(before, x, backward)
            torch.testing.assert_close(ours(), peer(), rtol=1e-2, atol=1e-2)
            seconds = race({"ours": ours, "peer": peer}, options, rounds=5)
            table.add(f"{name}, {'forward and backward' if backward else 'forward'}", seconds["ours"], seconds["peer"])
    yield table
