"""Split CSV text into records, remembering where each came from."""

import csv
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

DELIMITERS = ",;\t|"

_limit_lock = threading.Lock()
_long_readers = 0
_usual_limit = 0


class Records:
    """The rows of `lines` that are neither blank nor comments. Quoted empty cells are data, not blanks."""

    def __init__(self, lines: list[str], start: int, comment_start: str | None, dialect: dict[str, Any]) -> None:
        self._lines = lines
        self._comment_start = comment_start
        self._skipped = start
        self._last = self._first = start  # The current record is lines[_first:_last].
        source = self._uncommented(start) if comment_start else iter(lines[start:])
        self._reader = csv.reader(source, **{"strict": True, **dialect})
        self.dialect = self._reader.dialect
        self.dropped_lines = start > 0

    def __iter__(self) -> Iterator[list[Any]]:
        reader = self._reader
        for row in reader:
            self._last = self._skipped + reader.line_num
            if (row and type(row[0]) is str and row[0].strip()) or not self._is_blank(row):
                yield row
            else:
                self.dropped_lines = True
            self._first = self._last

    @property
    def line(self) -> int:
        """The number, from 1, of the line on which the current record starts."""
        return self._first + 1

    @property
    def source(self) -> str:
        """The current record as the file spells it."""
        return "".join(self._lines[self._first : self._last]).rstrip("\r\n")

    def quoted_cells(self) -> set[str]:
        """Return the text of the cells that the current record has in quotes."""
        quote = self.dialect.quotechar or '"'
        mark = re.escape(quote)
        spans = re.findall(f"{mark}((?:[^{mark}]++|{mark}{mark})*+){mark}", self.source)
        return {span.replace(quote * 2, quote) for span in spans}

    def stands_apart(self) -> bool:
        """Tell whether one of the few lines after the current record is blank, with unbroken rows after that."""
        lines = self._lines[self._last : self._last + 6]
        if " " in self.source:  # A spreadsheet writes a blank row of a single column as a pair of quotes.
            lines = ["" if line.strip() == '""' else line for line in lines]
        if lines and (self.dialect.quotechar or '"') in lines[0]:  # The blank line may be inside a cell.
            return False
        return bool(re.match(r"x? +xx", "".join("x" if line.strip() else " " for line in lines)))

    def _is_blank(self, row: list[Any]) -> bool:
        return (
            not any(str(cell).strip() for cell in row) and not self.source.replace(self.dialect.delimiter, "").strip()
        )

    def _uncommented(self, start: int) -> Iterator[str]:
        for index in range(start, len(self._lines)):
            # Inside a quoted cell, a line that looks like a comment is data.
            if index == self._first and self._lines[index].startswith(self._comment_start or ""):
                self._first += 1
                self._skipped += 1
                self.dropped_lines = True
            else:
                yield self._lines[index]


@contextmanager
def cells_of_any_length() -> Iterator[None]:
    """Lift the csv module's process-wide limit on a cell's length, until the last reader that needs it is done."""
    global _long_readers, _usual_limit
    with _limit_lock:
        if not _long_readers:
            _usual_limit = csv.field_size_limit(2**31 - 1)
        _long_readers += 1
    try:
        yield
    finally:
        with _limit_lock:
            _long_readers -= 1
            if not _long_readers:
                csv.field_size_limit(_usual_limit)
