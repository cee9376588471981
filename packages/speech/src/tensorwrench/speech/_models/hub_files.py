"""Find a model's large files on the Hugging Face hub, and say what a download will fetch."""

import os
import re
import sys
from pathlib import Path

from ...core._optional import require

_WEIGHTS = (r"model(-\d+-of-\d+)?\.safetensors", r"pytorch_model(-\d+-of-\d+)?\.bin")  # The first is preferred.
_LANGUAGE_MODEL = r"language_model/(attrs\.json|[^/]+\.(arpa|arpa\.gz|bin|binary))"


def announce_download(name: str) -> None:
    """Say how large the weights are, unless they are on this machine."""
    if os.path.isdir(name) or any(_matching(pattern, _cached_files(name)) for pattern in _WEIGHTS):
        return
    files = _listed_files(name)
    if weights := _matching(_WEIGHTS[0], files) or _matching(_WEIGHTS[1], files):
        _announce(name, name, weights)


def folder_with_language_model(name: str) -> Path | None:
    """Return the model's folder if it has a `language_model`, which is fetched if need be."""
    if os.path.isdir(name):
        return Path(name) if Path(name, "language_model").is_dir() else None
    utils = require("transformers", "a Hugging Face model").utils
    alphabet = utils.cached_file(name, "alphabet.json", _raise_exceptions_for_missing_entries=False)
    if alphabet is None:
        return None
    if len(_matching(_LANGUAGE_MODEL, _cached_files(name))) < 2:  # The n-grams and their weights.
        if not (files := _matching(_LANGUAGE_MODEL, _listed_files(name))):
            return None
        _announce(f"the language model of {name}", name, files)
        for file in files:
            utils.cached_file(name, file)
    return Path(alphabet).parent


def _matching(pattern: str, files: list[str]) -> list[str]:
    return [file for file in files if re.fullmatch(pattern, file)]


def _cached_files(name: str) -> list[str]:
    config = require("huggingface_hub", "a Hugging Face model").try_to_load_from_cache(name, "config.json")
    if not isinstance(config, str):
        return []
    folder = Path(config).parent
    return [path.relative_to(folder).as_posix() for path in folder.rglob("*")]


def _listed_files(name: str) -> list[str]:
    hub = require("huggingface_hub", "a Hugging Face model")
    try:
        return [file.rfilename for file in hub.model_info(name).siblings or ()]
    except Exception as error:  # Its HTTP library has errors of its own.
        raise OSError(
            f"some files of {name!r} are not on this machine, and the hub does not list them: {error}"
        ) from error


def _announce(what: str, name: str, files: list[str]) -> None:
    hub = require("huggingface_hub", "a Hugging Face model")
    size = sum(hub.get_hf_file_metadata(hub.hf_hub_url(name, file)).size or 0 for file in files)
    amount = f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.3g} MB"
    print(f"Downloading {what} ({amount}) from Hugging Face to {hub.constants.HF_HUB_CACHE}", file=sys.stderr)
