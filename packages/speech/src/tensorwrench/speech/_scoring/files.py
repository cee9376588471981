"""Read a file that has an id and a text on each line."""

import re

from ...core.paths import PathLike
from ...serialization import load_text

_HEADER = re.compile(r"(id|path|utt\w*|audio|file\w*)\s+(text|transcript\w*|sentence)", re.IGNORECASE)


def read_texts(path: PathLike, encoding: str | None = None) -> dict[str, str]:
    """A line's id ends at its first tab or, if it has none, at its first space."""
    content = load_text(path, encoding=encoding)
    lines = (line.lstrip("\ufeff") for line in re.split(r"\r\n|\r|\n", content))  # Joined files keep their marks.
    rows = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    if rows and _HEADER.fullmatch(rows[0][1].strip()):
        del rows[0]
    if rows and all(line.strip().count("\t") > 1 for _, line in rows):
        raise ValueError(f"{path}: has more than two columns, but must have only an id and a text")
    has_tabs = any("\t" in line.strip() for _, line in rows)  # In Kaldi's layout, a stray one may end a line.
    texts: dict[str, str] = {}
    for number, line in rows:
        key, *text = line.split("\t", 1) if has_tabs and "\t" in line else line.split(maxsplit=1)
        if not (key := key.strip()):
            raise ValueError(f"{path} line {number}: has no id before its tab")
        if key in texts:
            raise ValueError(f"{path} line {number}: the id {key!r} is already on an earlier line")
        texts[key] = "".join(text)
    return texts
