"""Turn utterances into items, in jobs that a worker can take."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import IterableDataset, get_worker_info

from ...nn.functional import log_mel
from ...serialization import AudioReader
from .._corpus.sound import read_utterance
from .._corpus.utterance import Utterance

Features = Callable[[Utterance, torch.Tensor, int], Mapping[str, Any]]

_BATCH_SIZE = 16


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


Result = Extracted | str  # The text says what is wrong with the utterance.


@dataclass
class Extraction(IterableDataset):
    """Yields batches of results, each with its utterance's place in `utterances`.

    A recording is decoded once, by one worker, from its first utterance to its last, wherever the corpus lists them.
    """

    utterances: Sequence[Utterance]
    features: Features
    sample_rate: int | None
    mono: bool
    track: int | None

    def __post_init__(self) -> None:
        places: dict[Path, list[int]] = {}
        for place, utterance in enumerate(self.utterances):
            places.setdefault(utterance.audio, []).append(place)
        self.jobs: list[list[list[int]]] = []  # Each job is some recordings, and each of those its places in time.
        for recording in places.values():
            if not self.jobs or sum(map(len, self.jobs[-1])) >= _BATCH_SIZE:
                self.jobs.append([])
            self.jobs[-1].append(sorted(recording, key=lambda place: self.utterances[place].start))

    def __iter__(self) -> Iterator[list[tuple[int, Result]]]:
        worker = get_worker_info()
        for job in self.jobs if worker is None else self.jobs[worker.id :: worker.num_workers]:
            results = itertools.chain.from_iterable(map(self._results, job))
            while batch := list(itertools.islice(results, _BATCH_SIZE)):
                yield batch

    def _results(self, places: list[int]) -> Iterator[tuple[int, Result]]:
        utterances = [self.utterances[place] for place in places]
        try:
            audio = AudioReader(utterances[0].audio, sample_rate=self.sample_rate, track=self.track)
        except (OSError, ValueError) as error:
            yield from zip(places, [_problem(utterance, error) for utterance in utterances], strict=True)
            return
        with audio:
            for place, utterance, following in zip(places, utterances, [*utterances[1:], None], strict=True):
                try:
                    waveform = read_utterance(audio, utterance, self.mono, following)
                    result: Result = self._item(utterance, waveform, audio.sample_rate)
                except (OSError, ValueError) as error:
                    result = _problem(utterance, error)
                yield place, result

    def _item(self, utterance: Utterance, waveform: torch.Tensor, rate: int) -> Extracted:
        if not waveform.numel() or not np.isfinite(waveform.numpy()).all():
            raise ValueError(f"{utterance.audio} is empty or holds samples that are not finite")
        item = {"id": utterance.id, "text": utterance.text, **self.features(utterance, waveform, rate)}
        return Extracted(item, waveform.shape[1] / rate)


def _problem(utterance: Utterance, error: Exception) -> str:
    return f"{utterance.origin or utterance.id}: {error}"
