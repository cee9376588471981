"""Manifests with one record for each utterance, and the plain layout of those that no toolkit wrote."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from .cells import attempt, duration_until, folder_holding, seconds, text_of
from .reading import Reading
from .utterance import Row, Utterance

Record = Mapping[str, Any]
Records = Sequence[Record | ValueError]  # An error holds the place of a row that could not be parsed.
Names = Mapping[str, Sequence[str]]  # The names that each field goes by. Of several in one record, the first counts.

NAMES: Names = {
    "audio": (
        *("path", "audio_filepath", "audio", "audio_path", "audio_file", "wav", "wav_filename"),
        *("file_name", "filename", "file"),
    ),
    "text": ("text", "sentence", "transcript", "transcription", "wrd"),
    "id": ("id", "utterance_id", "utt_id"),
    "speaker": ("speaker", "speaker_id", "client_id", "spk_id"),
    "start": ("start", "offset", "start_time"),
    "duration": ("duration",),
    "end": ("end", "end_time"),
}

_NAMES_AN_END = re.compile(r"(^|_)t?(start|begin|onset|offset|from|end|stop|finish)(time)?(_|$)")
_NUMERIC = re.compile(r"[\d.,:]+ ?[a-z]{0,3}")


def plain_name(column: str) -> str:
    """Letter case does not matter in a column's name, and neither does what parts its words."""
    return re.sub(r"[\s-]+", "_", column.strip().lower())


def good(records: Records) -> list[Record]:
    return [record for record in records if not isinstance(record, ValueError)]


def columns_in(records: Records) -> list[str]:
    return list(dict.fromkeys(column for columns in dict.fromkeys(map(tuple, good(records))) for column in columns))


def columns_of(columns: Iterable[str], names: Names = NAMES) -> dict[str, str]:
    """Return the column of each field that has one. Of two spellings of a name, the lower-case one wins."""
    plain = {plain_name(column): column for column in sorted(columns)}
    found = {field: [plain[name] for name in known if name in plain] for field, known in names.items()}
    return {field: matches[0] for field, matches in found.items() if matches}


def as_fields(records: Records, names: Names) -> Records:
    """Return the records with fields for keys."""
    columns = functools.cache(functools.partial(columns_of, names=names))
    return [
        record
        if isinstance(record, ValueError)
        else {field: record[column] for field, column in columns(tuple(record)).items()}
        for record in records
    ]


def read_plain(reading: Reading, path: Path, records: Records) -> Iterator[Row]:
    check_columns(path, records, NAMES)
    rows = as_fields(records, NAMES)
    folder = folder_holding((row.get("audio") for row in good(rows)), [path.parent, Path.cwd()])
    return utterances_of(path, rows, lambda row: fields_of(row, reading.file(folder, row.get("audio"))))


def check_columns(path: Path, records: Records, names: Names) -> None:
    """Beside columns of unknown meaning, one that is missing is more likely misnamed than left out."""
    if not (written := columns_in(records)):
        return
    columns = columns_of(written, names)
    known = {name for field in names.values() for name in field}
    unknown = [column for column in written if plain_name(column) not in known]
    for field in ("audio", "text") if unknown else ("audio",):
        if field not in columns:
            raise ValueError(f"{path} has no column {_listed(names[field])}; it has {written}")
    if "start" in columns:
        if unknown and not columns.keys() & {"end", "duration"}:
            raise ValueError(
                f"{path} has {columns['start']!r} but no column {_listed([*names['end'], 'duration'])}: if one of "
                f"{unknown} is the end, give it that name and seconds; if none is, add an empty column 'end'"
            )
    elif ends := [columns["end"]] if "end" in columns else _likely_times(good(records), columns, unknown):
        raise ValueError(
            f"{path} seems to have spans, in {ends}, but has no column {_listed(names['start'])}: give the spans as "
            "'start' and 'end', in seconds; if each row is a whole recording, add both columns and leave them empty"
        )


def _listed(names: Sequence[str]) -> str:
    return f"{names[0]!r} (or {', '.join(map(repr, names[1:]))})"


def _likely_times(records: Sequence[Record], columns: Mapping[str, str], unknown: Sequence[str]) -> list[str]:
    """Return the unknown columns of numbers that are named like an end of a span, or tell a recording's rows apart."""
    cells = {column: {str(record.get(column) or 0) for record in records} for column in unknown if column}
    numeric = [column for column, values in cells.items() if all(map(_NUMERIC.fullmatch, values))]
    in_words = {column: plain_name(re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", column)) for column in numeric}
    if named := [column for column in numeric if _NAMES_AN_END.search(in_words[column])]:
        return named
    audio = [str(record.get(columns["audio"])) for record in records]
    recordings = len(set(audio))
    differing = [
        column
        for column in numeric
        if len({(name, str(record.get(column))) for name, record in zip(audio, records, strict=True)}) > recordings
    ]
    return differing if len(differing) + ("duration" in columns) >= 2 else []


def utterances_of(path: Path, rows: Records, describe: Callable[[Record], dict[str, Any]]) -> Iterator[Row]:
    """Yield the utterance of each row of fields. `describe` gives all of its attributes but the id."""

    def utterance(origin: str, row: Record, default_id: str) -> Utterance:
        return Utterance(str(given(row, "id", default_id)), **describe(row), origin=origin)

    default_ids = iter(_default_ids(good(rows)))
    for number, row in enumerate(rows, 1):
        if isinstance(row, ValueError):
            yield row
        else:
            yield attempt(f"{path} row {number} ({row.get('audio') or 'no path'})", utterance, row, next(default_ids))


def _default_ids(rows: Sequence[Record]) -> list[str]:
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


def given(row: Record, field: str, default: Any = None) -> Any:
    """Return a field's value, or `default` if it is absent or empty."""
    return default if row.get(field) in (None, "") else row[field]


def fields_of(row: Record, audio: Path) -> dict[str, Any]:
    """Return the attributes of a row's utterance, whose times are in seconds."""
    start, duration, speaker = seconds("start", given(row, "start", 0)), given(row, "duration"), given(row, "speaker")
    duration = None if duration is None else seconds("duration", duration)
    if (end := given(row, "end")) is not None:
        if given(row, "start") is None:
            raise ValueError(f"it has an end, {end}, but no start")
        duration = duration_until(start, end)
    speaker = None if speaker is None else str(speaker)
    return {"audio": audio, "text": text_of(row.get("text")), "speaker": speaker, "start": start, "duration": duration}
