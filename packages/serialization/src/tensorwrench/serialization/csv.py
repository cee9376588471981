"""CSV and TSV files. What is written here reads back exactly, since it quotes whatever the reader would tidy."""

import csv
import dataclasses
import io
import itertools
import numbers
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, TypeAlias, get_args

from .. import core
from ..core._checks import check_choice
from ..core._optional import is_instance, require
from ._csv_formulas import SIGNS, escape, may_hold_escapes
from ._csv_reading import DELIMITERS, Layout, Table, cells_of_any_length, find_layout, read_table, text_for_pandas
from ._files import File, name_of, suffix_of, write_text
from .text import load_text

CSVBackend: TypeAlias = Literal["csv", "pandas", "auto"]
OrientExtended: TypeAlias = Literal["list", "dict", "dataframe", "auto"]
_Row: TypeAlias = Sequence[Any]

_DIALECT_OPTIONS = (
    "dialect",
    "doublequote",
    "escapechar",
    "lineterminator",
    "quotechar",
    "quoting",
    "skipinitialspace",
)
# With one of these, pandas decides which lines are rows, and how many cells they may have.
_ROW_OPTIONS = {"comment", "engine", "names", "on_bad_lines", "sep", "skip_blank_lines", "skipfooter"}
_FRAME_ROWS_PER_WRITE = 50_000
_ROWS_PER_WRITE = 1024
_PLAIN_TYPES = {str, int, float, bool, type(None)}
_MISLEADING_START = re.compile(r"(?i)sep=|<|version |# |```")


def dump_csv(
    data: Iterable[Any],
    fpath: File | None = None,
    *,
    overwrite: bool = True,
    to_builtins: bool = False,
    make_parents: bool = True,
    backend: CSVBackend = "auto",
    header: bool | Literal["auto"] = "auto",
    fieldnames: Sequence[Any] | None = None,
    delimiter: str | None = None,
    escape_formulas: bool = True,
    align_content: bool = False,
    replace_newline_by: str | None = None,
    encoding: str = "utf-8",
    return_content: bool = True,
    **csv_backend_kwds: Any,
) -> Any:
    """Encode a table as CSV, write it atomically to `fpath` if given, and return the text.

    Args:
        data: rows (mappings, dataclasses, sequences or single values), a mapping of columns, or a DataFrame.
        backend: `"auto"` uses pandas for a DataFrame only. Other keywords go to `csv.writer` or `DataFrame.to_csv`.
        header: `"auto"` writes one if the columns have names.
        fieldnames: the columns, in order. By default they are the first row's keys.
        delimiter: by default a tab for a `.tsv` file, else a comma.
        escape_formulas: put an apostrophe before text that a spreadsheet would compute. `load_csv` takes it off.
        align_content: centre each cell in its column, for reading by eye or with `strip_content=True`.
        replace_newline_by: what to write for a line feed in a cell. By default it is kept, in quotes.
        return_content: if false, stream the rows and return None.

    >>> dump_csv([{"id": "007", "text": "yes, please"}], "a.csv")
    'id,text\\r\\n007,"yes, please"\\r\\n'
    >>> load_csv("a.csv")
    [{'id': '007', 'text': 'yes, please'}]
    """
    check_choice("backend", backend, get_args(CSVBackend))
    options = dict(csv_backend_kwds)
    dialect = {key: options.pop(key) for key in _DIALECT_OPTIONS if key in options}
    is_frame = is_instance(data, "pandas", "DataFrame")
    with_pandas = backend == "pandas" or (backend == "auto" and is_frame)
    if with_pandas:
        delimiter = options.pop("sep", delimiter)
        dialect.setdefault("lineterminator", "\n")
    else:
        check_choice("header", header, (True, False, "auto"))
        _refuse_pandas_options(options)
    if delimiter is not None or "dialect" not in dialect:
        dialect["delimiter"] = delimiter or _usual_delimiter(fpath)

    table: Any = data
    names: list[Any] | None
    rows: Iterator[_Row]
    if is_frame and with_pandas:
        table = table if fieldnames is None else table[list(fieldnames)]
        names, rows = list(table.columns), iter(())
    else:
        if is_frame:
            table = dict(table.items())
        if to_builtins:
            table = core.as_builtin(table) if isinstance(table, Mapping) else map(core.as_builtin, table)
        names, rows = _as_rows(table, fieldnames)
    titled = _has_header(header, names)

    if with_pandas and not is_frame:
        table = _import_pandas().DataFrame(list(rows), columns=names)
    renderer = _Renderer(dialect, titled=bool(titled), padded=align_content, escapes=escape_formulas)
    if with_pandas and not (align_content or replace_newline_by is not None):
        pieces = _frame_text(table, titled, renderer, dialect, options)
    else:
        if with_pandas:
            rows = _frame_rows(table, titled, options)
        elif titled and names:
            rows = itertools.chain([names], rows)
        if replace_newline_by is not None:
            rows = ([_cell_text(cell).replace("\n", replace_newline_by) for cell in row] for row in rows)
        pieces = renderer.pieces(rows)
    return write_text(
        pieces, fpath, overwrite=overwrite, make_parents=make_parents, return_content=return_content, encoding=encoding
    )


