"""Keep a spreadsheet from computing a text cell, by a leading apostrophe that the reader can take off again."""

import re
from typing import Any

SIGNS = "=\uff1d+\uff0b\\-\uff0d@\uff20"  # For a character class. East Asian spreadsheets take the wide forms too.

# Text that only looks escaped gets a further apostrophe, so that taking one off is always right.
_START = re.compile(rf"'*+\s*+([{SIGNS}])")
_CALL = re.compile(r"\w\s*+\(|\||![$A-Za-z]++\d")  # A function, another program (DDE) or another sheet.
_STRING_OR_EXPONENT = re.compile(r'"[^"]*+"|(?<=[\d.])[eE][+-]?\d')
_CELL_REFERENCE = re.compile(r"\b[A-Za-z]{1,3}\$?\d+\b")
_LETTER = re.compile(r"[^\W\d_]")
_OPERATOR = re.compile(r"[-+*/^&=<>(]")


def escape(cell: Any) -> Any:
    return f"'{cell}" if _is_formula(str(cell)) else cell


def unescape(cell: Any) -> Any:
    return cell[1:] if isinstance(cell, str) and cell.startswith("'") and _is_formula(cell) else cell


def may_hold_escapes(text: str) -> bool:
    """Tell quickly whether `unescape` could change a cell of the CSV `text`."""
    return bool(re.search(rf"'\s*+[{SIGNS}]", text))


def _is_formula(text: str) -> bool:
    """`=` starts a formula. `+`, `-` and `@` start one if a call follows, or arithmetic on numbers and cells."""
    if not (start := _START.match(text)):
        return False
    rest = text[start.end() :]
    if start[1] in "=\uff1d" or _CALL.search(rest):
        return True
    rest, references = _CELL_REFERENCE.subn("0", _STRING_OR_EXPONENT.sub("0", rest))
    is_arithmetic = references or (_OPERATOR.search(rest) and re.search(r"\d", rest))
    return bool(is_arithmetic) and not _LETTER.search(rest)
