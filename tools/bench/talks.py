"""Join recorded sentences into a talk with music and silence, whose true times are known."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

RATE = 16000

Span = tuple[float, float]


class Talk(NamedTuple):
    samples: np.ndarray
    sentences: list[Span]
    interludes: list[Span]  # The music and the silence.


def music(seconds: float, seed: int = 0) -> np.ndarray:
    """Return plucked chords under a melody with vibrato, and a drum, at about the level of speech."""
    chance, times = np.random.default_rng(seed), np.arange(RATE // 2) / RATE
    beats = []
    for beat in range(int(2 * seconds) + 1):
        root = (48, 45, 41, 43)[beat // 4 % 4] + seed % 7
        pitches = 440 * 2 ** ((root + np.array([0, 7, 12, 24 + chance.choice([0, 2, 4, 7, 9])]) - 69) / 12)
        phases = 2 * np.pi * pitches[:, None] * times
        phases[-1] += 1.5 * np.sin(2 * np.pi * 5.5 * times)
        notes = sum(np.sin(harmonic * phases).sum(0) / harmonic**1.3 for harmonic in range(1, 7))
        beats.append(notes * np.exp(-3 * times) + 2 * chance.standard_normal(len(times)) * np.exp(-50 * times))
    samples = np.concatenate(beats)[: round(seconds * RATE)]
    return (0.05 * samples / samples.std()).astype(np.float32)


def join(recordings: Sequence[np.ndarray], seed: int = 0) -> Talk:
    """Put 0.2 to 1 s between sentences, 15 s of music first and after a third, and 25 s of zeros after two thirds."""
    chance, count = np.random.default_rng(seed), len(recordings)
    breaks = {0: music(15, seed), count // 3: music(15, seed + 1), 2 * count // 3: np.zeros(25 * RATE, np.float32)}
    parts: list[np.ndarray] = []

    def add(samples: np.ndarray) -> Span:
        start = sum(map(len, parts))
        parts.extend([samples, np.zeros(round(chance.uniform(0.2, 1) * RATE), np.float32)])
        return start / RATE, (start + len(samples)) / RATE

    sentences, interludes = [], []
    for number, recording in enumerate(recordings):
        if number in breaks:
            interludes.append(add(breaks[number]))
        sentences.append(add(recording))
    return Talk(np.concatenate(parts), sentences, interludes)
