"""What a packing stored, and what it left out."""

import statistics
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class PackSummary:
    """The result of `pack_corpus` on one rank. Printing it gives a short report.

    Attributes:
        path: the file that this rank wrote.
        shards: the files of all ranks, in the corpus's order, for `HDFDataset`.
        seconds: the length of each utterance in `path`.
        without_text: how many of those have no transcript, or an empty one.
        skipped: for each row that was left out, where it is and why.
    """

    path: Path
    shards: list[Path]
    seconds: list[float] = field(default_factory=list, repr=False)
    without_text: int = 0
    skipped: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        total = sum(self.seconds)
        lines = [f"{self.path}: {len(self.seconds)} utterances, {total / 3600:.2f} hours ({total:.1f} s)"]
        if self.seconds:
            low, middle, high = (measure(self.seconds) for measure in (min, statistics.median, max))
            lines.append(f"lengths: shortest {low:.2f} s, median {middle:.2f} s, longest {high:.2f} s")
        if self.without_text:
            lines.append(f"{self.without_text} without text")
        return "\n".join([*lines, f"{len(self.skipped)} skipped"])
