"""NeMo's manifests. Whatever other keys a converter carried over, NeMo's own say which sound and text are meant."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from .cells import folder_holding, seconds
from .manifest import NAMES, Names, Record, Records, as_fields, fields_of, given, good, utterances_of
from .reading import Reading
from .utterance import Row

_NAMES: Names = {
    "audio": ("audio_filename", "audio_filepath", "audio_file"),
    "text": ("text",),
    "text_file": ("text_filepath",),
    "other_text": ("normalized_text", *NAMES["text"][1:]),
    "id": NAMES["id"],
    "speaker": NAMES["speaker"],
    "start": ("offset",),
    "duration": ("duration",),
}


def is_nemo(keys: Collection[str]) -> bool:
    """A span that is given neither by `offset` nor by `duration` is not NeMo's, which needs the latter."""
    has_own_span = "duration" in keys or "offset" in keys
    has_other_span = any(name in keys for name in ("start", "start_time", *NAMES["end"]))
    if "audio_filepath" in keys or "audio_filename" in keys:
        return has_own_span or not has_other_span
    return "audio_file" in keys and has_own_span and not has_other_span  # Many other manifests use this name too.


def read_nemo(reading: Reading, path: Path, records: Records) -> Iterator[Row]:
    rows, here = as_fields(records, _NAMES), Path.cwd()
    ids = [str(row["id"]) for row in good(rows) if given(row, "id") is not None]
    if len(set(ids)) < len(ids):  # NeMo has no ids, so these are something else, such as the sentence's.
        rows = as_fields(records, {**_NAMES, "id": ()})

    def describe(row: Record) -> dict[str, Any]:
        audio = reading.file(folder_holding([row.get("audio")], [path.parent, here]), row.get("audio"))
        start, text = seconds("offset", given(row, "start", 0)), row.get("text")
        if (name := given(row, "text_file")) is not None:
            text_file = reading.file(folder_holding([name], [here, path.parent]), name, "a text file")
            if text is None:
                text = " ".join(filter(None, map(str.strip, reading.lines(text_file))))
        fields = fields_of({**row, "start": start, "text": row.get("other_text") if text is None else text}, audio)
        return fields | {"duration": fields["duration"] or None}  # To NeMo, 0 is the rest of the recording.

    return utterances_of(path, rows, describe)
