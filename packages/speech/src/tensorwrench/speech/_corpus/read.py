"""Recognise a corpus's layout, and read it."""

import errno
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ...core.paths import PathLike, as_path
from . import librispeech, speechbrain
from .cells import by_lower_name, suffix_of
from .common_voice import read_common_voice, release_of
from .json_lines import json_values
from .kaldi import read_kaldi
from .lhotse import is_cut, read_cuts
from .manifest import Records, columns_in, columns_of, good, plain_name, read_plain
from .names import JSON_SUFFIXES, TABLE_SUFFIXES
from .nemo import is_nemo, read_nemo
from .reading import Reading
from .table import table_records
from .utterance import Row, Utterance


def read_corpus(
    path: PathLike,
    *,
    encoding: str | None = None,
    on_bad_row: Callable[[ValueError], object] | None = None,
    **csv_options: Any,
) -> list[Utterance]:
    """Return the utterances of a corpus, in its own order.

    No command is run. No recording is opened either, except for its rate where SpeechBrain gives a span in samples.

    Args:
        path: a CSV or TSV manifest, a Common Voice table, a NeMo or SpeechBrain manifest, a file of lhotse's cuts,
            a Kaldi data folder, or a LibriSpeech tree.
        encoding: of its text files, if they are not Unicode.
        on_bad_row: is given the error of each row that makes no utterance. By default the first is raised.
        csv_options: passed to `load_csv` for a table, as in `skiprows=2`.

    >>> _ = Path("train.csv").write_text("path,text,speaker\\nclips/a.wav,hello,ann\\n")
    >>> (utterance,) = read_corpus("train.csv")
    >>> utterance.id, utterance.audio.name, utterance.text, utterance.speaker
    ('a', 'a.wav', 'hello', 'ann')
    """
    return collect(Reading(encoding), as_path(path), on_bad_row, csv_options)


def read_texts(path: Path, encoding: str | None, *, keep_all: bool = False) -> list[Utterance]:
    """Return the utterances that have a text, or all of them, with no need for their recordings."""
    utterances = collect(Reading(encoding, needs_sound=False), path, None, {})
    kept = [each for each in utterances if keep_all or each.text is not None]
    if not kept:
        raise ValueError(f"{path}: the corpus has no transcripts")
    return kept


def collect(
    reading: Reading, path: Path, on_bad_row: Callable[[ValueError], object] | None, csv_options: dict[str, Any]
) -> list[Utterance]:
    """Do as `read_corpus`, and leave the corpus's files in `reading.inputs`."""
    utterances: dict[str, Utterance] = {}
    for row in _rows(reading, path.absolute(), csv_options):
        if isinstance(row, Utterance) and row.id in utterances:
            row = ValueError(f"{row.origin}: the id {row.id!r} is already that of {utterances[row.id].origin}")
        if isinstance(row, Utterance):
            utterances[row.id] = row
        elif on_bad_row is None:
            raise row
        else:
            on_bad_row(row)
    return list(utterances.values())


def _rows(reading: Reading, path: Path, csv_options: dict[str, Any]) -> Iterator[Row]:
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    reading.inputs.add(path)
    name = path.name.lower()
    if not (
        path.is_dir() or name == "wav.scp" or name.endswith(librispeech.SUFFIX) or suffix_of(path) in JSON_SUFFIXES
    ):
        return _table_rows(reading, path, table_records(path, {"encoding": reading.encoding, **csv_options}))
    if csv_options:
        raise TypeError(f"the options {sorted(csv_options)} are for tables, and {path} is none")
    if path.is_dir():
        return _folder_rows(reading, path)
    if name == "wav.scp":
        return read_kaldi(reading, path.parent)
    if name.endswith(librispeech.SUFFIX):
        return librispeech.read_librispeech(reading, [path])
    return _json_rows(reading, path)


def _table_rows(reading: Reading, path: Path, records: Records) -> Iterator[Row]:
    keys = set(map(plain_name, columns_in(records)))
    if speechbrain.is_speechbrain(keys):
        return speechbrain.read_speechbrain(reading, path, records)
    if release := release_of(keys):
        return read_common_voice(reading, path, records, release)
    return read_plain(reading, path, records)


def _json_rows(reading: Reading, path: Path) -> Iterator[Row]:
    values = json_values(reading, path)
    if len(values) == 1 and speechbrain.is_by_id(values[0]):
        return speechbrain.read_speechbrain(reading, path, speechbrain.records_by_id(values[0]))
    records = [
        value
        if isinstance(value, dict | ValueError)
        else ValueError(f"{path} row {number}: it must be a JSON object, got {value!r:.60}")
        for number, value in enumerate(values, 1)
    ]
    columns = columns_in(records)
    if any(map(is_cut, good(records))):
        return read_cuts(reading, path, records)
    if is_nemo(set(map(plain_name, columns))):
        return read_nemo(reading, path, records)
    if columns and "audio" not in columns_of(columns):
        raise ValueError(
            f"{path} has no key 'audio_filepath', as a NeMo manifest has, and is not a file of lhotse's cuts; its "
            f"keys are {columns}"
        )
    return _table_rows(reading, path, records)


def _folder_rows(reading: Reading, folder: Path) -> Iterator[Row]:
    files = by_lower_name(folder)
    if "wav.scp" in files:
        return read_kaldi(reading, folder)
    if transcripts := librispeech.find_transcripts(folder):
        return librispeech.read_librispeech(reading, transcripts)
    manifests = [path.name for path in files.values() if suffix_of(path) in (*TABLE_SUFFIXES, *JSON_SUFFIXES)]
    advice = f"; name one of its manifests: {', '.join(manifests)}" if manifests else ""
    raise ValueError(f"{folder} has no wav.scp, as Kaldi's folders do, and no *.trans.txt, as LibriSpeech's do{advice}")
