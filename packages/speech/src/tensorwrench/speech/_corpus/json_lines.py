"""Parse a JSON manifest into values."""

import json
from pathlib import Path
from typing import Any

from ...serialization import load_json, load_jsonl, loads_json
from .reading import Reading


def json_values(reading: Reading, path: Path) -> list[Any]:
    """Return the items of an array, or the value of each line. A line that is not JSON gives its ValueError."""
    try:
        values = load_jsonl(path, encoding=reading.encoding)
    except json.JSONDecodeError:
        lines = [(number, line) for number, line in enumerate(reading.lines(path), 1) if line.strip()]
        if not lines[0][1].lstrip().startswith("[") and lines[0][1].strip() != "{":
            return [_value_of(line, f"{path} line {number}") for number, line in lines]
        values = [load_json(path, encoding=reading.encoding)]  # One document, on several lines.
    return values[0] if len(values) == 1 and isinstance(values[0], list) else values


def _value_of(line: str, origin: str) -> Any:
    try:
        return loads_json(line)
    except ValueError as error:
        reason = getattr(error, "msg", str(error)).removeprefix("<content>").lstrip(":, ")
        return ValueError(f"{origin}: it is not JSON: {reason}")
