"""`tensorwrench lm` beside KenLM's lmplz, which must be on PATH. docs/benchmarks.md has the data."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tensorwrench.decoding import NgramModel

from .harness import Options, Table

_KINDS = 500_000
_SENTENCE_WORDS = 20
_WORDS_AT_ONCE = 1_000_000

# A child's peak memory starts from its parent's size, so a small process runs the command.
_COST = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
"""


def write_text(path: Path, words: int) -> None:
    """Draw each word by Zipf's law, whatever came before. That gives more distinct n-grams than real text has."""
    rng = np.random.default_rng(0)
    letters = rng.integers(ord("a"), ord("z") + 1, (_KINDS, 12), np.uint8)
    lengths = 2 + np.log(np.arange(1, _KINDS + 1)).astype(int) * 2 // 3
    with path.open("wb") as file:
        for first in range(0, words, _WORDS_AT_ONCE):
            ranks = (_KINDS ** rng.random(min(words - first, _WORDS_AT_ONCE))).astype(int) - 1
            rows, ends = letters[ranks], lengths[ranks]
            ends_line = rng.random(len(ranks)) < 1 / _SENTENCE_WORDS
            ends_line[-1] = True
            rows[np.arange(len(ranks)), ends] = np.where(ends_line, ord("\n"), ord(" "))
            file.write(rows[np.arange(letters.shape[1]) <= ends[:, None]].data)


def cost(*command: object) -> tuple[float, float]:
    """Return a command's CPU seconds, over all of its threads, and its peak megabytes."""
    seconds, megabytes = subprocess.check_output([sys.executable, "-c", _COST, *map(str, command)]).split()
    return float(seconds), float(megabytes)


def check_agreement(text: Path, ours: Path, theirs: Path) -> None:
    """Of large models only the counts are compared, since two would not fit in memory."""
    with ours.open() as left, theirs.open() as right:
        assert list(iter(left.readline, "\n")) == list(iter(right.readline, "\n"))
    if ours.stat().st_size < 1e9:
        models = [NgramModel.load(path) for path in (ours, theirs)]
        lines = [line.split() for line in text.read_text().splitlines()[:1000]]
        scores = [[model.log10_probability(line + line[::-1]) for line in lines] for model in models]
        np.testing.assert_allclose(scores[0], scores[1], rtol=1e-5)


def measure(text: Path, folder: Path, options: Options) -> dict[str, np.ndarray]:
    """Return the median cost of lmplz, and of each form of ours."""
    is_small = text.stat().st_size < 1e8
    ours = [sys.executable, "-m", "tensorwrench", "lm", text, "-o"]
    theirs = ["lmplz", "-o", 4, "-S", "200M" if is_small else "4G", "-T", f"{folder}/", "--discount_fallback"]
    commands = {
        "lmplz": [*theirs, "--text", text, "--arpa", folder / "theirs.arpa"],
        "ARPA": [*ours, folder / "ours.arpa"],
        "the saved form": [*ours, folder / "ours.ngrams"],
    }
    rounds = 5 if is_small and not options.quick else 1
    costs = np.median([[cost(*command) for command in commands.values()] for _ in range(rounds)], axis=0)
    check_agreement(text, folder / "ours.arpa", folder / "theirs.arpa")
    return dict(zip(commands, costs, strict=True))


def run(options: Options) -> Iterator[Table]:
    if not shutil.which("lmplz"):
        raise FileNotFoundError("this benchmark needs KenLM's lmplz on PATH")
    times, memory = Table("CPU time of a 4-gram model", "lmplz"), Table("Peak memory of the estimate", "lmplz", "MB")
    with tempfile.TemporaryDirectory() as name:
        folder, words = Path(name), 10_000 if options.quick else 100_000_000
        write_text(folder / "generated.txt", words)
        texts = {Path(given).name: Path(given)} if (given := os.environ.get("ESTIMATION_TEXT")) else {}
        for label, text in (texts | {f"{words:,} generated words": folder / "generated.txt"}).items():
            costs = measure(text, folder, options)
            peer = costs.pop("lmplz")
            for form, (seconds, megabytes) in costs.items():
                times.add(f"{label}, to {form}", seconds, peer[0], 3)
                memory.add(f"{label}, to {form}", megabytes, peer[1])
    yield from (times, memory)
