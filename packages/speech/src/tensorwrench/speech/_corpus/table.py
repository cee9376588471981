"""CSV and TSV manifests, Common Voice's among them."""

import contextlib
import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...serialization import load_csv
from .cells import by_lower_name, folder_holding, suffix_of
from .manifest import NAMES, columns_of, utterances_of
from .utterance import Row

_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_ANOTHER_ROW = re.compile(r"[\r\n].*[,;|\t]\S")
_GROUPED_DIGITS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")


def read_table(path: Path, options: dict[str, Any]) -> Iterator[Row]:
    records = _records(path, {"strip_content": True, **options})
    if not records:
        return iter(())
    columns = columns_of(records[0])
    # Beside columns of unknown meaning, one that is missing is more likely misnamed than left out.
    for field in ("audio", "text") if len(columns) < len(records[0]) else ("audio",):
        if field not in columns:
            first, *others = map(repr, NAMES[field])
            raise ValueError(f"{path} has no column {first} (or {', '.join(others)}); it has {list(records[0])}")
    rows = [{field: record[column] for field, column in columns.items()} for record in records]
    for number, row in enumerate(rows, 1):
        if _ANOTHER_ROW.search(row.get("text", "")):
            raise ValueError(
                f"{path} row {number}: a stray quote opens its text, which then takes in the rows after it: remove "
                "the quote, or double it and put the whole text in quotes"
            )
    for field in columns.keys() & {"start", "duration", "end"}:
        _use_decimal_points(rows, field)
    clips = [by_lower_name(path.parent).get("clips", path.parent)] if _is_common_voice(records[0]) else []
    return utterances_of(path, rows, folder_holding((row["audio"] for row in rows), [*clips, path.parent]))


def _is_common_voice(record: dict[str, str]) -> bool:
    return {"path", "sentence"} <= {name.lower() for name in record}


def _records(path: Path, options: dict[str, Any]) -> list[dict[str, str]]:
    """In a TSV file quotes are ordinary text, unless all of them are as a CSV writer would put them."""
    if suffix_of(path) != ".tsv" or "quoting" in options:
        return load_csv(path, **options)
    try:
        records = load_csv(path, quoting=csv.QUOTE_NONE, **options)
    except ValueError:
        with contextlib.suppress(ValueError):  # Perhaps a quoted cell holds a tab or a line break.
            return load_csv(path, **options)
        raise
    quoted = [_QUOTED.fullmatch(cell) for record in records for cell in record.values() if '"' in cell]
    by_writer = bool(quoted) and all(quoted)
    if by_writer and _is_common_voice(records[0]):  # It has whole sentences in quotes, so only a doubled one tells.
        by_writer = any(cell and '"' in cell[1] for cell in quoted)
    return load_csv(path, **options) if by_writer or (records and '"' in "".join(records[0])) else records


def _use_decimal_points(rows: list[dict[str, str]], field: str) -> None:
    """Take commas for decimal marks, unless every one of them could part thousands."""
    if any("," in row[field] and not _GROUPED_DIGITS.fullmatch(row[field]) for row in rows):
        for row in rows:
            row[field] = row[field].replace(",", ".")
