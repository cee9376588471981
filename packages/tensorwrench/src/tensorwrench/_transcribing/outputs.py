"""Work out which files a command will write, and refuse a bad one before any work."""

import os
import re
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path

from ..speech import Utterance, transcript_format
from .inputs import Source, label_of

NAME = "{name}"

_NOT_IN_FILE_NAME = re.compile(r"[/\\\0]|^\.(?=\.?$)")


def output_paths(pattern: Path, sources: list[Source]) -> list[Path]:
    """Return each recording's file. They are all the same unless `pattern` has `{name}`."""
    transcript_format(pattern, 1 if NAME in str(pattern) else len(sources))
    outputs = [with_name(pattern, source) for source in sources]
    writers: dict[Path, Source] = {}
    for source, output in zip(sources, outputs, strict=True):
        if NAME in str(pattern) and writers.setdefault(output, source) is not source:
            raise ValueError(f"{label_of(writers[output])} and {label_of(source)} would both be written to {output}")
    return outputs


def with_name(pattern: Path, source: Source) -> Path:
    """An id may hold any character, but must not lead into another folder."""
    name = source.id if isinstance(source, Utterance) else Path(source).stem
    return Path(str(pattern).replace(NAME, _NOT_IN_FILE_NAME.sub(lambda each: f"%{ord(each[0]):02x}", name)))


def check_outputs(outputs: Collection[Path], inputs: Iterable[Path]) -> None:
    """Raise ValueError for a file that cannot be written, or that is one of `inputs` under any name."""
    read = {_identity(path) for path in set(inputs)} - {None}
    folders: dict[Path, int] = {}
    for output in dict.fromkeys(outputs):
        try:
            if output.is_dir() or _identity(output) in read:
                raise ValueError(f"-o {output} is {'a folder' if output.is_dir() else 'an input'}: choose another name")
            if output.exists() and not os.access(output, os.W_OK):
                raise ValueError(f"-o {output} is read-only: choose another name")
            if output.exists() and not output.is_file():  # A pipe or a device.
                continue
            real = Path(os.path.realpath(output))
            folder = next(parent for parent in real.parents if parent.exists())
            if folder not in folders:
                tempfile.TemporaryFile(dir=folder).close()
                folders[folder] = os.pathconf(folder, "PC_NAME_MAX") if hasattr(os, "pathconf") else 255
            if max(len(os.fsencode(part)) for part in real.relative_to(folder).parts) > folders[folder]:
                raise ValueError(f"-o {output} has a name of more than {folders[folder]} bytes")
        except OSError as error:
            raise ValueError(f"-o {output} cannot be written: {error.strerror}") from None


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
