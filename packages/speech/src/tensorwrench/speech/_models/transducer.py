"""A pretrained transducer."""

from dataclasses import dataclass, field

import torch

from ...decoding import Vocabulary
from .._detection.cutting import Window
from .._hearing.batching import Plan
from .._hearing.seams import Decoded
from .acoustic import pad_to
from .hotword_matcher import HotwordMatcher
from .network import Network
from .transducer_head import TransducerHead
from .transducer_search import greedy_search, hotword_search

_LEAST_FRAMES = 4


@dataclass(frozen=True)
class TransducerModel:
    """A TDT or RNN-T model, from `load_model`. `transcribe` takes it, but it has no frame scores to align or search.

    Attributes:
        vocabulary: the text of each class.
        sample_rate: of the audio that the model is given.
        frame_samples: the samples from one frame to the next.
    """

    vocabulary: Vocabulary
    sample_rate: int
    frame_samples: int
    _encoder: Network = field(repr=False)
    _head: TransducerHead = field(repr=False)

    def _plan(self, vad: bool) -> Plan:
        return Plan(vad, self._encoder.pool_seconds)

    @torch.no_grad()
    def _decode(self, windows: list[Window], matcher: HotwordMatcher | None) -> list[Decoded]:
        size = self.frame_samples
        encoded = self._encoder.run_all([pad_to(window.samples, _LEAST_FRAMES * size) for window in windows])
        if matcher is None:
            rows = greedy_search(self._head, encoded)
        else:
            rows = [hotword_search(self._head, frames, matcher) for frames in encoded]
        results = []
        for (start, samples), tokens in zip(windows, rows, strict=True):
            end = start + -(-len(samples) // size)
            moved = [
                each._replace(start=min(start + each.start, end - 1), end=min(start + each.end, end)) for each in tokens
            ]
            results.append(Decoded(start, end, moved))
        return results
