"""Estimate an n-gram model from sentences, with an `Estimator`."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from ...core._checks import as_int
from ...core.paths import PathLike, as_path
from .._compiled import compiled_or
from . import estimator_twin, saved
from .memory import memory_limit
from .output import is_saved_form, open_output
from .tables import entry_size, slots_for

HIGHEST_ORDER = 10

_CHARACTERS_AT_ONCE = 1 << 20
_LEAST_PART_SLOTS = 1 << 21
_MOST_PARTS = 16  # Each takes a pass over the keys.
_TAIL_SLOTS = 1 << 16  # Far more than any run of full slots.


@dataclass(frozen=True)
class NgramSummary:
    """What `estimate_ngrams` wrote. `str` gives it as text.

    Attributes:
        words, sentences: of the text.
        ngrams: how many the model has of each order, from 1.
        fixed_discounts: the orders whose counts gave no estimate of their discounts, which are then 0.5, 1 and 1.5.
    """

    path: Path
    words: int
    sentences: int
    ngrams: tuple[int, ...]
    fixed_discounts: tuple[int, ...]

    def __str__(self) -> str:
        sizes = ", ".join(f"{count:,} {n}-grams" for n, count in enumerate(self.ngrams, 1))
        lines = [f"words: {self.words:,}, sentences: {self.sentences:,}", f"wrote {self.path}: {sizes}"]
        if self.fixed_discounts:
            orders = ", ".join(f"{n}-grams" for n in self.fixed_discounts)
            lines.append(f"the text is small or repetitive, so these have fixed discounts: {orders}")
        return "\n".join(lines)


def estimate_ngrams(
    sentences: Iterable[str],
    path: PathLike,
    order: int = 4,
    prune: Sequence[int] = (),
    *,
    progress: Callable[[float], object] | None = None,
) -> NgramSummary:
    """Write an interpolated modified Kneser-Ney model, the same as KenLM's `lmplz` gives.

    Words lie between ASCII white space, and are taken as they are. A line without words is no sentence. `<s>` and
    `</s>` are passed over, and `<unk>` is a gap that no n-gram spans.

    Args:
        sentences: strings of one or more whole lines, with a sentence on each. An open text file will do.
        path: ends in `.arpa`, in `.arpa.gz`, `.arpa.bz2` or `.arpa.xz`, or in `.ngrams` or `.bin` for the form that
            `NgramModel.save` writes. It appears whole or not at all.
        order: the length of the longest n-grams, up to 10.
        prune: for each order from 1, an n-gram is dropped if it occurs at most this often. The last number holds for
            all higher orders, so `(0, 0, 1)` drops what occurs once from the 3-grams up.
        progress: is called, once the text is read, with the fraction of the remaining work that is done.

    Raises:
        MemoryError: as soon as the text read so far needs more memory than the machine has.

    >>> from tensorwrench.decoding import NgramModel
    >>> estimate_ngrams(["the cat sat", "the dog sat"], "lm.arpa", order=2).ngrams
    (7, 6)
    >>> lm = NgramModel.load("lm.arpa")
    >>> lm.log10_probability("the cat sat") > lm.log10_probability("cat the sat")
    True
    """
    if isinstance(sentences, str | bytes) or not isinstance(sentences, Iterable):
        raise TypeError(f"sentences must be a list of lines, or an open text file, got {sentences!r:.80}")
    path, thresholds = as_path(path), _thresholds(order, prune)
    report = progress or (lambda fraction: None)
    with open_output(path) as file:
        estimator = compiled_or(estimator_twin).Estimator(thresholds)
        try:
            _read(estimator, sentences)
            counts = []
            for n in range(len(thresholds)):
                report(n / len(thresholds) / 2)
                counts.append(estimator.count_next_order())
            writer = _Writer(estimator, counts, lambda fraction: report(0.5 + fraction / 2))
            (writer.write_saved_form if is_saved_form(path) else writer.write_arpa)(file)
        except MemoryError as error:
            raise MemoryError(
                f"there is too little memory for the text's first {estimator.words:,} words at order {order} "
                f"({error}): use less text, a lower order or a larger machine"
            ) from None
    return NgramSummary(path, estimator.words, estimator.sentences, tuple(counts), tuple(writer.fixed_discounts))


def _thresholds(order: int, prune: Sequence[int]) -> list[int]:
    order = as_int("order", order)
    if not 1 <= order <= HIGHEST_ORDER:
        raise ValueError(f"order must be from 1 to {HIGHEST_ORDER}, got {order}")
    if not isinstance(prune, Iterable):
        raise TypeError(f"prune must be a count for each order, such as (0, 0, 1), got {prune!r}")
    counts = [as_int("each of prune", count, 0) for count in prune] or [0]
    if len(counts) > order:
        raise ValueError(f"prune must have at most one count for each of the {order} orders, got {counts}")
    if counts != sorted(counts):
        raise ValueError(
            f"prune must not fall from one order to the next, since n-grams need their parts, got {counts}"
        )
    return [min(count, 2**63) for count in counts + counts[-1:] * (order - len(counts))]


def _read(estimator: Any, sentences: Iterable[str]) -> None:
    limit = memory_limit()
    for lines in _batches(sentences):
        estimator.feed(lines.encode())
        if (needed := estimator.bytes_needed()) > limit:
            raise MemoryError(f"they need {needed / 1e6:,.0f} MB, and the machine has {limit / 1e6:,.0f} MB")
    if not estimator.words:
        raise ValueError("the text has no words, and a model needs at least one")


def _batches(sentences: Iterable[str]) -> Iterator[str]:
    batch, size = [], 0
    for lines in sentences:
        if not isinstance(lines, str):
            raise TypeError(f"each of sentences must be a string, with spaces between its words, got {lines!r:.80}")
        batch.append(lines)
        if (size := size + len(lines) + 1) >= _CHARACTERS_AT_ONCE:
            yield "\n".join(batch)
            batch, size = [], 0
    yield "\n".join(batch)


class _Writer:
    """Takes a model from an `Estimator` that has counted every order."""

    def __init__(self, estimator: Any, counts: list[int], progress: Callable[[float], object]) -> None:
        self._estimator, self._counts, self._progress = estimator, counts, progress
        self.fixed_discounts: list[int] = []

    def write_arpa(self, file: IO[bytes]) -> None:
        file.write(b"\\data\\\n" + b"".join(b"ngram %d=%d\n" % each for each in enumerate(self._counts, 1)))
        for n in self._select_orders(as_tables=False):
            file.write(b"\n\\%d-grams:\n" % n)
            written = 0
            while lines := self._estimator.arpa_lines():
                file.write(lines)
                written += int(np.count_nonzero(np.frombuffer(lines, np.uint8) == ord("\n")))
                self._report(n, written)
        file.write(b"\n\\end\\\n")

    def write_saved_form(self, file: IO[bytes]) -> None:
        words = np.frombuffer(self._estimator.kept_words(), np.uint8)
        tables = (part for n in self._select_orders(as_tables=True) for part in self._table_parts(n))
        parts = saved.new_image_parts(list(map(slots_for, self._counts)), tables, words, has_all_contexts=True)
        file.writelines(part.data for part in parts)

    def _select_orders(self, as_tables: bool) -> Iterator[int]:
        for n, count in enumerate(self._counts, 1):
            if self._estimator.select_next_order(as_tables) and count:
                self.fixed_discounts.append(n)
            yield n

    def _table_parts(self, n: int) -> Iterator[np.ndarray]:
        """A whole table could take more memory than the counts do. Each part overwrites the one before."""
        count, size = self._counts[n - 1], entry_size(n, len(self._counts))
        slots = slots_for(count)
        parts = min(math.ceil(slots / _LEAST_PART_SLOTS), _MOST_PARTS)
        step = math.ceil(slots / parts / saved.BLOCK) * saved.BLOCK
        tail = min(slots, _TAIL_SLOTS)  # It shows which entries run past the table's end, and so into its first part.
        self._estimator.fill_table(slots, slots - tail, np.zeros(tail * size, np.uint8))
        buffer = np.empty(min(step, slots) * size, np.uint8)
        for first, end in itertools.pairwise([*range(0, slots, step), slots]):
            part = buffer[: (end - first) * size]
            part.fill(0)
            self._estimator.fill_table(slots, first, part)
            yield part
            self._report(n, count * end / slots)

    def _report(self, n: int, written: float) -> None:
        self._progress((sum(self._counts[: n - 1]) + written) / sum(self._counts))
