"""Read CSV text into a rectangular table, or name the line that prevents it."""

import csv
import io
import itertools
import re
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from ._csv_formulas import unescape

DELIMITERS = ",;\t|"

OnBadRow = Callable[[int, ValueError], object]

_SAMPLE_ROWS = 100
_MAX_TITLE_ROWS = 10
_TITLE_ADVICE = "if title rows come before the table, pass skiprows="
_SEP_LINE = re.compile(r"sep=([^\r\n])[,;\t]*(?:\r\n|\r|\n|\Z)", re.IGNORECASE)
_limit_lock = threading.RLock()


class Layout(NamedTuple):
    """Where the table lies in the lines of the file `name`, and how its cells are split."""

    name: str
    lines: list[str]
    skiprows: int
    comment_start: str | None
    dialect: dict[str, Any]  # Keywords of `csv.reader`.

    def changed(self, **dialect: Any) -> "Layout":
        return self._replace(dialect={**self.dialect, **dialect})


class Table(NamedTuple):
    columns: list[str]
    rows: list[tuple[Any, ...]]  # The garbage collector stops visiting tuples of text, but not lists.
    verbatim: bool  # The text holds these rows and nothing else.

    def unescaped(self) -> "Table":
        return Table(list(map(unescape, self.columns)), [tuple(map(unescape, row)) for row in self.rows], False)


def find_layout(given: Layout, *, usual_delimiter: str, header: bool) -> Layout:
    """Complete what the caller has `given` from the file's first rows."""
    layout, delimiter = given, given.dialect["delimiter"]
    if stated := _SEP_LINE.match("".join(given.lines[:1])):
        if delimiter not in (None, stated[1]):
            raise ValueError(f"{given.name}, line 1: the file says sep={stated[1]!r}, but delimiter is {delimiter!r}")
        layout, delimiter = given._replace(skiprows=max(given.skiprows, 1)), stated[1]
    if delimiter is None and "dialect" in given.dialect:
        delimiter = csv.reader((), given.dialect["dialect"]).dialect.delimiter
    layout = layout.changed(delimiter=delimiter or _detect_delimiter(layout, usual=usual_delimiter, header=header))
    if header and "skipinitialspace" not in layout.dialect and _is_spaced(_Records(layout.changed(strict=False))):
        return layout.changed(skipinitialspace=True)
    return layout


def read_table(
    layout: Layout, *, header: bool, strip: bool, max_rows: int | None, on_bad_row: OnBadRow | None
) -> Table:
    records = _Records(layout, refuse_stray_quotes=True)
    try:
        return _rectangle(records, layout.name, header, strip, max_rows, on_bad_row)
    except csv.Error as error:
        raise records.badly_quoted(error) from None


def text_for_pandas(layout: Layout, *, escaped: bool, max_rows: int | None) -> str:
    """Return the file for pandas to judge its rows. Only stray quotes are refused, and `escaped` formulas restored."""
    lines, records = list(layout.lines), _Records(layout.changed(strict=False), refuse_stray_quotes=True)
    for row in itertools.islice(records, None if max_rows is None else max_rows + 1):
        if escaped and (cells := list(map(unescape, row))) != row:
            buffer = io.StringIO(newline="")
            csv.writer(buffer, records.dialect).writerow(cells)
            lines[records.span] = [buffer.getvalue()] + [""] * (len(lines[records.span]) - 1)
    return "".join(lines)


@contextmanager
def cells_of_any_length() -> Iterator[None]:
    """Lift the csv module's process-wide limit on a cell's length."""
    with _limit_lock:
        usual = csv.field_size_limit(2**31 - 1)
        try:
            yield
        finally:
            csv.field_size_limit(usual)


