"""Parse a CSV or TSV manifest into records."""

import csv
import re
from pathlib import Path
from typing import Any

from ...serialization import load_csv
from .cells import suffix_of
from .common_voice import release_of
from .manifest import Record, Records, columns_in, columns_of, good, plain_name

_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_ANOTHER_ROW = re.compile(r"[\r\n].*[,;|\t]\S")
_GROUPED_DIGITS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")


def table_records(path: Path, options: dict[str, Any]) -> Records:
    options = {"strip_content": True, **options}
    is_plain_tsv = suffix_of(path) == ".tsv" and "quoting" not in options
    records = _tsv_records(path, options) if is_plain_tsv else _load(path, options)
    columns = columns_of(columns_in(records))
    for field in columns.keys() & {"start", "duration", "end"}:
        _use_decimal_points(good(records), columns[field])
    for index, record in enumerate(records):
        if "text" in columns and not isinstance(record, ValueError) and _ANOTHER_ROW.search(record[columns["text"]]):
            records[index] = ValueError(
                f"{path} row {index + 1}: a stray quote opens its text, which then takes in the rows after it: remove "
                "the quote, or double it and put the whole text in quotes"
            )
    return records


def _load(path: Path, options: dict[str, Any]) -> list[Record | ValueError]:
    errors: dict[int, ValueError] = {}
    parsed = load_csv(path, on_bad_row=errors.__setitem__, **options)
    rest = iter(parsed)
    return [errors.get(index) or next(rest) for index in range(len(parsed) + len(errors))]


def _tsv_records(path: Path, options: dict[str, Any]) -> list[Record | ValueError]:
    """Quotes are ordinary text, unless all of them are as a CSV writer would put them."""
    records = _load(path, {"quoting": csv.QUOTE_NONE, **options})
    columns, rows = columns_in(records), good(records)
    quoted = [_QUOTED.fullmatch(cell) for record in rows for cell in record.values() if '"' in cell]
    by_writer = bool(quoted) and all(quoted)
    # Common Voice has whole sentences in quotes, so only a doubled one tells.
    if by_writer and release_of(set(map(plain_name, columns))):
        by_writer = any(cell and '"' in cell[1] for cell in quoted)
    if by_writer or '"' in "".join(columns):
        return _load(path, options)
    if len(rows) < len(records):  # Perhaps a quoted cell holds a tab or a line break.
        unquoted = _load(path, options)
        if len(unquoted) - len(good(unquoted)) < len(records) - len(rows) and len(good(unquoted)) >= len(rows):
            return unquoted
    return records


def _use_decimal_points(records: list[Any], column: str) -> None:
    """Take commas for decimal marks, unless every one of them could part thousands."""
    if any("," in record[column] and not _GROUPED_DIGITS.fullmatch(record[column]) for record in records):
        for record in records:
            record[column] = record[column].replace(",", ".")
