"""Manifests with one record for each utterance: the rows of a table, or NeMo's JSON lines."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from .cells import attempt, audio_path, duration_until, folder_holding, seconds
from .utterance import Row, Utterance

# The names that each field goes by. If a manifest has several, the first counts.
NAMES = {
    "audio": ("path", "audio_filepath", "audio", "audio_path", "wav", "wav_filename", "file_name", "filename", "file"),
    "text": ("text", "sentence", "transcript", "transcription", "wrd"),
    "id": ("id", "utterance_id", "utt_id"),
    "speaker": ("speaker", "speaker_id", "client_id", "spk_id"),
    "start": ("start", "offset", "start_time"),
    "duration": ("duration",),
    "end": ("end", "end_time"),
}


def columns_of(names: Iterable[str]) -> dict[str, str]:
    """Return the column of each field that has one. Letter case does not matter, but the lower-case spelling wins."""
    plain = {re.sub(r"[\s-]+", "_", name.strip().lower()): name for name in sorted(names)}
    found = {field: [plain[name] for name in known if name in plain] for field, known in NAMES.items()}
    return {field: columns[0] for field, columns in found.items() if columns}


def read_nemo(path: Path, records: Sequence[Mapping[str, Any]]) -> Iterator[Row]:
    columns = {keys: columns_of(keys) for keys in {tuple(record) for record in records}}
    if records and not any("audio" in found for found in columns.values()):
        raise ValueError(
            f"{path} has no key 'audio_filepath', as a NeMo manifest has, and is not a file of lhotse's cuts; its "
            f"keys are {list(records[0])}"
        )
    rows = [{field: record[key] for field, key in columns[tuple(record)].items()} for record in records]
    return utterances_of(path, rows, folder_holding((row.get("audio") for row in rows), [path.parent, Path.cwd()]))


def utterances_of(path: Path, rows: Sequence[Mapping[str, Any]], folder: Path) -> Iterator[Row]:
    """Yield the utterance of each row, whose keys are fields."""
    for number, (row, default_id) in enumerate(zip(rows, _default_ids(rows), strict=True), 1):
        yield attempt(f"{path} row {number} ({row.get('audio') or 'no path'})", _utterance, row, default_id, folder)


def _default_ids(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    """Name rows after their files: with the folders if names repeat, and with a count if files do."""
    paths = [PurePosixPath(str(row.get("audio") or "row").replace("\\", "/")) for row in rows]
    has_namesakes = len({path.stem for path in paths}) < len(set(paths))
    names = [str(path.parent / path.stem) if has_namesakes else path.stem for path in paths]
    totals, seen = Counter(names), Counter[str]()
    for position, name in enumerate(names):
        if totals[name] > 1:
            seen[name] += 1
            names[position] = f"{name}#{seen[name]}"
    return names


def _utterance(origin: str, row: Mapping[str, Any], default_id: str, folder: Path) -> Utterance:
    given = {field: value for field, value in row.items() if value is not None and value != ""}
    start = seconds("start", given.get("start", 0))
    duration = seconds("duration", given["duration"]) if "duration" in given else None
    if "end" in given:
        duration = duration_until(start, given["end"])
    if not isinstance(text := row.get("text"), str | None):
        raise ValueError(f"text must be in quotes, got {text!r}")
    audio, speaker = audio_path(folder, row.get("audio")), str(given["speaker"]) if "speaker" in given else None
    return Utterance(str(given.get("id", default_id)), audio, text, speaker, start, duration, origin=origin)