def load_csv(
    fpath: File,
    /,
    *,
    orient: OrientExtended = "list",
    header: bool = True,
    comment_start: str | None = None,
    strip_content: bool = False,
    backend: CSVBackend = "auto",
    delimiter: str | None = None,
    skiprows: int = 0,
    encoding: str | None = None,
    escape_formulas: bool = True,
    on_bad_row: Callable[[int, ValueError], object] | None = None,
    **csv_backend_kwds: Any,
) -> Any:
    """Read a CSV or TSV file. Cells stay text unless `backend="pandas"`, and blank rows are skipped.

    Args:
        orient: `"list"` gives a dict per row, `"dict"` a list per column and `"dataframe"` a DataFrame. `"auto"` is
            `"dataframe"` with the pandas back end, else `"list"`.
        header: if false, the columns are named `"0"`, `"1"` and so on.
        comment_start: skip lines that start with this.
        strip_content: remove the spaces around each cell.
        backend: other keywords go to `csv.reader`, or with `"pandas"` to `pandas.read_csv`.
        delimiter: by default found from a `sep=` line or the first rows, among comma, semicolon, tab and bar.
        skiprows: the number of lines before the table, such as titles.
        encoding: needed unless the file is Unicode.
        escape_formulas: take off the apostrophe that `dump_csv` puts before a formula.
        on_bad_row: is given the index, from 0, and the error of each row that does not fit the table, which is then
            left out. By default the first such error is raised.

    Raises:
        ValueError: with the file and line, if the rows do not form one table or a column's name is repeated.
    """
    check_choice("orient", orient, get_args(OrientExtended))
    check_choice("backend", backend, get_args(CSVBackend))
    check_choice("header", header, (True, False))
    if not isinstance(skiprows, int) or skiprows < 0:
        raise ValueError(f"skiprows must be a number of lines, 0 or more, got {skiprows!r}")
    options = csv_backend_kwds
    if backend != "pandas":
        _refuse_pandas_options(options.keys() - {*_DIALECT_OPTIONS, "strict"})
    text = load_text(fpath, encoding=encoding)
    leaves_rows_to_pandas = _ROW_OPTIONS & options.keys()
    if leaves_rows_to_pandas and (comment_start or strip_content or on_bad_row):
        raise ValueError(
            f"comment_start, strip_content and on_bad_row cannot be combined with pandas' {', '.join(options)}"
        )
    delimiter = options.pop("sep", None) or delimiter
    if leaves_rows_to_pandas and len(delimiter or "") > 1:  # A regular expression, which only pandas can split by.
        return _parse_with_pandas(text, orient, header, {"sep": delimiter, "skiprows": skiprows, **options})

    dialect = {key: options.pop(key) for key in (*_DIALECT_OPTIONS, "strict") if key in options}
    if strip_content:
        dialect.setdefault("skipinitialspace", True)
    lines = io.StringIO(text, newline="").readlines()
    given = Layout(name_of(fpath), lines, skiprows, options.get("comment", comment_start), dialect)
    escaped, max_rows = escape_formulas and may_hold_escapes(text), options.get("nrows")
    with cells_of_any_length():
        has_header = header and options.get("names") is None
        layout = find_layout(
            given.changed(delimiter=delimiter), usual_delimiter=_usual_delimiter(fpath), header=has_header
        )
        if leaves_rows_to_pandas:
            text = text_for_pandas(layout, escaped=escaped, max_rows=max_rows)
            return _parse_with_pandas(text, orient, header, {**layout.dialect, "skiprows": layout.skiprows, **options})
        table = read_table(layout, header=header, strip=strip_content, max_rows=max_rows, on_bad_row=on_bad_row)
    if escaped:
        table = table.unescaped()
    if backend == "pandas" and table.columns:
        source = {"skip_blank_lines": False, **(layout.dialect if table.verbatim else {})}
        return _parse_with_pandas(text if table.verbatim else _as_csv(table, header), orient, header, source | options)
    if orient == "dataframe" or (orient == "auto" and backend == "pandas"):
        return _import_pandas().DataFrame(table.rows, columns=table.columns)
    if orient == "dict":
        return {column: [row[index] for row in table.rows] for index, column in enumerate(table.columns)}
    return list(map(dict, map(zip, itertools.repeat(table.columns), table.rows)))


