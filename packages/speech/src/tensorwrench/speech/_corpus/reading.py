"""The state of one reading of a corpus."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from ...serialization import load_text
from .cells import is_path, resolved

KeyedLines = dict[str, tuple[str, str]]  # By each line's first word: where the line is, and the rest of it.


@dataclass
class Reading:
    """Every file of a corpus is named through this, so `inputs` has them all, also those of bad rows."""

    encoding: str | None
    inputs: set[Path] = field(default_factory=set)
    needs_sound: bool = True  # Without it no recording is opened, and starts serve only to put utterances in order.

    def file(self, folder: Path, written: object, holding: str = "a recording") -> Path:
        if not is_path(written):
            raise ValueError(f"it needs the path of {holding}, got {written!r}")
        path = resolved(folder, written)
        self.inputs.add(path)
        return path

    def lines(self, path: Path) -> list[str]:
        self.inputs.add(path)
        lines = re.split(r"\r\n|\r|\n", load_text(path, encoding=self.encoding))
        return [line.lstrip("\ufeff") for line in lines]  # Joined files keep their byte-order marks.

    def keyed_lines(self, path: Path, repeats: list[ValueError]) -> KeyedLines:
        """A line whose first word was met before goes to `repeats`."""
        entries: KeyedLines = {}
        for number, line in enumerate(self.lines(path), 1):
            if not (words := line.split(maxsplit=1)):
                continue
            if words[0] in entries:
                repeats.append(ValueError(f"{path} line {number}: {words[0]!r} is already at {entries[words[0]][0]}"))
            else:
                entries[words[0]] = f"{path} line {number}", "".join(words[1:]).strip()
        return entries
