"""Read the paths, times and lines that every layout has."""

import itertools
import math
import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from ...serialization import load_text
from .utterance import Row, Utterance

_PATHS_TRIED = 100


def attempt(origin: str, make: Callable[..., Utterance], *arguments: Any) -> Row:
    """Return `make(origin, *arguments)`, or its error with the origin in front."""
    try:
        return make(origin, *arguments)
    except ValueError as error:
        return ValueError(f"{origin}: {error}")


def audio_path(folder: Path, written: object) -> Path:
    if not isinstance(written, str) or not written.strip():
        raise ValueError(f"it needs the path of a recording, got {written!r}")
    return folder / os.path.expanduser(written.strip().replace("\\", "/"))


def folder_holding(paths: Iterable[object], candidates: Sequence[Path]) -> Path:
    """Return the first of `candidates` from which some of the relative `paths` lead to a file, or else the first."""
    relative = (path for path in paths if isinstance(path, str) and path.strip() and not os.path.isabs(path))
    tried = list(itertools.islice(relative, _PATHS_TRIED))
    holding = (folder for folder in candidates if any(os.path.isfile(audio_path(folder, path)) for path in tried))
    return next(holding, candidates[0])


def seconds(name: str, value: Any) -> float:
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not 0 <= number < math.inf:
        raise ValueError(f"{name} must be a number of seconds from 0 up, such as 1.5, got {value!r}")
    return number


def duration_until(start: float, end: Any) -> float:
    if seconds("end", end) <= start:
        raise ValueError(f"end must come after start, which is {start}, got {end}")
    return round(float(end) - start, 9)


def keyed_lines(path: Path, encoding: str | None) -> dict[str, tuple[str, str]]:
    """Return, by each line's first word, where the line is and the rest of it."""
    entries: dict[str, tuple[str, str]] = {}
    for number, line in enumerate(re.split(r"\r\n|\r|\n", load_text(path, encoding=encoding)), 1):
        if words := line.lstrip("\ufeff").split(maxsplit=1):  # Joined files keep their byte-order marks.
            if words[0] in entries:
                raise ValueError(f"{path} line {number}: {words[0]!r} is already at {entries[words[0]][0]}")
            entries[words[0]] = f"{path} line {number}", "".join(words[1:]).strip()
    return entries


def suffix_of(path: Path) -> str:
    """Return the lower-case extension that names the format: `.tsv` for `a.TSV.gz`."""
    return Path(re.sub(r"\.(gz|gzip|bz2|xz|lzma)$", "", path.name.lower())).suffix


def by_lower_name(folder: Path) -> dict[str, Path]:
    """Return what a folder holds. Of names that differ only in case, the lower-case one wins."""
    return {path.name.lower(): path for path in sorted(folder.iterdir())}
