"""Recognise a corpus's layout, and read it."""

import errno
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ...core.paths import PathLike, as_path
from ...serialization import load_jsonl
from . import librispeech
from .cells import by_lower_name, suffix_of
from .kaldi import read_kaldi
from .lhotse import is_cut, read_cuts
from .manifest import read_nemo
from .table import read_table
from .utterance import Row, Utterance

_JSON = (".json", ".jsonl", ".manifest")


def read_corpus(
    path: PathLike,
    *,
    encoding: str | None = None,
    on_bad_row: Callable[[ValueError], object] | None = None,
    **csv_options: Any,
) -> list[Utterance]:
    """Return the utterances of a corpus, in its own order. No recording is opened, and no command is run.

    Args:
        path: a CSV or TSV manifest, a Common Voice table, a NeMo manifest, a file of lhotse's cuts, a Kaldi data
            folder, or a LibriSpeech tree.
        encoding: of its text files, if they are not Unicode.
        on_bad_row: is given the error of each row that makes no utterance. By default the first is raised.
        csv_options: passed to `load_csv` for a table, as in `skiprows=2`.

    >>> _ = Path("train.csv").write_text("path,text,speaker\\nclips/a.wav,hello,ann\\n")
    >>> (utterance,) = read_corpus("train.csv")
    >>> utterance.id, utterance.audio.name, utterance.text, utterance.speaker
    ('a', 'a.wav', 'hello', 'ann')
    """
    utterances: dict[str, Utterance] = {}
    for row in _rows(as_path(path).absolute(), encoding, csv_options):
        if isinstance(row, Utterance) and row.id in utterances:
            row = ValueError(f"{row.origin}: the id {row.id!r} is already that of {utterances[row.id].origin}")
        if isinstance(row, Utterance):
            utterances[row.id] = row
        elif on_bad_row is None:
            raise row
        else:
            on_bad_row(row)
    return list(utterances.values())


def _rows(path: Path, encoding: str | None, csv_options: dict[str, Any]) -> Iterator[Row]:
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    name = path.name.lower()
    if not (path.is_dir() or name == "wav.scp" or name.endswith(librispeech.SUFFIX) or suffix_of(path) in _JSON):
        return read_table(path, {"encoding": encoding, **csv_options})
    if csv_options:
        raise TypeError(f"the options {sorted(csv_options)} are for tables, and {path} is none")
    if path.is_dir():
        return _folder_rows(path, encoding)
    if name == "wav.scp":
        return read_kaldi(path.parent, encoding)
    if name.endswith(librispeech.SUFFIX):
        return librispeech.read_librispeech([path], encoding)
    records = load_jsonl(path, encoding=encoding)
    if len(records) == 1 and isinstance(records[0], list):  # A JSON array on one line.
        records = records[0]
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise ValueError(f"{path} row {number}: it must be a JSON object, got {record!r:.60}")
    return read_cuts(path, records) if records and is_cut(records[0]) else read_nemo(path, records)


def _folder_rows(folder: Path, encoding: str | None) -> Iterator[Row]:
    files = by_lower_name(folder)
    if "wav.scp" in files:
        return read_kaldi(folder, encoding)
    if transcripts := librispeech.find_transcripts(folder):
        return librispeech.read_librispeech(transcripts, encoding)
    manifests = [path.name for path in files.values() if suffix_of(path) in (".csv", ".tsv", *_JSON)]
    advice = f"; name one of its manifests: {', '.join(manifests)}" if manifests else ""
    raise ValueError(f"{folder} has no wav.scp, as Kaldi's folders do, and no *.trans.txt, as LibriSpeech's do{advice}")
