"""Read the folder of a Hugging Face model "with LM"."""

import json
from pathlib import Path
from typing import Any

from ...core.paths import PathLike, as_path
from .._vocabulary import Vocabulary
from .preparation import as_number

_MODEL_ENDINGS = (".arpa", ".arpa.gz", ".bin", ".binary")


def read_folder(folder: PathLike) -> dict[str, Any]:
    """Return the arguments of its `BeamDecoder`."""
    folder = as_path(folder)
    path = folder / "alphabet.json"
    if not path.is_file():
        raise FileNotFoundError(f'{path} does not exist: folder must be a local copy of a Hugging Face model "with LM"')
    alphabet = _read_object(path)
    labels = alphabet.get("labels")
    if not isinstance(labels, list) or "" not in labels or not all(isinstance(label, str) for label in labels):
        raise ValueError(f'{path}: "labels" must list the classes as strings, with "" for the blank')
    kind: Any = "sentencepiece" if alphabet.get("is_bpe") is True else None
    arguments = _read_model(folder / "language_model") if (folder / "language_model").exists() else {}
    return {"vocabulary": Vocabulary(labels, "", kind=kind), **arguments}


def _read_model(folder: Path) -> dict[str, Any]:
    models = sorted(path for path in folder.iterdir() if path.name.endswith(_MODEL_ENDINGS) and path.name[0] != ".")
    if len(models) != 1:
        found = [path.name for path in models]
        raise ValueError(f"{folder}: must hold one file that ends in {', '.join(_MODEL_ENDINGS)}, but has {found}")
    path = folder / "attrs.json"
    attributes = _read_object(path)
    alpha, beta, offset = (
        as_number(f'"{key}" in {path}', attributes.get(key)) for key in ("alpha", "beta", "unk_score_offset")
    )
    boundary = attributes.get("score_boundary")
    if not isinstance(boundary, bool):
        raise TypeError(f'"score_boundary" in {path} must be true or false, got {boundary!r}')
    # A flat penalty would favour running unknown words together. The usual offset, -10, gives the default.
    return {
        "lm": models[0],
        "alpha": alpha,
        "beta": beta,
        "letter_penalty": -0.075 * offset,
        "score_boundary": boundary,
    }


def _read_object(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path}: is not JSON: {error}") from None
    if not isinstance(content, dict):
        raise ValueError(f"{path}: must hold a JSON object, not {content!r:.80}")
    return content
