"""Write measured tables into a page of the manual.

A block of the page opens with `<!-- bench NAME -->` and closes with `<!-- end -->`. It receives all of that benchmark's
tables or, with `<!-- bench NAME: A | B -->`, those whose titles start with A or B.
"""

import re
from collections.abc import Sequence

from .harness import Table

BLOCK = re.compile(r"(?ms)^(<!-- bench (\w+)(?:: (.*?))? -->\n).*?^(?=<!-- end -->)")


def update(page: str, name: str, tables: Sequence[Table], caption: str) -> str:
    """Return `page` with new content in the blocks of the benchmark `name`."""

    def fill(block: re.Match[str]) -> str:
        if block[2] != name:
            return block[0]
        starts = tuple((block[3] or "").split(" | "))
        if missing := [start for start in starts if not any(table.title.startswith(start) for table in tables)]:
            raise ValueError(f"the page asks for a table {missing[0]!r}, which {name} does not have")
        chosen = [table.markdown(with_targets=False) for table in tables if table.title.startswith(starts)]
        return "\n\n".join([f"{block[1]}\nMeasured by `bench {name}` on {caption}.", *chosen, ""])

    return BLOCK.sub(fill, page)
