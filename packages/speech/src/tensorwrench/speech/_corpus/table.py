"""Parse a CSV or TSV manifest into records."""

import csv
import functools
import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...serialization import load_csv
from .cells import suffix_of
from .common_voice import release_of
from .manifest import Record, Records, columns_in, columns_of, good, plain_name

_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_ANOTHER_ROW = re.compile(r"[\r\n].*[,;|\t]\S")
_GROUPED_DIGITS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")


def table_records(path: Path, options: dict[str, Any], content: str | None = None) -> Records:
    """`options` are those of `load_csv`. `content` is the file's text, if that has been read."""
    options, load = {"strip_content": True, **options}, functools.partial(_load, path, content)
    is_plain_tsv = (suffix_of(path) == ".tsv" or options.get("delimiter") == "\t") and "quoting" not in options
    records = list(_tsv_records(load, options) if is_plain_tsv else load(options))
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


def _load(path: Path, content: str | None, options: dict[str, Any]) -> list[Record | ValueError]:
    errors: dict[int, ValueError] = {}
    file: Any = path
    if content is not None:
        file = io.StringIO(content)
        file.name = str(path)
    parsed = load_csv(file, on_bad_row=errors.__setitem__, **options)
    rest = iter(parsed)
    return [errors.get(index) or next(rest) for index in range(len(parsed) + len(errors))]


def _tsv_records(load: Callable[[dict[str, Any]], Records], options: dict[str, Any]) -> Records:
    """Quotes are ordinary text, unless all of them are as a CSV writer would put them."""
    records = load({"quoting": csv.QUOTE_NONE, **options})
    columns, rows = columns_in(records), good(records)
    quoted = [_QUOTED.fullmatch(cell) for record in rows for cell in record.values() if '"' in cell]
    by_writer = bool(quoted) and all(quoted)
    # Common Voice has whole sentences in quotes, so only a doubled one tells.
    if by_writer and release_of(set(map(plain_name, columns))):
        by_writer = any(cell and '"' in cell[1] for cell in quoted)
    if by_writer or '"' in "".join(columns):
        return load(options)
    if len(rows) < len(records):  # Perhaps a quoted cell holds a tab or a line break.
        unquoted = load(options)
        if len(unquoted) - len(good(unquoted)) < len(records) - len(rows) and len(good(unquoted)) >= len(rows):
            return unquoted
    return records


def _use_decimal_points(records: list[Any], column: str) -> None:
    """Take commas for decimal marks, unless every one of them could part thousands."""
    if any("," in record[column] and not _GROUPED_DIGITS.fullmatch(record[column]) for record in records):
        for record in records:
            record[column] = record[column].replace(",", ".")
