"""Which back end handles which file name."""

import functools
import re
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

from ..core import as_builtin as as_builtin
from ._compression import SUFFIX
from ._dispatch import on_first_use

SavingBackend: TypeAlias = Literal[
    "csv", "json", "jsonl", "h5py", "numpy", "pickle", "safetensors", "torch", "torchaudio", "yaml"
]

# Each back end's module, what follows `dump_` and `load_` in its functions' names, and its extensions.
_FORMATS: dict[SavingBackend, tuple[str, str, str]] = {
    "csv": ("csv", "csv", "tsv csv"),
    "json": ("json", "json", "json"),
    "jsonl": ("jsonl", "jsonl", "jsonl"),
    "pickle": ("pickle", "pickle", "pkl pickle"),
    "torch": ("torch", "torch", "torch ckpt pth pt"),
    "h5py": ("hdf", "hdf", "h5 hdf hdf5"),
    "numpy": ("numpy", "ndarray", "npz npy"),
    "safetensors": ("safetensors", "safetensors", "safetensors"),
    "torchaudio": ("audio", "audio", "mp3 wav aac ogg opus flac m4a mp4 mkv webm"),
    "yaml": ("yaml", "yaml", "yml yaml"),
}

# Callers may add patterns of their own, with a back end that they add to DUMP_FNS and LOAD_FNS.
PATTERN_TO_BACKEND: dict[str, str] = {
    rf"^.+\.{extension}$": backend for backend, (*_, listed) in _FORMATS.items() for extension in listed.split()
}
BACKEND_TO_PATTERN: dict[str, str] = {backend: pattern for pattern, backend in PATTERN_TO_BACKEND.items()}


def _functions(verb: str) -> dict[str, Callable[..., Any]]:
    return {backend: on_first_use(module, f"{verb}_{noun}") for backend, (module, noun, _) in _FORMATS.items()}


def _backend_for(name: str) -> str:
    """Return the back end for a file name, in any letter case. `.csv.gz` is CSV, and the unknown is torch."""
    for pattern, backend in _compiled(tuple(PATTERN_TO_BACKEND.items())):
        if pattern.match(name):
            return backend
    return _backend_for(name[: suffix.start()]) if (suffix := SUFFIX.search(name)) else "torch"


@functools.lru_cache(maxsize=1)
def _compiled(patterns: tuple[tuple[str, str], ...]) -> list[tuple[re.Pattern[str], str]]:
    return [(re.compile(pattern, re.IGNORECASE | re.DOTALL), backend) for pattern, backend in patterns]
