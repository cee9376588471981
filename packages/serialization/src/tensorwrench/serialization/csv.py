"""CSV and TSV files."""

import io
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, TypeAlias, get_args

from .. import core
from ..core._optional import is_instance
from . import _csv_pandas
from ._checks import check_choice
from ._csv_reading import DIALECT_OPTIONS, read_table
from ._csv_writing import Renderer, Row, aligned, as_rows, cell_text, escape_formula
from ._decoding import read_text
from ._files import File, name_of, suffix_of, write_text

CSVBackend: TypeAlias = Literal["csv", "pandas", "auto"]
OrientExtended: TypeAlias = Literal["list", "dict", "dataframe", "auto"]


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
    escape_formulas: bool = False,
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
        escape_formulas: put an apostrophe before text that a spreadsheet would run. It stays when the file is read.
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
    dialect = {key: options.pop(key) for key in DIALECT_OPTIONS if key in options}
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
    rows: Iterator[Row]
    if is_frame and with_pandas:
        table = table if fieldnames is None else table[list(fieldnames)]
        names, rows = list(table.columns), iter(())
    else:
        if is_frame:
            table = dict(table.items())
        if to_builtins:
            table = core.as_builtin(table) if isinstance(table, Mapping) else map(core.as_builtin, table)
        names, rows = as_rows(table, fieldnames)
    titled = _has_header(header, names)

    if with_pandas and not (escape_formulas or align_content or replace_newline_by is not None):
        pieces = _csv_pandas.frame_text(_csv_pandas.as_frame(table, names, rows), titled, dialect, options)
    else:
        if with_pandas:
            rows = _csv_pandas.frame_rows(_csv_pandas.as_frame(table, names, rows), titled, options)
        elif titled and names:
            rows = itertools.chain([names], rows)
        if escape_formulas:
            rows = ([escape_formula(cell) for cell in row] for row in rows)
        if replace_newline_by is not None:
            rows = ([cell_text(cell).replace("\n", replace_newline_by) for cell in row] for row in rows)
        pieces = Renderer(dialect, titled=bool(titled), padded=align_content).pieces(
            aligned(rows) if align_content else rows
        )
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
        encoding: by default detected.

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
        _refuse_pandas_options(options.keys() - {*DIALECT_OPTIONS, "strict"})
    text = read_text(fpath, encoding)
    if _csv_pandas.LAYOUT_OPTIONS & options.keys():
        if comment_start or strip_content:
            raise ValueError(f"comment_start and strip_content cannot be combined with pandas' {', '.join(options)}")
        layout = {"header": "infer" if header else None, "skiprows": skiprows}
        if "sep" not in options:
            layout["sep"] = delimiter or _usual_delimiter(fpath)
        frame = _csv_pandas.import_pandas().read_csv(io.StringIO(text, newline=""), **{**layout, **options})
        return _from_frame(frame, orient)
    table = read_table(
        text,
        name_of(fpath),
        header=header,
        delimiter=delimiter,
        usual_delimiter=_usual_delimiter(fpath),
        skiprows=skiprows,
        comment_start=comment_start,
        strip=strip_content,
        dialect={key: options[key] for key in (*DIALECT_OPTIONS, "strict") if key in options},
    )
    if backend == "pandas":
        return _from_frame(_csv_pandas.infer_types(table, text, header, options), orient)
    if orient == "dataframe":
        return _csv_pandas.import_pandas().DataFrame(table.rows, columns=table.columns)
    if orient == "dict":
        return {column: [row[index] for row in table.rows] for index, column in enumerate(table.columns)}
    return list(map(dict, map(zip, itertools.repeat(table.columns), table.rows)))


def _from_frame(frame: Any, orient: str) -> Any:
    if orient in ("dataframe", "auto"):
        return frame
    return frame.rename(columns=str).to_dict("records" if orient == "list" else "list")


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


dumps_csv = save_csv = dump_csv
loads_csv = read_csv = load_csv
