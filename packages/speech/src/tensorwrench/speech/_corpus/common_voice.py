"""The tables of Common Voice's two releases, of scripted and of spontaneous speech."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from .cells import by_lower_name, folder_holding
from .manifest import (
    NAMES,
    Record,
    Records,
    as_fields,
    check_columns,
    columns_in,
    columns_of,
    fields_of,
    good,
    utterances_of,
)
from .reading import Reading
from .utterance import Row


class Release(NamedTuple):
    audio_column: str
    text_column: str
    folder: str


_SCRIPTED = Release("path", "sentence", "clips")
_SPONTANEOUS = Release("audio_file", "transcription", "audios")


def release_of(keys: Collection[str]) -> Release | None:
    matching = (each for each in (_SCRIPTED, _SPONTANEOUS) if each.audio_column in keys and each.text_column in keys)
    return next(matching, None)


def read_common_voice(reading: Reading, path: Path, records: Records, release: Release) -> Iterator[Row]:
    names = NAMES
    found = columns_of(columns_in(records), {**NAMES, "client": ["client_id"]})
    if "client" in found and not found.keys() & {"start", "end"}:
        names = {
            "audio": [release.audio_column],
            "text": [release.text_column],
            "speaker": ["client_id"],
            "id": NAMES["id"],
        }
    else:  # Someone's own table, which may still lie beside the clips.
        check_columns(path, records, names)
    rows = as_fields(records, names)
    clips = by_lower_name(path.parent).get(release.folder, path.parent)
    folder = folder_holding((row.get("audio") for row in good(rows)), [clips, path.parent, Path.cwd()])

    def describe(row: Record) -> dict[str, Any]:
        fields = fields_of(row, reading.file(folder, row.get("audio")))
        if release is _SPONTANEOUS and not fields["text"]:  # It also lists recordings that await their text.
            fields["text"] = None
        return fields

    return utterances_of(path, rows, describe)
