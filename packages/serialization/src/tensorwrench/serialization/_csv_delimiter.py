"""Find the delimiter of a CSV file, or say why it cannot be told."""

import csv
import itertools
from collections.abc import Callable

from ._csv_records import DELIMITERS, Records

_SAMPLE_ROWS = 100
_MAX_TITLE_ROWS = 10
TITLE_ADVICE = "if title rows come before the table, pass skiprows="


def detect_delimiter(split: Callable[[str], Records], name: str, *, usual: str, header: bool) -> str:
    """Return the one delimiter under which the first rows form a table, or `usual` if there is a single column."""
    samples = {delimiter: _sample(split(delimiter)) for delimiter in dict.fromkeys(usual + DELIMITERS)}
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
                f"{TITLE_ADVICE}{line - 1}; if the file has one column, pass delimiter={absent!r}"
            )
    return usual


def _sample(records: Records) -> list[tuple[int, list[str]]]:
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
