"""Load the CTC models and the transducers of transformers."""

import difflib
from typing import Any

import torch

from ...core._optional import require
from .hub_files import announce_download
from .hugging_face_config import kind_of, read_config
from .hugging_face_labels import make_vocabulary, read_languages
from .network import Network
from .pretrained_ctc import PretrainedCtcModel
from .transducer import TransducerModel
from .transducer_head import TransducerHead

_PROBE_SECONDS = 0.96  # A whole number of frames of 10, 20, 30, 40, 60, 80 or 160 ms.


def load_hugging_face(
    name: str, device: torch.device, language: str | None, dtype: torch.dtype, ctc_for: str | None
) -> PretrainedCtcModel | TransducerModel:
    transformers = require("transformers", "a Hugging Face model")
    try:
        config = read_config(transformers, name)
    except Exception as error:  # Each file's reader has errors of its own.
        raise ValueError(f"model {name!r} cannot be loaded: {error}") from error
    kind = kind_of(transformers, type(config)) or ""
    if ctc_for is not None and kind != "CTC":
        raise needs_ctc(ctc_for, f"model {name!r}")
    try:
        extractor = transformers.AutoFeatureExtractor.from_pretrained(name, trust_remote_code=False)
        options = _encoder_options(transformers, name, config, language)
        languages = read_languages(transformers, name)
        tokenizer = _load_tokenizer(
            transformers, name, config, None if "prompt_ids" in options else language, languages
        )
        announce_download(name)
        module, loading = _load_quietly(transformers, name, config, kind, dtype)
        if languages:
            _load_adapter(module, tokenizer.target_lang, len(languages))
    except Exception as error:
        raise ValueError(f"model {name!r} cannot be loaded: {error}") from error
    # transformers fills these with random numbers. The mask's embedding serves only in training.
    if missing := sorted(key for key in loading["missing_keys"] if not key.endswith("masked_spec_embed")):
        raise ValueError(f"model {name!r} has no weights for {missing[0]}: it must be one that was trained with {kind}")
    network, rate = Network(module.to(device).eval(), extractor, kind == "CTC", options), extractor.sampling_rate

    # Adapters and stacked features change the frame rate, and no setting tells it for every architecture.
    samples = round(_PROBE_SECONDS * rate)
    short, long = (network(torch.zeros(samples // 2 + more, dtype=torch.float32)) for more in (0, samples))
    frames = len(long) - len(short)
    if frames < 1 or samples % frames:
        raise ValueError(f"model {name!r} gives {frames} frames for {samples} samples, so its frame rate is unclear")
    try:
        classes = long.shape[1] if kind == "CTC" else config.vocab_size
        vocabulary = make_vocabulary(tokenizer, config, classes, int(long.argmax(1).mode().values))
    except ValueError as error:
        raise ValueError(f"model {name!r} cannot be loaded: {error}") from error
    if kind == "CTC":
        return PretrainedCtcModel(network, vocabulary, rate, samples // frames, name=name)
    return TransducerModel(vocabulary, rate, samples // frames, network, TransducerHead(module))


def needs_ctc(purpose: str, model: str) -> ValueError:
    return ValueError(f"{purpose} needs a CTC model, such as nvidia/parakeet-ctc-0.6b, but {model} is a transducer")


def _load_tokenizer(transformers: Any, name: str, config: Any, language: str | None, languages: list[str]) -> Any:
    if language is not None and not languages:
        raise ValueError(f"it has no languages to choose from, so language must be left out, got {language!r}")
    saved = transformers.models.auto.tokenization_auto.get_tokenizer_config(name).get("target_lang")
    chosen = saved if language is None else language
    if languages and chosen not in languages:
        raise _unknown_language(chosen, languages)
    options = {"target_lang": saved or chosen} if languages else {}
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, config=config, trust_remote_code=False, **options)
    if languages:
        tokenizer.set_target_lang(chosen)  # Unlike loading, this drops the saved language's added tokens.
    return tokenizer


def _encoder_options(transformers: Any, name: str, config: Any, language: str | None) -> dict[str, int]:
    """Nemotron's processor says how far it looks ahead, and numbers its languages. With "auto" it detects them."""
    if not config.model_type.startswith("nemotron"):
        return {}
    processor = transformers.AutoProcessor.from_pretrained(name, config=config, trust_remote_code=False)
    options = {"num_lookahead_tokens": processor.default_num_lookahead_tokens}
    if prompts := getattr(processor, "prompt_dictionary", None):
        if (language or "auto") not in prompts:
            raise _unknown_language(language, list(prompts))
        options["prompt_ids"] = prompts[language or "auto"]
    return options


def _unknown_language(language: str | None, languages: list[str]) -> ValueError:
    closest = ", ".join(difflib.get_close_matches(language or "", languages, n=10, cutoff=0))
    return ValueError(f"language (--language) must be one of its {len(languages)}, such as {closest}, got {language!r}")


def _load_adapter(network: Any, language: str, languages: int) -> None:
    """Nothing records which language the main weights are of, so they serve only if there is just one."""
    try:
        if getattr(network.config, "adapter_attn_dim", None) is None:
            raise OSError(f"it has no adapters, so its weights may not be those of language {language!r}")
        network.load_adapter(language)
    except OSError:
        if languages > 1:
            raise


def _load_quietly(
    transformers: Any, name: str, config: Any, kind: str, dtype: torch.dtype
) -> tuple[Any, dict[str, Any]]:
    """Its report would alarm about weights that inference does not use."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        return getattr(
            transformers, f"AutoModelFor{kind}"
        ).from_pretrained(  # `use_kernels` would fetch code from the hub.
            name,
            config=config,
            dtype=dtype,
            output_loading_info=True,
            trust_remote_code=False,
            use_kernels=False,
        )
    finally:
        transformers.logging.set_verbosity(verbosity)
