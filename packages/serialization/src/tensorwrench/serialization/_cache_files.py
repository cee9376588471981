"""Notice edits to files: those that are arguments, and the sources of modules that are imported by a computed name."""

import hashlib
import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from ..core._fingerprint.code import is_library
from ..core.atomic import atomic_write

_SOURCES_VERSION = 1
_CLOCK_TICK = 0.02  # In seconds. Two writes to a file that are further apart get different times.

# For each source file, its module's spec, which a reload replaces, and the hash of the loaded text if that is known.
_loaded: dict[str, tuple[object, str | None]] = {}


def file_stamp(path: str) -> tuple[int, ...] | None:
    """Return numbers that change when the file is written or replaced, or None if there is no file."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    if abs(time.time() - status.st_ctime) < _CLOCK_TICK:  # One more write could still get the same time.
        time.sleep(_CLOCK_TICK)
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def sources_path(entry: Path) -> Path:
    return entry.with_name(f".{entry.name}.sources.json")


@contextmanager
def watch_sources() -> Iterator[dict[str, str | None]]:
    """Yield a dict that ends up with the hash of each of the user's modules as it was loaded, or None if unknown."""
    _hash_loaded_modules(edited_after=float("inf"))
    start, hashes = time.time(), dict[str, str | None]()
    time.sleep(_CLOCK_TICK)
    yield hashes
    hashes.update(_hash_loaded_modules(edited_after=start))


def _hash_loaded_modules(edited_after: float) -> dict[str, str | None]:
    hashes = {}
    for module in sys.modules.copy().values():
        file = vars(module).get("__file__") if type(module) is ModuleType else None
        if not file or module.__name__ == "__main__" or is_library(module) or not os.access(file, os.R_OK):
            continue
        if file not in _loaded or _loaded[file][0] is not module.__spec__:
            digest = _hash(file)
            edited = os.stat(file).st_ctime > edited_after or _is_newer_than_bytecode(module)
            _loaded[file] = module.__spec__, None if edited else digest
        hashes[file] = _loaded[file][1]
    return hashes


def _is_newer_than_bytecode(module: ModuleType) -> bool:
    """Tell whether the source was edited after its import, which brings its `.pyc` up to date where Python can."""
    spec = module.__spec__
    if sys.dont_write_bytecode or not spec or type(spec.loader) is not SourceFileLoader or not spec.cached:
        return False
    return os.access(spec.cached, os.W_OK) and os.path.getmtime(spec.cached) < os.path.getmtime(spec.loader.path)


def record_sources(entry: Path, hashes: dict[str, str | None]) -> None:
    with atomic_write(sources_path(entry), "w") as file:
        json.dump({"version": _SOURCES_VERSION, "sha256": hashes}, file)


def sources_are_unchanged(entry: Path) -> bool:
    try:
        record = json.loads(sources_path(entry).read_bytes())
        return record["version"] == _SOURCES_VERSION and all(_hash(f) == old for f, old in record["sha256"].items())
    except (OSError, ValueError, LookupError, TypeError):
        return False


def _hash(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
