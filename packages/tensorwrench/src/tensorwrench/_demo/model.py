"""Gated blocks of lightweight convolution, over characters."""

import torch
from torch import Tensor, nn

from ..ctc import greedy_decode
from ..lightconv import LightConv1d
from ..nn.functional import pad_and_stack_rec
from .corpus import BANDS, STACK

WIDTH = 96
HEADS = 16
KERNEL_SIZES = (3, 7, 15, 31)


class Block(nn.Module):
    def __init__(self, kernel_size: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.GLU())
        self.conv = LightConv1d(WIDTH, kernel_size, num_heads=HEADS, layout="BTC")
        self.mix = nn.Sequential(nn.GELU(), nn.Linear(WIDTH, WIDTH), nn.Dropout(0.1))

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        return x + self.mix(self.conv(self.gate(x), lengths=lengths))


class Recogniser(nn.Module):
    """Maps features (batch, time, values) to logits (batch, time, classes). Class 0 is the blank."""

    def __init__(self, alphabet: str) -> None:
        super().__init__()
        self.alphabet = alphabet
        self.embed = nn.Linear(STACK * BANDS, WIDTH)
        self.blocks = nn.ModuleList(Block(size) for size in KERNEL_SIZES)
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 1 + len(alphabet)))

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        x = self.embed(features)
        for block in self.blocks:
            x = block(x, lengths)
        return self.head(x)

    def encode(self, texts: list[str]) -> tuple[Tensor, Tensor]:
        """Return padded labels and their lengths."""
        labels = [[1 + self.alphabet.index(character) for character in text] for text in texts]
        return pad_and_stack_rec(labels, 0), torch.tensor([len(text) for text in texts])

    @torch.no_grad()
    def log_probs(self, features: Tensor) -> Tensor:
        """Return (time, 1, classes) for one recording."""
        logits = self.eval()(features[None].to(self.embed.weight.device), torch.tensor([len(features)]))
        return logits.log_softmax(-1).transpose(0, 1)

    def transcribe(self, features: Tensor) -> str:
        (labels,) = greedy_decode(self.log_probs(features), [len(features)])
        return " ".join("".join(self.alphabet[label - 1] for label in labels).split())
