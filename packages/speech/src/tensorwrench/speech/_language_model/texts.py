"""Read the text that a language model is estimated from."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from ...serialization import iter_text
from .._corpus.cells import suffix_of
from .._corpus.librispeech import SUFFIX as LIBRISPEECH_SUFFIX
from .._corpus.names import JSON_SUFFIXES, TABLE_SUFFIXES, TRANSCRIPT_SUFFIXES


def is_corpus(path: Path) -> bool:
    """Tell whether a path holds more than the text: ids, paths or times."""
    name = path.name.lower()
    if path.is_dir() or name == "wav.scp" or name.endswith(LIBRISPEECH_SUFFIX):
        return True
    is_kaldis_text = name == "text" and any(path.with_name(other).exists() for other in ("wav.scp", "utt2spk"))
    return is_kaldis_text or suffix_of(path) in (*JSON_SUFFIXES, *TABLE_SUFFIXES, *TRANSCRIPT_SUFFIXES)


def read_lines(path: Path, encoding: str | None, advance: Callable[[int], object]) -> Iterator[str]:
    """Yield strings of whole lines. `advance` is given the number of the file's bytes that each took."""
    if is_corpus(path):
        from .._scoring.files import read_entries  # Its imports take as long as a small text does.

        entries = read_entries("texts", path, encoding, is_hypothesis=False)
        yield from (" ".join(entry.text.splitlines()) + "\n\n" for entry in entries)
        advance(size_of(path))
        return
    with path.open("rb") as file:
        position = 0
        for lines in iter_text(file, encoding=encoding):
            yield lines.replace("\ufeff", "")  # Joined files keep their byte-order marks.
            before, position = position, file.tell() if file.seekable() else position + len(lines)
            advance(position - before)


def size_of(path: Path) -> int:
    return 0 if path.is_dir() else os.path.getsize(path)
