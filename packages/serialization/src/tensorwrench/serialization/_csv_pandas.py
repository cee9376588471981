"""The pandas back end of the CSV functions."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import Any

from ..core._optional import is_instance, require
from ._csv_reading import DIALECT_OPTIONS, Table
from ._csv_records import cells_of_any_length
from ._csv_writing import Renderer, Row

# With one of these the caller tells pandas the layout, and the file goes to it unchecked.
LAYOUT_OPTIONS = frozenset(
    {"comment", "engine", "names", "nrows", "on_bad_lines", "sep", "skip_blank_lines", "skipfooter"}
)

_ROWS_PER_WRITE = 50_000


def import_pandas() -> Any:
    return require("pandas", "Reading or writing CSV with pandas")


def infer_types(table: Table, text: str, header: bool, options: dict[str, Any]) -> Any:
    """Let pandas convert the cells of a table whose layout is already checked."""
    pandas = import_pandas()
    if not table.columns:
        return pandas.DataFrame()
    delimiter = table.delimiter
    if not table.verbatim:
        rows = [table.columns, *table.rows] if header else table.rows
        text, delimiter = "".join(Renderer({}, titled=header).pieces(iter(rows))), ","
        options = {key: value for key, value in options.items() if key not in DIALECT_OPTIONS}
    options = {"skip_blank_lines": False, **options}
    return pandas.read_csv(io.StringIO(text, newline=""), sep=delimiter, header=0 if header else None, **options)


def as_frame(data: Any, names: list[Any] | None, rows: Iterable[Row]) -> Any:
    return data if is_instance(data, "pandas", "DataFrame") else import_pandas().DataFrame(list(rows), columns=names)


def frame_rows(frame: Any, header: Any, options: dict[str, Any]) -> Iterator[Row]:
    """Yield the rows of `frame` with each cell as pandas spells it."""
    spelling = {key: value for key, value in options.items() if key not in DIALECT_OPTIONS}
    text = frame.to_csv(**{"index": False, **spelling}, header=header, quoting=csv.QUOTE_ALL)
    with cells_of_any_length():
        return iter(list(csv.reader(io.StringIO(text, newline=""))))


def frame_text(frame: Any, header: Any, dialect: dict[str, Any], options: dict[str, Any]) -> Iterator[str]:
    """Yield `frame` as CSV, through the careful writer only where pandas' own text could be misread."""
    renderer = Renderer(dialect, titled=bool(header))
    direct = {"sep" if key == "delimiter" else key: value for key, value in dialect.items()}
    for start in range(0, max(len(frame), 1), _ROWS_PER_WRITE):
        part, titled = frame.iloc[start : start + _ROWS_PER_WRITE], header if start == 0 else False
        text = part.to_csv(**{"index": False, **options, **direct}, header=titled)
        first = next(frame_rows(part.iloc[:1], titled, options), []) if start == 0 else []
        renderer.note_first(first)
        rest = text.partition("\n")[2] if titled else text
        if renderer.is_unclear(rest, frame.shape[1]) or renderer.is_unclear_start(first):
            yield from renderer.pieces(frame_rows(part, titled, options))
        else:
            yield text
