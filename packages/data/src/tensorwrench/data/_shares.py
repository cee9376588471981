"""Turn the ratios of a split into whole sizes."""

import itertools
import math
import numbers
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction

from ._checks import as_array

RoundFn = Callable[[float], int]

_SLACK = Fraction(1, 10**6)  # Ratios that went through float32 still sum to one.


def as_ratios(lengths: Iterable[float], total: int) -> list[Fraction]:
    """Return the fractions that `lengths` means: 0.29 is 29/100, though 100 * 0.29 falls short of 29 in floats."""
    array = as_array(lengths)
    values = array.tolist()
    if (
        array.ndim != 1
        or not values
        or not all(isinstance(v, numbers.Real) and 0 <= float(v) < math.inf for v in values)
    ):
        raise ValueError(f"lengths must be a non-empty sequence of non-negative ratios, got {lengths!r}")
    if array.dtype.kind in "iu" and 1 < sum(values) <= total:
        return [Fraction(count, total) for count in values]
    ratios = [_simplest(value, 1e-7 if array.dtype.itemsize < 8 else 1e-15) for value in values]
    if sum(ratios) > 1 + _SLACK:
        raise ValueError(
            f"lengths must be ratios that sum to at most 1, or counts of at most {total} items, got {values}"
        )
    return [ratio / sum(ratios) for ratio in ratios] if sum(ratios) >= 1 - _SLACK else ratios


def _simplest(value: float, tolerance: float) -> Fraction:
    candidates = (Fraction(value).limit_denominator(10**digits) for digits in range(1, 10))
    return next((each for each in candidates if abs(each - value) <= tolerance * value), Fraction(value))


def apportion(totals: Iterable[int], ratios: Sequence[Fraction], round_fn: RoundFn) -> list[list[int]]:
    """Return the sizes of the parts of each total.

    If the ratios sum to one, so do the parts. What rounding leaves over, or takes too much, is settled with the parts
    that are furthest from their due over all totals so far. Many small classes then do not all favour one part.
    """
    whole, owed, result = sum(ratios) == 1, [Fraction(0)] * len(ratios), []
    for total in totals:
        exact = [ratio * total for ratio in ratios]
        sizes = [int(share) if share.denominator == 1 else max(0, int(round_fn(float(share)))) for share in exact]
        owed = [debt + share - size for debt, share, size in zip(owed, exact, sizes, strict=True)]
        while sum(sizes) > total or (whole and sum(sizes) < total):
            step = 1 if sum(sizes) < total else -1
            movable = [part for part, share in enumerate(exact) if (share - sizes[part]) * step > 0]
            part = max(movable, key=lambda part: owed[part] * step)
            sizes[part] += step
            owed[part] -= step
        result.append(sizes)
    return result


def cut(items: list[int], sizes: Iterable[int]) -> list[list[int]]:
    return [items[start:stop] for start, stop in itertools.pairwise(itertools.accumulate(sizes, initial=0))]
