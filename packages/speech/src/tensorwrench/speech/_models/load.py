"""Tell from a name what kind of model it is."""

import os

import torch

from ...core.paths import PathLike, as_path
from .acoustic import AcousticModel
from .hugging_face import load_hugging_face


def load_model(
    name: PathLike, device: torch.device | str | None = None, *, language: str | None = None
) -> AcousticModel:
    """Load a Hugging Face CTC model, by name or folder, or the folder that `tensorwrench demo` wrote.

    The first needs transformers. No code from a model is run.
    `device` is by default a GPU if there is one. `language` chooses the adapter and the vocabulary of a model that
    has one for each language, such as "fra" in MMS. By default it is the one that the tokenizer was saved with.
    """
    device = torch.device(("cuda" if torch.cuda.is_available() else "cpu") if device is None else device)
    path, text = as_path(name), os.fspath(name)
    if (path / "registry.json").is_file():
        if language is not None:
            raise ValueError(f"model {text!r} has no languages to choose from, but language is {language!r}")
        from ..demo import load_recogniser  # It imports the hub and the convolutions, which no other model needs.

        return load_recogniser(path, device).as_acoustic_model()
    if (path / "config.json").is_file():
        return load_hugging_face(str(path), device, language)
    if path.exists() or not isinstance(name, str) or text.startswith(("/", ".", "~")):
        raise FileNotFoundError(
            f"model {text!r} must be a folder with a Hugging Face config.json or with the demo's registry.json"
        )
    return load_hugging_face(text, device, language)
