"""A language in which each letter is a tone, and a model that hears it."""

import math

import torch

from tensorwrench.ctc import Vocabulary
from tensorwrench.speech import AcousticModel

VOCABULARY = Vocabulary(["<blank>", "|", *"ABCDEFGH"])
LETTER_SECONDS = 0.1  # A tone, and then a rest.


def speak(text, rate):
    """Return a waveform, and each word's start in seconds."""
    times = torch.arange(round(LETTER_SECONDS * rate)) / rate
    sounds = [0.5 * torch.sin(2 * math.pi * 250 * label * times) * (times < 0.06) for label in VOCABULARY.encode(text)]
    return torch.cat(sounds), [LETTER_SECONDS * i for i in range(len(text)) if i == 0 or text[i - 1] == " "]


def hear(waveform):
    """Like a real model, it gives a frame too few, and is wrong near its window's ends."""
    levels = torch.fft.rfft(waveform.unfold(0, 160, 160)[:-1]).abs()[:, : 5 * len(VOCABULARY) : 5]
    levels[:, 0] = 15
    if len(levels) == 599:
        levels[-20:] = 50 * torch.eye(len(VOCABULARY))[2]
    return levels


MODEL = AcousticModel(hear, VOCABULARY, 8000, 160)
