"""The CTC models of transformers."""

import difflib
from typing import Any

import torch
from torch import Tensor

from ...core._optional import require
from .acoustic import AcousticModel
from .hugging_face_config import read_config
from .hugging_face_labels import make_vocabulary, read_languages

_PROBE_SECONDS = 0.96  # A whole number of frames of 10, 20, 30, 40, 60, 80 or 160 ms.


def load_hugging_face(name: str, device: torch.device, language: str | None) -> AcousticModel:
    transformers = require("transformers", "a Hugging Face model")
    try:
        config = read_config(transformers, name)
        extractor = transformers.AutoFeatureExtractor.from_pretrained(name, trust_remote_code=False)
        languages = read_languages(transformers, name)
        tokenizer = _load_tokenizer(transformers, name, config, language, languages)
        network, loading = _load_quietly(transformers, name, config)
        if languages:
            _load_adapter(network, tokenizer.target_lang, len(languages))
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
    try:
        vocabulary = make_vocabulary(tokenizer, config, long.shape[1], int(long.argmax(1).mode().values))
    except ValueError as error:
        raise ValueError(f"model {name!r} cannot be loaded: {error}") from error
    return AcousticModel(forward, vocabulary, rate, samples // frames)


def _load_tokenizer(transformers: Any, name: str, config: Any, language: str | None, languages: list[str]) -> Any:
    if language is not None and not languages:
        raise ValueError(f"it has no languages to choose from, so language must be left out, got {language!r}")
    saved = transformers.models.auto.tokenization_auto.get_tokenizer_config(name).get("target_lang")
    chosen = saved if language is None else language
    if languages and chosen not in languages:
        closest = difflib.get_close_matches(chosen or "", languages, n=10, cutoff=0)
        raise ValueError(
            f"language (--language) must be one of its {len(languages)}, such as {', '.join(closest)}, got {chosen!r}"
        )
    options = {"target_lang": saved or chosen} if languages else {}
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, config=config, trust_remote_code=False, **options)
    if languages:
        tokenizer.set_target_lang(chosen)  # Unlike loading, this drops the saved language's added tokens.
    return tokenizer


def _load_adapter(network: Any, language: str, languages: int) -> None:
    """Nothing records which language the main weights are of, so they serve only if there is just one."""
    try:
        if getattr(network.config, "adapter_attn_dim", None) is None:
            raise OSError(f"it has no adapters, so its weights may not be those of language {language!r}")
        network.load_adapter(language)
    except OSError:
        if languages > 1:
            raise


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
