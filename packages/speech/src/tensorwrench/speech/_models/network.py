"""Run a transformers network on waveforms, in padded batches where padding changes no result."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from .layouts import keep_channels_last

# The seconds of padded audio in a batch. On a CPU the windows gain by sharing one pass over the weights.
_CPU_BATCH_SECONDS, _GPU_BATCH_SECONDS = 32, 300
_BATCHES_IN_POOL = 4  # So many are sorted by length together.
_MOST_PADDING = 0.15  # As a share of a batch.

_PARAKEETS = ("parakeet_ctc", "parakeet_rnnt", "parakeet_tdt")
_MASKED_WITH_LAYER_NORM = ("wav2vec2", "hubert", "wavlm")  # With group norm, they take statistics over the padding.


class Network:
    """Maps a waveform to a CTC model's logits, or to what a transducer's encoder gives its joint network."""

    def __init__(self, module: Any, extractor: Any, is_ctc: bool, options: dict[str, int]) -> None:
        self._module, self._extractor, self._is_ctc, self._options = module, extractor, is_ctc, options
        self._dtype, config = module.dtype, module.config
        self._ignores_padding = config.model_type in _PARAKEETS or (
            config.model_type in _MASKED_WITH_LAYER_NORM
            and config.feat_extract_norm == "layer"
            and extractor.return_attention_mask
            and not getattr(config, "add_adapter", False)
            and not getattr(config, "conv_pos_batch_norm", False)
        )
        self._batch_seconds = _CPU_BATCH_SECONDS if module.device.type == "cpu" else _GPU_BATCH_SECONDS
        if module.device.type == "cpu" and config.model_type in _PARAKEETS:
            keep_channels_last(module)

    @property
    def pool_seconds(self) -> float:
        """How much audio `run_all` should be given at once. A transducer's search always gains from a batch."""
        return _BATCHES_IN_POOL * self._batch_seconds if self._ignores_padding or not self._is_ctc else 0

    def __call__(self, waveform: Tensor) -> Tensor:
        return self._run([waveform])[0]

    def run_all(self, waveforms: list[Tensor]) -> list[Tensor]:
        results: dict[int, Tensor] = {}
        for batch in self._batches([len(waveform) for waveform in waveforms]):
            results.update(zip(batch, self._run([waveforms[index] for index in batch]), strict=True))
        return [results[index] for index in range(len(waveforms))]

    def _batches(self, lengths: list[int]) -> Iterator[list[int]]:
        limit = self._batch_seconds * self._extractor.sampling_rate if self._ignores_padding else 0
        batch: list[int] = []
        for index in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True):
            if batch:
                padded, real = (len(batch) + 1) * lengths[batch[0]], sum(lengths[each] for each in (*batch, index))
                if padded > limit or real < (1 - _MOST_PADDING) * padded:
                    yield batch
                    batch = []
            batch.append(index)
        yield batch

    @torch.no_grad()
    def _run(self, waveforms: list[Tensor]) -> list[Tensor]:
        module, arrays = self._module, [waveform.numpy() for waveform in waveforms]
        options = {"sampling_rate": self._extractor.sampling_rate, "return_tensors": "pt"}
        if len(arrays) == 1:
            inputs = self._extractor(arrays[0], **options)
        else:
            inputs = self._extractor(arrays, padding="longest", **options)
        inputs = inputs.to(device=module.device, dtype=self._dtype)
        inputs = {**inputs, **self._options}
        if "prompt_ids" in inputs:
            inputs["prompt_ids"] = torch.full((len(arrays),), inputs["prompt_ids"], device=module.device)
        if not self._is_ctc:
            encoded = module.get_audio_features(**inputs)
            outputs, lengths = encoded.pooler_output, encoded.attention_mask.sum(1)
        elif not self._ignores_padding:
            return list(module(**inputs).logits)
        else:
            is_parakeet = module.config.model_type in _PARAKEETS
            count = module._get_subsampling_output_length if is_parakeet else module._get_feat_extract_output_lengths
            outputs, lengths = module(**inputs).logits, count(inputs["attention_mask"].sum(1))
        return [row[:length] for row, length in zip(outputs, lengths.tolist(), strict=True)]