dumps_csv = save_csv = dump_csv
loads_csv = read_csv = load_csv


def _usual_delimiter(file: File | None) -> str:
    return "\t" if suffix_of(file) == ".tsv" else ","


def _has_header(header: Any, names: list[Any] | None) -> Any:
    if header is True and names is None:
        raise ValueError("header=True needs column names: pass rows that are mappings, or fieldnames=")
    if header and names and len(set(map(str, names))) < len(names):
        raise ValueError(f"column names must differ as text, got {names}")
    return names is not None if header == "auto" else header


def _refuse_pandas_options(names: Iterable[str]) -> None:
    if names:
        raise TypeError(
            f"the csv back end has no option {', '.join(sorted(names))}: for pandas', pass backend='pandas'"
        )


def _as_rows(data: Any, fieldnames: Sequence[Any] | None) -> tuple[list[Any] | None, Iterator[_Row]]:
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
        return _as_rows(({name: getattr(item, name) for name in fields} for item in items), fieldnames)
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


def _values(records: Iterator[Any], names: list[Any]) -> Iterator[_Row]:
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


def _cells(items: Iterator[Any], width: int | None) -> Iterator[_Row]:
    for index, item in enumerate(items):
        if type(item) not in (list, tuple):
            if isinstance(item, Mapping):
                raise TypeError(f"row {index} is a mapping, but the first row is not")
            item = list(plain) if _is_sequence(plain := _plain(item)) else [plain]
        width = len(item) if width is None else width
        if len(item) != width:
            raise ValueError(f"row {index} has {len(item)} cells, but the table has {width} columns")
        yield item


def _cell_text(cell: Any) -> str:
    return "" if cell is None else str(_plain(cell))


