"""The CTC models of transformers."""

from typing import Any

import torch
from torch import Tensor

from ...core._optional import require
from ...ctc import Vocabulary
from .acoustic import AcousticModel
from .hugging_face_config import read_config

_PROBE_SECONDS = 0.96  # A whole number of frames of 10, 20, 30, 40, 60, 80 or 160 ms.


def load_hugging_face(name: str, device: torch.device) -> AcousticModel:
    transformers = require("transformers", "a Hugging Face model")
    try:
        config = read_config(transformers, name)
        extractor = transformers.AutoFeatureExtractor.from_pretrained(name, trust_remote_code=False)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, config=config, trust_remote_code=False)
        network, loading = _load_quietly(transformers, name, config)
    except Exception as error:  # Each file's reader has errors of its own.
        raise ValueError(f"model {name!r} cannot be loaded: {error}") from error
    # transformers fills these with random numbers. The mask's embedding serves only in training.
    if missing := sorted(key for key in loading["missing_keys"] if not key.endswith("masked_spec_embed")):
        raise ValueError(f"model {name!r} has no weights for {missing[0]}: it must be one that was trained with CTC")
    network.to(device).eval()
    rate = extractor.sampling_rate

    @torch.no_grad()
    def forward(waveform: Tensor) -> Tensor:
        inputs = extractor(waveform.numpy(), sampling_rate=rate, return_tensors="pt")
        return network(**inputs.to(device)).logits[0]

    # Adapters and stacked features change the frame rate, and no setting tells it for every architecture.
    samples = round(_PROBE_SECONDS * rate)
    short, long = (forward(torch.zeros(samples // 2 + more, dtype=torch.float32)) for more in (0, samples))
    frames = len(long) - len(short)
    if frames < 1 or samples % frames:
        raise ValueError(f"model {name!r} gives {frames} frames for {samples} samples, so its frame rate is unclear")
    return AcousticModel(forward, _vocabulary(tokenizer, long.shape[1], config.pad_token_id), rate, samples // frames)


def _load_quietly(transformers: Any, name: str, config: Any) -> tuple[Any, dict[str, Any]]:
    """Its report would alarm about weights that inference does not use."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        return transformers.AutoModelForCTC.from_pretrained(  # `use_kernels` would fetch code from the hub.
            name,
            config=config,
            dtype=torch.float32,
            output_loading_info=True,
            trust_remote_code=False,
            use_kernels=False,
        )
    finally:
        transformers.logging.set_verbosity(verbosity)


def _vocabulary(tokenizer: Any, classes: int, configured_blank: int) -> Vocabulary:
    """A tokenizer may have more tokens than the model has classes, or fewer."""
    tokens = {label: token for token, label in tokenizer.get_vocab().items()}
    for label in tokenizer.all_special_ids:
        tokens[label] = "<special>"
    # In transformers 5, the attribute of a loaded tokenizer is "|" whatever was saved.
    gap = tokenizer.special_tokens_map.get("word_delimiter_token", getattr(tokenizer, "word_delimiter_token", None))
    if gap is not None and str(gap) in tokenizer.get_vocab():
        tokens[tokenizer.get_vocab()[str(gap)]] = " "
    blank = tokenizer.pad_token_id  # The class that the tokenizer's own decoding drops.
    if blank is None or blank >= classes:
        blank = configured_blank
    return Vocabulary([tokens.get(label, "<unused>") for label in range(classes)], blank)
