"""Keep each finished transcript on disk until the whole command has succeeded."""

import contextlib
import dataclasses
import hashlib
import json
import os
from pathlib import Path
from typing import Any

from ..speech import TimedWord, Transcript, Utterance
from .inputs import Source, path_of
from .outputs import NAME

_VERSION = 1


class Journal:
    """A folder of JSON Lines files. Each process appends to its own, so a kill can cut only that file's last line."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._path = folder / f"{os.urandom(6).hex()}.jsonl"

    def read(self) -> dict[str, Transcript]:
        """Return the transcripts by their keys."""
        transcripts = {}
        for path in sorted(self.folder.glob("*.jsonl")):
            for line in path.read_bytes().splitlines():
                with contextlib.suppress(ValueError):  # The recording of a cut line is heard again.
                    entry = json.loads(line)
                    if entry["version"] == _VERSION:
                        fields = entry["transcript"]
                        words = list(map(TimedWord._make, fields["words"]))
                        transcripts[entry["key"]] = Transcript(**fields | {"words": words})
        return transcripts

    def add(self, key: str, transcript: Transcript) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._path.open("a", encoding="ascii") as file:
            file.write(json.dumps({"version": _VERSION, "key": key, "transcript": vars(transcript)}) + "\n")

    def remove(self) -> None:
        for path in list(self.folder.glob("*.jsonl")):
            path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            self.folder.rmdir()


def journal_folder(pattern: Path, arguments: list[str]) -> Path:
    """Commands that write different recordings into one folder may run side by side, so each has its own journal."""
    if NAME not in str(pattern):
        return pattern.with_name(f"{os.fsdecode(os.fsencode(pattern.name)[:200])}.progress")
    folder = next(parent for parent in pattern.parents if NAME not in str(parent))
    return folder / f".transcribe-{digest([str(pattern), arguments])[:12]}.progress"


def key_of(source: Source, settings: str) -> str:
    """Return what stays the same exactly as long as the recording and the settings do."""
    if isinstance(source, Utterance):
        stretch = dataclasses.replace(source, text=None, speaker=None, origin="")
        return digest([settings, list(map(str, dataclasses.astuple(stretch))), file_state(source.audio)])
    return digest([settings, source, file_state(path_of(source))])


def file_state(path: Path) -> Any:
    """Return the path, size and time of change of a file, or of every file in a folder."""
    try:
        if path.is_dir():
            return [file_state(each) for each in sorted(path.rglob("*")) if each.is_file()]
        status = path.stat()
    except OSError:
        return None
    return os.path.abspath(path), status.st_size, status.st_mtime_ns


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
