"""Turn packed utterances into the inputs and labels of a Hugging Face CTC model."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ...data import HDFDataset

_IGNORED_LABEL = -100
# In transformers 5.10, the models behind these take the pad token as the labels' padding, and -100 for a label.
_PADDED_WITH_BLANK = ("LasrFeatureExtractor", "ParakeetFeatureExtractor")
_MARKUP = re.compile(r"[<\[].+[>\]]")  # Tokens such as <unk> and [laugh] say nothing about the alphabet's case.


class CTCCollator:
    """Batch utterances from `tensorwrench pack --features waveform` for a Hugging Face CTC model.

    Pass it to `Trainer` as `data_collator`, or to a `DataLoader` as `collate_fn`. A batch holds the feature extractor's
    outputs, and `labels`, which are padded as the model's loss expects.

    If the tokenizer has only capitals, or only small letters, each text is converted to that case. A text that is
    empty, or that it still cannot spell, raises ValueError, since the model would learn to write nothing or `<unk>`.

    Args:
        processor: the model's processor, with its `feature_extractor` and `tokenizer`.
        datasets: the packed files that the batches will come from. Their sample rate and every text are checked now,
            so that no mistake waits until the middle of training.
        normalize: a function that is applied to each text first, for example to remove punctuation.
    """

    def __init__(
        self,
        processor: Any,
        datasets: HDFDataset | Sequence[HDFDataset],
        *,
        normalize: Callable[[str], str] | None = None,
    ) -> None:
        if not (hasattr(processor, "feature_extractor") and hasattr(processor, "tokenizer")):
            raise TypeError(f"processor must have a feature_extractor and a tokenizer, got {type(processor).__name__}")
        self.feature_extractor, self.tokenizer = processor.feature_extractor, processor.tokenizer
        self._normalize = normalize
        alphabet = "".join(token for token in self.tokenizer.get_vocab() if not _MARKUP.fullmatch(token))
        self._convert_case = str.upper if alphabet.isupper() else str.lower if alphabet.islower() else str
        self._not_text = {self.tokenizer.unk_token_id, self.tokenizer.pad_token_id}
        pads_with_blank = type(self.feature_extractor).__name__ in _PADDED_WITH_BLANK
        self._padding = self.tokenizer.pad_token_id if pads_with_blank else _IGNORED_LABEL
        for dataset in datasets if isinstance(datasets, list | tuple) else [datasets]:
            self._check(dataset)

    def __call__(self, items: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        if not all("waveform" in item and "text" in item for item in items):
            raise ValueError(
                "CTCCollator needs each item's waveform and text, which Trainer removes unless TrainingArguments "
                "has remove_unused_columns=False"
            )
        extractor = self.feature_extractor
        waveforms = [np.asarray(item["waveform"], np.float32) for item in items]
        # With the mask, the extractor normalises each waveform without its padding.
        options = {"padding": "longest", "return_attention_mask": True, "return_tensors": "pt"}
        batch = dict(extractor(waveforms, sampling_rate=extractor.sampling_rate, **options))
        if not extractor.return_attention_mask:  # Models such as wav2vec2-base were trained without one.
            del batch["attention_mask"]
        labels = [torch.tensor(self._spell(item["text"], item.get("id"))) for item in items]
        return batch | {"labels": pad_sequence(labels, batch_first=True, padding_value=self._padding)}

    def _check(self, dataset: Any) -> None:
        if not isinstance(dataset, HDFDataset):
            raise TypeError(f"datasets must be an HDFDataset or a list of them, got {type(dataset).__name__}")
        rate = self.feature_extractor.sampling_rate
        remedy = f"pack the corpus with --features waveform --sample-rate {rate}"
        settings = dataset.user_attrs if isinstance(dataset.user_attrs, dict) else {}
        if not {"id", "text", "waveform"} <= set(dataset.column_names):
            raise ValueError(f"{dataset} needs id, text and waveform, but has {dataset.column_names}: {remedy}")
        if settings.get("sample_rate") != rate:
            raise ValueError(f"{dataset} has sample rate {settings.get('sample_rate')}, not the model's: {remedy}")
        for name, text in zip(dataset[:, "id"], dataset[:, "text"], strict=True):
            self._spell(text, name)

    def _spell(self, text: str | None, name: str | None) -> list[int]:
        text = unicodedata.normalize("NFC", str(text or ""))
        text = " ".join((self._normalize(text) if self._normalize else text).split())
        if not text:
            raise ValueError(f"utterance {str(name)!r} has no text to train on; leave it out of the corpus")
        labels = self._encode(text)
        if not self._not_text.isdisjoint(labels):
            unknown = [letter for letter in dict.fromkeys(text) if not self._not_text.isdisjoint(self._encode(letter))]
            raise ValueError(
                f"the model's tokenizer cannot spell {''.join(unknown) or text!r} in utterance {str(name)!r}; correct "
                "the text, or pass CTCCollator a normalize= function that replaces or removes such characters"
            )
        return labels

    def _encode(self, text: str) -> list[int]:
        return self.tokenizer(self._convert_case(text), add_special_tokens=False)["input_ids"]
