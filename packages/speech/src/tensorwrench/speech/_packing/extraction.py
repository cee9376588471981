"""Turn utterances into items, in jobs that a worker can take."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch

from ...nn.functional import log_mel
from .._corpus.sound import load_together
from .._corpus.utterance import Utterance

Features = Callable[[Utterance, torch.Tensor, int], Mapping[str, Any]]

_UTTERANCES_PER_JOB = 16
_LONGEST_STRETCH = 600.0  # Seconds of a recording that are decoded at once, for all the utterances in them.


def _log_mel(utterance: Utterance, waveform: torch.Tensor, rate: int) -> dict[str, Any]:
    return {"features": log_mel(waveform.squeeze(0), rate)}


def _waveform(utterance: Utterance, waveform: torch.Tensor, rate: int) -> dict[str, Any]:
    return {"waveform": waveform.squeeze(0)}


FEATURES: dict[str, Features] = {"log-mel": _log_mel, "waveform": _waveform}


class Extracted(NamedTuple):
    item: dict[str, Any]
    seconds: float

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave a worker as arrays. Tensors would go through shared memory, of which containers have little."""
        arrays = {key: value.numpy() for key, value in self.item.items() if _is_plain_tensor(value)}
        return _from_arrays, (self.item | arrays, list(arrays), self.seconds)


def _is_plain_tensor(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.dtype == torch.float32 and value.is_cpu and not value.requires_grad


def _from_arrays(item: dict[str, Any], keys: list[str], seconds: float) -> Extracted:
    return Extracted(item | {key: torch.from_numpy(item[key]) for key in keys}, seconds)


@dataclass
class Jobs:
    """A dataset whose items are lists: for each utterance of a job, its result or what is wrong with it."""

    jobs: list[list[list[Utterance]]]
    features: Features
    sample_rate: int | None
    mono: bool

    def __len__(self) -> int:
        return len(self.jobs)

    def __getitem__(self, index: int) -> list[Extracted | str]:
        return [result for neighbours in self.jobs[index] for result in self._extract(neighbours)]

    def _extract(self, neighbours: list[Utterance]) -> list[Extracted | str]:
        try:
            waveforms, rate = load_together(neighbours, self.sample_rate, self.mono)
            return [self._item(*pair, rate) for pair in zip(neighbours, waveforms, strict=True)]
        except (OSError, ValueError) as error:
            if len(neighbours) == 1:
                return [f"{neighbours[0].origin or neighbours[0].id}: {error}"]
        half = len(neighbours) // 2  # The others may be sound.
        return self._extract(neighbours[:half]) + self._extract(neighbours[half:])

    def _item(self, utterance: Utterance, waveform: torch.Tensor, rate: int) -> Extracted:
        if not waveform.numel() or not np.isfinite(waveform.numpy()).all():
            raise ValueError(f"{utterance.audio} is empty or holds samples that are not finite")
        item = {"id": utterance.id, "text": utterance.text, **self.features(utterance, waveform, rate)}
        return Extracted(item, waveform.shape[1] / rate)


def plan_jobs(utterances: Sequence[Utterance]) -> list[list[list[Utterance]]]:
    """Group utterances that follow each other in one recording, and those groups into jobs."""
    jobs: list[list[list[Utterance]]] = []
    audio, first, last = None, 0.0, 0.0
    for utterance in utterances:
        end = math.inf if utterance.duration is None else utterance.start + utterance.duration
        first, last = min(first, utterance.start), max(last, end)
        if utterance.audio != audio or last - first > _LONGEST_STRETCH:
            if not jobs or sum(map(len, jobs[-1])) >= _UTTERANCES_PER_JOB:
                jobs.append([])
            jobs[-1].append([])
            audio, first, last = utterance.audio, utterance.start, end
        jobs[-1][-1].append(utterance)
    return jobs
