"""Tell from a name what kind of model it is."""

import os
from typing import overload

import torch

from ...core.paths import PathLike, as_path
from .acoustic import AcousticModel
from .hugging_face import load_hugging_face
from .transducer import TransducerModel

_DTYPES = (torch.float32, torch.bfloat16, torch.float16)


@overload
def load_model(
    name: PathLike,
    device: torch.device | str | None = None,
    *,
    language: str | None = None,
    dtype: torch.dtype | str = torch.float32,
    ctc_for: str,
) -> AcousticModel: ...
@overload
def load_model(
    name: PathLike,
    device: torch.device | str | None = None,
    *,
    language: str | None = None,
    dtype: torch.dtype | str = torch.float32,
    ctc_for: str | None = None,
) -> AcousticModel | TransducerModel: ...
def load_model(
    name: PathLike,
    device: torch.device | str | None = None,
    *,
    language: str | None = None,
    dtype: torch.dtype | str = torch.float32,
    ctc_for: str | None = None,
) -> AcousticModel | TransducerModel:
    """Load a Hugging Face CTC model or transducer, by name or folder, or the folder that `tensorwrench demo` wrote.

    The first two need transformers. No code from a model is run. A download first states its size on standard error.

    Args:
        device: by default a GPU if there is one.
        language: for a model with an adapter for each language, such as "fra" in MMS, or with a prompt for each, such
            as "fr-FR" in Nemotron. By default it is the one that the model was saved with.
        dtype: float32, bfloat16 or float16, or one of those names.
        ctc_for: a use that needs a CTC model, such as "aligning". A transducer is then refused before its download.
    """
    device = torch.device(("cuda" if torch.cuda.is_available() else "cpu") if device is None else device)
    precision = getattr(torch, dtype, None) if isinstance(dtype, str) else dtype
    if precision not in _DTYPES:
        raise ValueError(f"dtype must be float32, bfloat16 or float16, got {dtype!r}")
    path, text = as_path(name), os.fspath(name)
    if (path / "registry.json").is_file():
        if language is not None:
            raise ValueError(f"model {text!r} has no languages to choose from, but language is {language!r}")
        if precision != torch.float32:
            raise ValueError(f"model {text!r} is the demo's, which runs in float32, but dtype (--dtype) is {dtype}")
        from ..demo import load_recogniser  # It imports the hub and the convolutions, which no other model needs.

        return load_recogniser(path, device).as_acoustic_model()
    if (path / "config.json").is_file():
        return load_hugging_face(str(path), device, language, precision, ctc_for)
    if path.exists() or not isinstance(name, str) or text.startswith(("/", ".", "~")):
        raise FileNotFoundError(
            f"model {text!r} must be a folder with a Hugging Face config.json or with the demo's registry.json"
        )
    return load_hugging_face(text, device, language, precision, ctc_for)
