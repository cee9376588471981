"""Trees laid out as LibriSpeech is: each folder of recordings has a `*.trans.txt`."""

import os
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

from .cells import by_lower_name, keyed_lines
from .utterance import Row, Utterance

SUFFIX = ".trans.txt"
_EXTENSIONS = (".flac", ".wav", ".opus", ".ogg", ".mp3")


def find_transcripts(root: Path) -> list[Path]:
    found, visited = [], set()
    for folder, below, names in os.walk(root, onerror=_raise, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            below.clear()
            continue
        visited.add(real)
        below.sort()
        # macOS leaves a file ._NAME beside each one that it copies.
        found += [Path(folder, name) for name in sorted(names) if name.lower().endswith(SUFFIX) and name[0] != "."]
    return found


def _raise(error: OSError) -> None:
    raise error


def read_librispeech(transcripts: Iterable[Path], encoding: str | None) -> Iterator[Row]:
    for path in transcripts:
        files, lines = by_lower_name(path.parent), keyed_lines(path, encoding)
        for key, (where, text) in lines.items():
            found = (files[name] for extension in _EXTENSIONS if (name := key.lower() + extension) in files)
            audio = next(found, path.parent / f"{key}.flac")
            yield Utterance(key, audio, text, key.partition("-")[0], origin=f"{where} ({key})")
        chapter = path.name.lower().removesuffix(SUFFIX) + "-"
        recordings = {Path(name).stem for name in files if name.startswith(chapter) and name.endswith(_EXTENSIONS)}
        if unlisted := sorted(recordings - set(map(str.lower, lines))):
            warnings.warn(f"{path} has no line for the recordings {unlisted}, so they are left out", stacklevel=3)
