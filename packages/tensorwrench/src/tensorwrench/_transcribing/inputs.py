"""Turn the AUDIO arguments into recordings."""

import re
from collections.abc import Callable
from pathlib import Path

from ..speech import Utterance, read_corpus

Source = str | Utterance  # A recording's path as it was typed, or an utterance of a corpus.

_MANIFEST = re.compile(r"wav\.scp|.*\.(csv|tsv|txt|json|jsonl|manifest)(\.(gz|gzip|bz2|xz|lzma))?", re.I | re.S)


def read_sources(
    arguments: list[str], encoding: str | None, on_bad_row: Callable[[ValueError], object]
) -> list[Source]:
    """A folder is a corpus, and so is a file that is named as a manifest is. What is named twice counts once."""
    sources: dict[str, Source] = {}
    for argument in dict.fromkeys(arguments):
        path = Path(argument).expanduser()
        found: list[Source] = [argument]
        if path.is_dir() or _MANIFEST.fullmatch(path.name):
            found = [*read_corpus(path, encoding=encoding, on_bad_row=on_bad_row)]
            if not found:
                raise ValueError(f"{argument} has no rows that make an utterance")
        for source in found:
            if (other := sources.setdefault(label_of(source), source)) is not source:
                first, second = (each.origin if isinstance(each, Utterance) else each for each in (other, source))
                raise ValueError(f"{first} and {second} both have the id {label_of(source)!r}: transcribe them apart")
    return list(sources.values())


def label_of(source: Source) -> str:
    return source.id if isinstance(source, Utterance) else source


def path_of(source: Source) -> Path:
    return source.audio if isinstance(source, Utterance) else Path(source).expanduser()
