"""A small made-up corpus, in which each letter, and the space, is a pair of tones."""

import math
import random
import string
from pathlib import Path

import torch
from torch import Tensor

from ..serialization import dump_audio, dump_csv

RATE = 8000
WORDS = ["red", "green", "blue", "black", "white", "brown", "pink", "grey"]
SIZES = {"train": 480, "test": 60}


def speak(text: str, draw: random.Random) -> Tensor:
    pitch, pieces = draw.uniform(0.98, 1.02), []
    for character in text:
        time = torch.arange(int(RATE * draw.uniform(0.06, 0.12))) / RATE
        high, low = divmod(f"{string.ascii_lowercase} ".index(character), 5)
        tones = torch.sin(2 * math.pi * pitch * torch.tensor([[300 + 200 * low], [1500 + 400 * high]]) * time).sum(0)
        pieces.append(0.3 * tones * torch.hann_window(len(time)))
    sound = torch.cat(pieces)
    return sound + 0.01 * torch.randn(len(sound), generator=torch.Generator().manual_seed(draw.getrandbits(32)))


def write_corpus(folder: Path) -> None:
    """Write train.csv, test.csv and their recordings, unless they are there."""
    for split, size in SIZES.items():
        if (folder / f"{split}.csv").exists():
            continue
        draw = random.Random(split)
        rows = [{"path": f"{split}/{i}.wav", "text": " ".join(draw.choices(WORDS, k=1 + i % 2))} for i in range(size)]
        for row in rows:
            dump_audio(speak(row["text"], draw)[None], folder / row["path"], RATE)
        dump_csv(rows, folder / f"{split}.csv")
