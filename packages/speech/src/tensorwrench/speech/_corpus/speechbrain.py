"""SpeechBrain's tables and JSON files, whose spans are in samples."""

import functools
import math
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from .cells import SIDES, folder_holding
from .manifest import NAMES, Names, Record, Records, as_fields, check_columns, fields_of, given, good, utterances_of
from .reading import Reading
from .utterance import Row

_NAMES: Names = {
    **NAMES,
    "audio": ("wav", *(name for name in NAMES["audio"] if name != "wav")),
    "text": (*NAMES["text"], "words"),
    "duration": ("duration", "length"),
    "end": ("stop",),
    "side": ("channel",),
}
_ROOT = re.compile(r"\A(\$\w+|\{\w+\})[/\\]")  # A recipe fills in such a name, as in $data_root/a.wav.
_ROUNDING = 0.05  # Seconds by which a duration may differ from what it measures.


def is_speechbrain(keys: Collection[str]) -> bool:
    has_span_in_seconds = "stop" not in keys and any(name in keys for name in (*NAMES["start"], *NAMES["end"]))
    return all(name in keys for name in ("id", "duration", "wav")) and not has_span_in_seconds


def is_by_id(document: Any) -> bool:
    """Tell whether a JSON document maps ids to records, as SpeechBrain's do."""
    return isinstance(document, dict) and {dict} == set(map(type, document.values()))


def records_by_id(document: Mapping[str, Record]) -> Records:
    records = []
    for key, record in document.items():
        wav = record.get("wav")
        span = {"start": 0, "stop": None, **wav, "wav": wav.get("file")} if isinstance(wav, dict) else {}
        records.append({**record, **span, "id": key})
    return records


def read_speechbrain(reading: Reading, path: Path, records: Records) -> Iterator[Row]:
    check_columns(path, records, _NAMES)
    rows, header_of = as_fields(records, _NAMES), functools.cache(_header_of)
    folder = folder_holding(map(_below_root, good(rows)), [path.parent, Path.cwd(), *path.parents[1:3]])

    def describe(row: Record) -> dict[str, Any]:
        audio = reading.file(folder, _below_root(row))
        fields = fields_of({**row, "start": None, "end": None}, audio)
        fields["default_channel"] = SIDES.get(str(row.get("side")), "mix")
        if given(row, "start") is None and given(row, "end") is None:
            return fields
        start = _samples("start", given(row, "start", 0))
        stop = _samples("stop", given(row, "end", start))
        if stop < start:
            raise ValueError(f"stop must not come before start, which is {start}, got {stop}")
        if not reading.needs_sound:
            return fields | {"start": start}
        rate, whole = header_of(audio)
        duration, stated = (stop - start) / rate, fields["duration"]
        # Some recipes state the recording's duration, and not the span's.
        if duration and stated and min(abs(stated - duration), abs(stated - whole)) > _ROUNDING:
            raise ValueError(
                f"start and stop count samples, as in SpeechBrain, so they span {duration:.6g} s at {rate} Hz, but "
                f"duration is {stated}. If they are seconds, rename the column stop to end"
            )
        # SpeechBrain reads to the end if stop equals start, or lies past the end.
        return fields | {"start": start / rate, "duration": duration or None, "overshoot": math.inf}

    return utterances_of(path, rows, describe)


def _below_root(row: Record) -> object:
    written = row.get("audio")
    return _ROOT.sub("", written) if isinstance(written, str) else written


def _samples(name: str, value: object) -> int:
    if not (whole := re.fullmatch(r"(\d+)(\.0*)?", str(value))):
        raise ValueError(
            f"{name} must be a whole number of samples, as in SpeechBrain, got {value!r}. If start and stop are "
            "seconds, rename the column stop to end"
        )
    return int(whole[1])


def _header_of(audio: Path) -> tuple[int, float]:
    """Return a recording's rate, and its length in seconds."""
    from ...serialization import AudioReader  # It imports torch, which no other layout needs.

    with AudioReader(audio) as reader:
        return reader.sample_rate, reader.stated_seconds or 0.0
