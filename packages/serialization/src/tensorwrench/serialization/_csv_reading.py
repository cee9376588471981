"""Read CSV text into a rectangular table, or name the line that prevents it."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

from ._csv_delimiter import TITLE_ADVICE, detect_delimiter
from ._csv_records import Records, cells_of_any_length

DIALECT_OPTIONS = ("dialect", "doublequote", "escapechar", "lineterminator", "quotechar", "quoting", "skipinitialspace")

_SEP_LINE = re.compile(r"sep=([^\r\n])[,;\t]*(?:\r\n|\r|\n|\Z)", re.IGNORECASE)


@dataclass
class Table:
    columns: list[str]
    rows: list[tuple[Any, ...]]  # The garbage collector stops visiting tuples of text, but not lists.
    delimiter: str
    verbatim: bool  # The text holds these rows and nothing else.


def read_table(
    text: str,
    name: str,
    *,
    header: bool,
    delimiter: str | None,
    usual_delimiter: str,
    skiprows: int,
    comment_start: str | None,
    strip: bool,
    dialect: dict[str, Any],
) -> Table:
    lines = io.StringIO(text, newline="").readlines()
    if stated := _SEP_LINE.match(text):
        if delimiter not in (None, stated[1]):
            raise ValueError(f"{name}, line 1: the file says sep={stated[1]!r}, but delimiter is {delimiter!r}")
        delimiter, skiprows = stated[1], max(skiprows, 1)
    if delimiter is None and "dialect" in dialect:
        delimiter = csv.reader((), dialect["dialect"]).dialect.delimiter
    if strip:
        dialect = {"skipinitialspace": True, **dialect}

    def split(delimiter: str) -> Records:
        return Records(lines, skiprows, comment_start, {**dialect, "delimiter": delimiter})

    with cells_of_any_length():
        delimiter = delimiter or detect_delimiter(split, name, usual=usual_delimiter, header=header)
        records = split(delimiter)
        try:
            spaced = header and "skipinitialspace" not in dialect and _is_spaced(records)
            if spaced:
                dialect = {**dialect, "skipinitialspace": True}
            records = split(delimiter)
            table = _rectangle(records, name, header, strip)
        except csv.Error as error:
            raise ValueError(
                f"{name}, line {records.line}: a quoted cell is not closed properly ({error}): "
                "if quotes are ordinary characters in this file, pass quoting=csv.QUOTE_NONE"
            ) from None
    table.verbatim &= not spaced
    return table


def _is_spaced(records: Records) -> bool:
    """Tell whether the header has a space after each delimiter, which is then part of the layout in every row."""
    first = next(iter(records), [])
    names, quoted = [name for name in first[1:] if name], records.quoted_cells()
    return bool(names) and all(str(name).startswith(" ") and name not in quoted for name in names)


def _rectangle(records: Records, name: str, header: bool, strip: bool) -> Table:
    delimiter = records.dialect.delimiter
    remaining = iter(records)
    first = next(remaining, None)
    if first is None:
        return Table([], [], delimiter, verbatim=False)
    first_line, source, as_written = records.line, records.source, first
    if strip or header:
        kept = set() if strip else records.quoted_cells()
        first = [cell if cell in kept else stripped for cell, stripped in zip(first, _stripped(first), strict=True)]
    # Cells after the last written one come from trailing separators, unless later rows fill them.
    bare_end = source[len(source.rstrip(f"{delimiter} ")) :].count(delimiter)
    width = len(first)
    while len(first) - width < bare_end and first[width - 1] == "":
        width -= 1
    if header:
        _check_header(first[:width], records, name)
    rows = [] if header else [tuple(first)]
    limit = width if header else len(first)
    repeat = first[:width] if header and width > 1 else None
    changed = width < len(first) or first != as_written
    for row in map(_stripped, remaining) if strip else remaining:
        if len(row) != limit:
            if len(row) < width or any(str(cell).strip() for cell in row[limit:]):
                where = f"{name}, line {records.line}"
                raise ValueError(f"{where}: {_misfit(row, width, first_line, records.line, early=len(rows) < 2)}")
            row = row[:limit] + [""] * (limit - len(row))
            changed = True
        if row == repeat and not records.quoted_cells():
            raise ValueError(f"{name}, line {records.line}: repeats the header, as in joined files: remove the line")
        rows.append(tuple(row))
    if width < limit:
        width = next((end for end in range(limit, width, -1) if any(row[end - 1] != "" for row in rows)), width)
        rows = [row[:width] for row in rows]
    columns = first[:width] if header else [str(index) for index in range(width)]
    return Table(columns, rows, delimiter, verbatim=not (changed or strip or records.dropped_lines))


def _stripped(row: list[Any]) -> list[Any]:
    return [cell.strip() if isinstance(cell, str) else cell for cell in row]


def _check_header(columns: list[str], records: Records, name: str) -> None:
    where = f"{name}, line {records.line}"
    quoted = records.quoted_cells()
    advice = f"if the file has no header, pass header=False; {TITLE_ADVICE}"
    # pandas leaves the first column, its index, without a name.
    if "" in columns[1:] and (columns.count("") > 1 or "" not in quoted):
        raise ValueError(f"{where}: column {columns.index('', 1) + 1} of the header has no name: {advice}")
    for column, count in Counter(columns).items():
        if count > 1:
            raise ValueError(f"{where}: duplicate column {column!r} in the header: rename one; {advice}")
    if quoted:
        return
    # Here no later row would show that this is no header.
    if len(columns) == 1 and records.source.startswith("# "):
        raise ValueError(f"{where}: looks like a comment, not a header: pass comment_start='#', or quote the name")
    is_phrase = len(columns) == 1 or ", " in records.source
    if is_phrase and columns and re.search("^[A-Z]| ", str(columns[0])) and records.stands_apart():
        raise ValueError(f"{where}: looks like a title, as a blank row follows: {TITLE_ADVICE}; else remove that row")


def _misfit(row: list[Any], width: int, first_line: int, line: int, *, early: bool) -> str:
    problem = f"has {len(row)} cell{'s' * (len(row) != 1)} where line {first_line} has {width}"
    if len(row) < width:
        return f"{problem}: the row is cut short, or is a note that is not part of the table"
    causes = "a cell that holds the delimiter needs quotes, and every column needs a name"
    return f"{problem}: {TITLE_ADVICE}{line - 1}; else {causes}" if early else f"{problem}: {causes}"