def _aligned(rows: Iterator[_Row]) -> Iterator[_Row]:
    table = [[_cell_text(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ([cell.center(width) for cell, width in zip(row, widths, strict=True)] for row in table)


class _Renderer:
    """Renders rows with minimal quoting, except those that a reader could take for something else."""

    def __init__(self, dialect: dict[str, Any], *, titled: bool, padded: bool = False, escapes: bool = False) -> None:
        self._escapes = escapes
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
        # A sign that may start a cell, unless the cell is a negative number.
        edge, quote = rf"\r\n{re.escape(self._delimiter)}", re.escape(resolved.quotechar or "")
        number = rf"(?<=[{edge}]-)[\d.]++(?:e[-+]\d+)?[{edge}]"
        self._leading_sign = re.compile(rf"[{SIGNS}](?<=[\s'{edge}{quote}].)(?!{number})")

    def pieces(self, rows: Iterator[_Row], *, at_start: bool = True) -> Iterator[str]:
        if self._padded:
            rows = _aligned(map(self._escaped, rows))
        for first in itertools.islice(rows, 1 if at_start else 0):
            first = first if self._padded else self._escaped(first)
            line = self._row(first, first=True)
            yield f"\ufeff{line}" if "\0" in line[:2] else line  # Without the mark, it would be read as UTF-16.
            self.note_first(first)
        while batch := list(itertools.islice(rows, _ROWS_PER_WRITE)):
            if not _PLAIN_TYPES.issuperset(map(type, itertools.chain.from_iterable(batch))):
                batch = [[_plain(cell) for cell in row] for row in batch]
            text = self._render(batch)
            if not self._padded and self.may_need_escapes(text):
                batch = list(map(self._escaped, batch))
                text = self._render(batch)
            yield "".join(map(self._row, batch)) if self.is_unclear(text, len(batch[0])) else text

    def may_need_escapes(self, text: str) -> bool:
        return self._escapes and bool(self._leading_sign.search(f"\n{text}") or may_hold_escapes(text))

    def _escaped(self, row: _Row) -> _Row:
        cells = map(_plain, row)
        return list(map(escape, cells) if self._escapes else cells)

    def note_first(self, row: _Row) -> None:
        if self._titled and self._header_line is None and len(row) > 1:
            self._header_line = self._render([row])

    def is_unclear(self, text: str, width: int) -> bool:
        """Tell whether `text` may hold a blank row, a second header, a bare return, a false delimiter or false rows."""
        lines = f"\n{text}"
        return self._may_quote and bool(
            self._blank_line.search(lines)
            or (self._header_line and f"\n{self._header_line}" in lines)
            or (self._line_end != "\r\n" and "\r" in text)
            or ('"' in text and any(line.count('"') % 2 for line in text.split(self._line_end)))
            or (width == 1 and self._misleading.search(text))
        )

    def is_unclear_start(self, row: _Row) -> bool:
        """Tell whether the first row could pass for a mark, a `sep=` line, another delimiter's or a padded one."""
        cells = [_cell_text(cell).strip() if self._padded else _cell_text(cell) for cell in row]
        return self._may_quote and bool(
            cells == [""]
            or (self._titled and len(cells) == 1 and " " in cells[0])
            or _MISLEADING_START.match("".join(cells[:1]))
            or "" in cells[1:]
            or any(cell != cell.strip() or not cell.isprintable() or self._misleading.search(cell) for cell in cells)
        )

    def _row(self, row: _Row, *, first: bool = False) -> str:
        text = self._render([row])
        if self.is_unclear(text, len(row)) or (first and self.is_unclear_start(row)):
            return self._render([row], quoting=csv.QUOTE_ALL)
        return text

    def _render(self, rows: list[_Row], **changes: Any) -> str:
        buffer = io.StringIO(newline="")
        csv.writer(buffer, **{**self._dialect, **changes}).writerows(rows)
        return buffer.getvalue()


def _import_pandas() -> Any:
    return require("pandas", "Reading or writing CSV with pandas")


def _as_csv(table: Table, header: bool) -> str:
    rows = [table.columns, *table.rows] if header else table.rows
    return "".join(_Renderer({}, titled=header).pieces(iter(rows)))


def _parse_with_pandas(text: str, orient: str, header: bool, options: dict[str, Any]) -> Any:
    frame = _import_pandas().read_csv(io.StringIO(text, newline=""), header="infer" if header else None, **options)
    if orient in ("dataframe", "auto"):
        return frame
    return frame.rename(columns=str).to_dict("records" if orient == "list" else "list")


def _frame_rows(frame: Any, header: Any, options: dict[str, Any]) -> Iterator[_Row]:
    """Yield the rows of `frame` with each cell as pandas spells it."""
    spelling = {key: value for key, value in options.items() if key not in _DIALECT_OPTIONS}
    text = frame.to_csv(**{"index": False, **spelling}, header=header, quoting=csv.QUOTE_ALL)
    with cells_of_any_length():
        return iter(list(csv.reader(io.StringIO(text, newline=""))))


def _frame_text(
    frame: Any, header: Any, renderer: _Renderer, dialect: dict[str, Any], options: dict[str, Any]
) -> Iterator[str]:
    """Yield `frame` as CSV, through the careful writer only where pandas' own text could be misread."""
    direct = {"sep" if key == "delimiter" else key: value for key, value in dialect.items()}
    for start in range(0, max(len(frame), 1), _FRAME_ROWS_PER_WRITE):
        part, titled = frame.iloc[start : start + _FRAME_ROWS_PER_WRITE], header if start == 0 else False
        text = part.to_csv(**{"index": False, **options, **direct}, header=titled)
        first = next(_frame_rows(part.iloc[:1], titled, options), []) if start == 0 else []
        renderer.note_first(first)
        rest = text.partition("\n")[2] if titled else text
        has_formula = renderer.may_need_escapes(text) and any(
            escape(cell) is not cell for row in _frame_rows(part, titled, options) for cell in row
        )
        if has_formula or renderer.is_unclear(rest, frame.shape[1]) or renderer.is_unclear_start(first):
            yield from renderer.pieces(_frame_rows(part, titled, options), at_start=start == 0)
        else:
            yield text