class _Records:
    """The rows of a file that are neither blank nor comments. Quoted empty cells are data, not blanks."""

    def __init__(self, layout: Layout, *, refuse_stray_quotes: bool = False) -> None:
        self._name, self._lines, start, self._comment_start, dialect = layout
        self._options = {"strict": True, **dialect}
        self._refuses_stray_quotes = refuse_stray_quotes and "quoting" not in dialect
        self._start_at(start)
        self.dialect = self._reader.dialect
        self.dropped_lines = start > 0

    def _start_at(self, start: int) -> None:
        self._skipped = start
        self._last = self._first = start  # The current record is lines[_first:_last].
        lines = map(self._lines.__getitem__, range(start, len(self._lines)))
        self._reader = csv.reader(self._uncommented(start) if self._comment_start else lines, **self._options)

    def resuming(self, reject: Callable[[ValueError], None]) -> Iterator[list[Any]]:
        """Yield the rows after the current one. A record that is badly quoted costs only its first line."""
        self._start_at(self._last)
        while True:
            try:
                yield from self
                return
            except csv.Error as error:
                problem = self.badly_quoted(error)
            except ValueError as error:
                problem = error
            reject(problem)
            self._start_at(self._first + 1)

    def badly_quoted(self, error: csv.Error) -> ValueError:
        return ValueError(
            f"{self._name}, line {self.line}: a quoted cell is not closed properly ({error}): "
            "if quotes are ordinary characters in this file, pass quoting=csv.QUOTE_NONE"
        )

    def __iter__(self) -> Iterator[list[Any]]:
        reader = self._reader
        for row in reader:
            self._last = self._skipped + reader.line_num
            if self._last > self._first + 1 and self._refuses_stray_quotes:
                self._check_for_stray_quotes(len(row))
            if (row and type(row[0]) is str and row[0].strip()) or not self._is_blank(row):
                yield row
            else:
                self.dropped_lines = True
            self._first = self._last

    @property
    def span(self) -> slice:
        """The lines of the current record."""
        return slice(self._first, self._last)

    @property
    def line(self) -> int:
        """The number, from 1, of the line on which the current record starts."""
        return self._first + 1

    @property
    def source(self) -> str:
        """The current record as the file spells it."""
        return "".join(self._lines[self.span]).rstrip("\r\n")

    @property
    def line_end(self) -> str:
        """What ends the current record's line, or the one before if nothing does. Breaks inside cells may differ."""
        ends = (line[len(line.rstrip("\r\n")) :] for line in (self._lines[self._last - 1], self._lines[self._last - 2]))
        return next(filter(None, ends), "\n")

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

    def _check_for_stray_quotes(self, width: int) -> None:
        """Refuse a record of several lines, each of which would be a whole row if quotes were ordinary text."""
        delimiter, quote = self.dialect.delimiter, self.dialect.quotechar or '"'
        lines = [line for line in self.source.split(self.line_end) if line.strip()]
        if len(lines) < 2 or width < 2 or quote + delimiter + quote in self.source:  # Quoting every cell is deliberate.
            return
        separator = f"{re.escape(delimiter)}(?! )"  # Prose has ", ".
        if delimiter == "\t" or not re.search(separator, lines[0]):
            separator = re.escape(delimiter)
        if all(len(re.split(separator, line)) == width for line in lines):
            raise ValueError(
                f"{self._name}, line {self.line}: a stray quote seems to join {len(lines)} rows into one: if quotes "
                "are ordinary characters in this file, pass quoting=csv.QUOTE_NONE; if not, quoting=csv.QUOTE_MINIMAL"
            )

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


def _detect_delimiter(layout: Layout, *, usual: str, header: bool) -> str:
    """Return the one delimiter under which the first rows form a table, or `usual` if there is a single column."""
    name, candidates = layout.name, dict.fromkeys(usual + DELIMITERS)
    samples = {delimiter: _sample(_Records(layout.changed(delimiter=delimiter))) for delimiter in candidates}
    fitting = [delimiter for delimiter, rows in samples.items() if _is_table(rows)]
    if usual == "\t" and usual in fitting:  # The extension says so, and cells often hold commas.
        return usual
    if len(fitting) > 1:
        choices = " or ".join(f"delimiter={delimiter!r}" for delimiter in fitting)
        raise ValueError(f"{name}, line {samples[fitting[0]][0][0]}: the delimiter is ambiguous: pass {choices}")
    if fitting:
        return fitting[0]
    first_widths = {delimiter: len(rows[0][1]) if rows else 0 for delimiter, rows in samples.items()}
    widest = max(first_widths, key=first_widths.__getitem__)
    if first_widths[widest] > 1:
        # A broken table, which the reader will report. Without a header, the first row may be one cell of free text.
        others_split = all(len(row) > 1 for _, row in samples[widest])
        return widest if header or others_split else usual
    for delimiter, rows in samples.items():
        titles = sum(1 for _ in itertools.takewhile(lambda sampled: len(sampled[1]) == 1, rows))
        if titles <= _MAX_TITLE_ROWS and len(rows) >= titles + 2 and _is_table(rows[titles:]):
            line, row = rows[titles]
            absent = next(other for other in samples if other != delimiter)
            raise ValueError(
                f"{name}, line {line}: {len(row)} cells split by {delimiter!r} follow lines that have one: "
                f"{_TITLE_ADVICE}{line - 1}; if the file has one column, pass delimiter={absent!r}"
            )
    return usual


