"""Keep a packing from replacing a file that it reads."""

import contextlib
from collections.abc import Iterable
from pathlib import Path


def refuse_to_replace(output: Path, inputs: Iterable[Path]) -> None:
    """Raise ValueError if `output` is one of `inputs`, under any name or through any link."""
    if not output.exists():
        return
    for path in inputs:
        with contextlib.suppress(OSError):  # A missing input is reported with its row.
            if output.samefile(path):
                raise ValueError(f"the output {output} would replace the input {path}: choose another name")
