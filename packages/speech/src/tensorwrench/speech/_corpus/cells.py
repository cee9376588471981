"""Read the paths, times and texts that every layout has."""

import itertools
import math
import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeGuard

from .utterance import Row, Utterance

SIDES = {"A": 0, "B": 1}  # The channels of a telephone call.

_PATHS_TRIED = 100


def attempt(origin: str, make: Callable[..., Utterance], *arguments: Any) -> Row:
    """Return `make(origin, *arguments)`, or its error with the origin in front."""
    try:
        return make(origin, *arguments)
    except (OSError, ValueError) as error:
        return ValueError(f"{origin}: {error}")


def is_path(written: object) -> TypeGuard[str]:
    return isinstance(written, str) and bool(written.strip()) and "\0" not in written


def resolved(folder: Path, written: str) -> Path:
    return folder / os.path.expanduser(written.strip().replace("\\", "/"))


def folder_holding(paths: Iterable[object], candidates: Sequence[Path]) -> Path:
    """Return the first of `candidates` from which some of the relative `paths` lead to a file, or else the first."""
    relative = (path for path in paths if is_path(path) and not os.path.isabs(path))
    tried = list(itertools.islice(relative, _PATHS_TRIED))
    holding = (folder for folder in candidates if any(os.path.isfile(resolved(folder, path)) for path in tried))
    return next(holding, candidates[0])


def seconds(name: str, value: Any) -> float:
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (OverflowError, TypeError, ValueError):
        number = math.nan
    if not 0 <= number < math.inf:
        raise ValueError(f"{name} must be a number of seconds from 0 up, such as 1.5, got {value!r}")
    return number


def duration_until(start: float, end: Any) -> float:
    if seconds("end", end) <= start:
        raise ValueError(f"end must come after start, which is {start}, got {end}")
    return round(float(end) - start, 9)


def text_of(value: object) -> str | None:
    if not isinstance(value, str | None):
        raise ValueError(f"text must be in quotes, got {value!r}")
    return value


def suffix_of(path: Path) -> str:
    """Return the lower-case extension that names the format: `.tsv` for `a.TSV.gz`."""
    return Path(re.sub(r"\.(gz|gzip|bz2|xz|lzma)$", "", path.name.lower())).suffix


def by_lower_name(folder: Path) -> dict[str, Path]:
    """Return what a folder holds. Of names that differ only in case, the lower-case one wins."""
    return {path.name.lower(): path for path in sorted(folder.iterdir())}
