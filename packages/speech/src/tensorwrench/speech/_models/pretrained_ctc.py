"""A CTC model that was trained on speech: it is given only speech, and may come with a language model."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from ...decoding import BeamDecoder
from .._hearing.batching import Plan
from .acoustic import AcousticModel
from .hub_files import folder_with_language_model
from .network import Network


@dataclass(frozen=True)
class PretrainedCtcModel(AcousticModel):
    name: str = ""

    def make_decoder(self, **options: Any) -> BeamDecoder:
        return self._own_decoder(options) if options else self._default_decoder

    @functools.cached_property
    def _default_decoder(self) -> BeamDecoder:
        return self._own_decoder({})

    def _own_decoder(self, options: dict[str, Any]) -> BeamDecoder:
        if "lm" in options or (folder := folder_with_language_model(self.name)) is None:
            return BeamDecoder(self.vocabulary, **options)
        try:
            return BeamDecoder.from_pretrained(folder, vocabulary=self.vocabulary, **options)
        except (ImportError, TypeError, ValueError) as error:
            advice = "To go without it, pass --no-lm, or decoder=model.make_decoder(lm=None)"
            raise ValueError(f"with the language model of {self.name!r}: {error}. {advice}") from error

    def _plan(self, vad: bool) -> Plan:
        return Plan(vad, self.forward.pool_seconds if isinstance(self.forward, Network) else 0)

    def _forward_all(self, waveforms: list[Tensor]) -> Sequence[Tensor]:
        return self.forward.run_all(waveforms) if isinstance(self.forward, Network) else super()._forward_all(waveforms)
