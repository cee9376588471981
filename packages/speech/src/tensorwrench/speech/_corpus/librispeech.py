"""Trees laid out as LibriSpeech is: each folder of recordings has a `*.trans.txt`."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from .cells import by_lower_name
from .reading import Reading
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


def read_librispeech(reading: Reading, transcripts: Iterable[Path]) -> Iterator[Row]:
    for path in transcripts:
        files, repeats = by_lower_name(path.parent), list[ValueError]()
        lines = reading.keyed_lines(path, repeats)
        recordings = {name: file for name, file in files.items() if name.endswith(_EXTENSIONS)}
        reading.inputs.update(recordings.values())
        yield from repeats
        for key, (where, text) in lines.items():
            found = (files[name] for extension in _EXTENSIONS if (name := key.lower() + extension) in files)
            audio = next(found, path.parent / f"{key}.flac")
            yield Utterance(key, audio, text, key.partition("-")[0], origin=f"{where} ({key})")
        chapter, listed = path.name.lower().removesuffix(SUFFIX) + "-", set(map(str.lower, lines))
        for name, file in recordings.items():
            if name.startswith(chapter) and name.partition(".")[0] not in listed:
                yield ValueError(f"{file}: it has no line in {path}")
