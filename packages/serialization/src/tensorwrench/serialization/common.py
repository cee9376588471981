"""Which back end handles which file name."""

import functools
import re
from typing import Literal, TypeAlias

from ..core import as_builtin as as_builtin
from ._compression import SUFFIX

SavingBackend: TypeAlias = Literal[
    "csv", "json", "jsonl", "h5py", "numpy", "pickle", "safetensors", "torch", "torchaudio", "yaml"
]

_EXTENSIONS: dict[SavingBackend, str] = {
    "csv": "tsv csv",
    "json": "json",
    "jsonl": "jsonl",
    "pickle": "pkl pickle",
    "torch": "torch ckpt pth pt",
    "h5py": "h5 hdf hdf5",
    "numpy": "npz npy",
    "safetensors": "safetensors",
    "torchaudio": "mp3 wav aac ogg opus flac m4a mp4 mkv webm",
    "yaml": "yml yaml",
}

# Callers may add patterns of their own, with a back end that they add to DUMP_FNS and LOAD_FNS.
PATTERN_TO_BACKEND: dict[str, str] = {
    rf"^.+\.{extension}$": backend for backend, extensions in _EXTENSIONS.items() for extension in extensions.split()
}
BACKEND_TO_PATTERN: dict[str, str] = {backend: pattern for pattern, backend in PATTERN_TO_BACKEND.items()}


def _backend_for(name: str) -> str:
    """Return the back end for a file name, in any letter case. `.csv.gz` is CSV, and the unknown is torch."""
    for pattern, backend in _compiled(tuple(PATTERN_TO_BACKEND.items())):
        if pattern.match(name):
            return backend
    return _backend_for(name[: suffix.start()]) if (suffix := SUFFIX.search(name)) else "torch"


@functools.lru_cache(maxsize=1)
def _compiled(patterns: tuple[tuple[str, str], ...]) -> list[tuple[re.Pattern[str], str]]:
    return [(re.compile(pattern, re.IGNORECASE | re.DOTALL), backend) for pattern, backend in patterns]
