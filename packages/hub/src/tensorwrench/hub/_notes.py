"""The small JSON files that describe a partial or a finished download."""

import json
import logging
from collections.abc import Mapping
from pathlib import Path
from types import UnionType
from typing import Any

from ..core.atomic import atomic_write

VERSION = 1

_log = logging.getLogger(__name__)


def write_note(path: Path, fields: Mapping[str, Any]) -> None:
    path.unlink(missing_ok=True)  # Never write through a link.
    with atomic_write(path, "w") as file:
        json.dump({"version": VERSION, **fields}, file)


def read_note(path: Path, types: Mapping[str, type | UnionType]) -> dict[str, Any] | None:
    """Return the fields that `types` lists, or None if the note is missing, damaged or from a newer release."""
    try:
        note = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    if not isinstance(note, dict):
        return None
    if note.get("version") != VERSION:
        _log.warning("Ignoring %s: it has version %r, and this release reads %d", path, note.get("version"), VERSION)
        return None
    if not all(key in note and isinstance(note[key], kind) for key, kind in types.items()):
        return None
    return {key: note[key] for key in types}
