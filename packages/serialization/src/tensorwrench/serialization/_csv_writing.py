"""Write rows as CSV that reads back exactly."""

import csv
import dataclasses
import io
import itertools
import numbers
import operator
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ._csv_records import DELIMITERS

Row = Sequence[Any]

_ROWS_PER_WRITE = 1024
_PLAIN_TYPES = {str, int, float, bool, type(None)}
_MISLEADING_START = re.compile(r"(?i)sep=|<|version |# |```")
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def as_rows(data: Any, fieldnames: Sequence[Any] | None) -> tuple[list[Any] | None, Iterator[Row]]:
    """Return the column names, if `data` has any, and its rows."""
    if isinstance(data, str | bytes) or not isinstance(data, Iterable):
        raise TypeError(f"data must be an iterable of rows or a mapping of columns, got {type(data).__name__}")
    if isinstance(data, Mapping):
        names = list(data if fieldnames is None else fieldnames)
        return names, zip(*_columns(data, names), strict=True)
    items = iter(data)
    start = list(itertools.islice(items, 1))
    items = itertools.chain(start, items)
    if start and dataclasses.is_dataclass(start[0]):
        fields = [field.name for field in dataclasses.fields(start[0])]
        return as_rows(({name: getattr(item, name) for name in fields} for item in items), fieldnames)
    if start and isinstance(start[0], Mapping):
        names = list(start[0] if fieldnames is None else fieldnames)
        return names, _values(items, names)
    given = (getattr(start[0], "_fields", None) if start else ()) if fieldnames is None else fieldnames
    return (None, _cells(items, None)) if given is None else (list(given), _cells(items, len(given)))


def _plain(value: Any) -> Any:
    """Turn a tensor or an array into lists, since its own text drops digits and items."""
    is_array = hasattr(value, "tolist") and not isinstance(value, numbers.Number)
    return value.tolist() if is_array and getattr(value.dtype, "kind", "f") not in "mM" else value


def _is_sequence(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def _columns(data: Mapping[Any, Any], names: list[Any]) -> list[list[Any]]:
    columns = [_plain(data[name]) for name in names]
    for name, column in zip(names, columns, strict=True):
        if not _is_sequence(column):
            raise TypeError(f"column {name!r} must be a sequence, got {column!r:.60}: for one row, pass [data]")
    columns = [list(column) for column in columns]
    if len(set(map(len, columns))) > 1:
        raise ValueError(f"columns must have one length, got {dict(zip(names, map(len, columns), strict=True))}")
    return columns


def _values(records: Iterator[Any], names: list[Any]) -> Iterator[Row]:
    known = set(names)
    pick = operator.itemgetter(*names) if len(names) > 1 else lambda record: [record[name] for name in names]
    for index, record in enumerate(records):
        if type(record) is dict and record.keys() == known:
            yield pick(record)
        elif not isinstance(record, Mapping):
            raise TypeError(f"row {index} must be a mapping like the first, got {type(record).__name__}")
        elif extra := [key for key in record if key not in known]:
            raise ValueError(f"row {index} has the keys {extra}, which are not among {names}: pass fieldnames=")
        else:
            yield [record.get(name) for name in names]


def _cells(items: Iterator[Any], width: int | None) -> Iterator[Row]:
    for index, item in enumerate(items):
        if type(item) not in (list, tuple):
            if isinstance(item, Mapping):
                raise TypeError(f"row {index} is a mapping, but the first row is not")
            item = list(plain) if _is_sequence(plain := _plain(item)) else [plain]
        width = len(item) if width is None else width
        if len(item) != width:
            raise ValueError(f"row {index} has {len(item)} cells, but the table has {width} columns")
        yield item


def escape_formula(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would evaluate. Numbers stay as they are."""
    if cell is None or isinstance(cell, numbers.Number):
        return cell
    text = str(cell)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else cell


def cell_text(cell: Any) -> str:
    return "" if cell is None else str(_plain(cell))


def aligned(rows: Iterator[Row]) -> Iterator[Row]:
    table = [[cell_text(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ([cell.center(width) for cell, width in zip(row, widths, strict=True)] for row in table)


class Renderer:
    """Renders rows with minimal quoting, except those that a reader could take for something else."""

    def __init__(self, dialect: dict[str, Any], *, titled: bool, padded: bool = False) -> None:
        self._titled = titled
        self._header_line: str | None = None
        self._padded = padded
        self._dialect = dialect
        resolved = csv.writer(io.StringIO(), **dialect).dialect
        self._delimiter = resolved.delimiter
        self._line_end = resolved.lineterminator
        self._may_quote = resolved.quoting == csv.QUOTE_MINIMAL
        self._blank_line = re.compile(rf"\n[\s{re.escape(self._delimiter)}]*?[\r\n]")
        self._misleading = re.compile(f"[{re.escape(DELIMITERS.replace(self._delimiter, ''))}]")

    def pieces(self, rows: Iterator[Row]) -> Iterator[str]:
        for first in itertools.islice(rows, 1):
            yield self._row([_plain(cell) for cell in first], first=True)
            self.note_first(first)
        while batch := list(itertools.islice(rows, _ROWS_PER_WRITE)):
            if not _PLAIN_TYPES.issuperset(map(type, itertools.chain.from_iterable(batch))):
                batch = [[_plain(cell) for cell in row] for row in batch]
            text = self._render(batch)
            yield "".join(map(self._row, batch)) if self.is_unclear(text, len(batch[0])) else text

    def note_first(self, row: Row) -> None:
        if self._titled and self._header_line is None and len(row) > 1:
            self._header_line = self._render([row])

    def is_unclear(self, text: str, width: int) -> bool:
        """Tell whether `text` may hold a blank-looking row, the header again, a bare return or a false delimiter."""
        lines = f"\n{text}"
        return self._may_quote and bool(
            self._blank_line.search(lines)
            or (self._header_line and f"\n{self._header_line}" in lines)
            or (self._line_end != "\r\n" and "\r" in text)
            or (width == 1 and self._misleading.search(text))
        )

    def is_unclear_start(self, row: Row) -> bool:
        """Tell whether the first row could pass for a mark, a `sep=` line, another delimiter's or a padded one."""
        cells = [cell_text(cell).strip() if self._padded else cell_text(cell) for cell in row]
        return self._may_quote and bool(
            cells == [""]
            or (self._titled and len(cells) == 1 and " " in cells[0])
            or _MISLEADING_START.match("".join(cells[:1]))
            or "" in cells[1:]
            or any(cell != cell.strip() or not cell.isprintable() or self._misleading.search(cell) for cell in cells)
        )

    def _row(self, row: Row, *, first: bool = False) -> str:
        text = self._render([row])
        if self.is_unclear(text, len(row)) or (first and self.is_unclear_start(row)):
            return self._render([row], quoting=csv.QUOTE_ALL)
        return text

    def _render(self, rows: list[Row], **changes: Any) -> str:
        buffer = io.StringIO(newline="")
        csv.writer(buffer, **{**self._dialect, **changes}).writerows(rows)
        return buffer.getvalue()