def _sample(records: _Records) -> list[tuple[int, list[str]]]:
    """Return the first rows with their lines. A row that cannot be parsed is an empty list, and the last."""
    rows = []
    try:
        for row in itertools.islice(records, _SAMPLE_ROWS):
            rows.append((records.line, row))
    except csv.Error:
        rows.append((records.line, []))
    return rows


def _is_table(rows: list[tuple[int, list[str]]]) -> bool:
    """Tell whether every row has the first one's width, of two or more, give or take trailing separators."""
    if not rows or len(first := rows[0][1]) < 2:
        return False
    width = len(first)
    while width > 1 and first[width - 1] == "":
        width -= 1
    return all(len(row) >= width and not any(row[len(first) :]) for _, row in rows)


def _is_spaced(records: _Records) -> bool:
    """Tell whether the header has a space after each delimiter, which is then part of the layout in every row."""
    first = next(iter(records), [])
    names, quoted = [name for name in first[1:] if name], records.quoted_cells()
    return bool(names) and all(str(name).startswith(" ") and name not in quoted for name in names)


def _rectangle(
    records: _Records, name: str, header: bool, strip: bool, max_rows: int | None, on_bad_row: OnBadRow | None
) -> Table:
    delimiter = records.dialect.delimiter
    remaining = itertools.islice(records, None if max_rows is None else max_rows + header)
    first = next(remaining, None)
    if first is None:
        return Table([], [], verbatim=False)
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
    rejected = 0

    def reject(error: ValueError) -> None:
        nonlocal rejected
        if on_bad_row is None:
            raise error
        on_bad_row(len(rows) + rejected, error)
        rejected += 1

    if on_bad_row is not None:
        remaining = itertools.islice(records.resuming(reject), None if max_rows is None else max_rows - len(rows))
    for row in map(_stripped, remaining) if strip else remaining:
        if len(row) != limit:
            if len(row) < width or any(str(cell).strip() for cell in row[limit:]):
                where = f"{name}, line {records.line}"
                reject(ValueError(f"{where}: {_misfit(row, width, first_line, records.line, early=len(rows) < 2)}"))
                continue
            row = row[:limit] + [""] * (limit - len(row))
            changed = True
        if row == repeat and not records.quoted_cells():
            reject(ValueError(f"{name}, line {records.line}: repeats the header, as in joined files: remove the line"))
            continue
        rows.append(tuple(row))
    if width < limit:
        width = next((end for end in range(limit, width, -1) if any(row[end - 1] != "" for row in rows)), width)
        rows = [row[:width] for row in rows]
    columns = first[:width] if header else [str(index) for index in range(width)]
    return Table(columns, rows, verbatim=not (changed or rejected or strip or records.dropped_lines))


def _stripped(row: list[Any]) -> list[Any]:
    return [cell.strip() if isinstance(cell, str) else cell for cell in row]


def _check_header(columns: list[str], records: _Records, name: str) -> None:
    where = f"{name}, line {records.line}"
    quoted = records.quoted_cells()
    advice = f"if the file has no header, pass header=False; {_TITLE_ADVICE}"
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
        raise ValueError(f"{where}: looks like a title, as a blank row follows: {_TITLE_ADVICE}; else remove that row")


def _misfit(row: list[Any], width: int, first_line: int, line: int, *, early: bool) -> str:
    problem = f"has {len(row)} cell{'s' * (len(row) != 1)} where line {first_line} has {width}"
    if len(row) < width:
        return f"{problem}: the row is cut short, or is a note that is not part of the table"
    causes = "a cell that holds the delimiter needs quotes, and every column needs a name"
    return f"{problem}: {_TITLE_ADVICE}{line - 1}; else {causes}" if early else f"{problem}: {causes}"
