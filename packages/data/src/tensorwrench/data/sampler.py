"""Samplers over chosen indices."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np
import torch
from torch.utils.data import Sampler

from ..core._checks import as_int
from ..core.make import GeneratorLike, as_generator
from ._checks import as_integers
from ._indexing import permutation


class SubsetSampler(Sampler[int]):
    """Yield `indices` in order.

    Example:
        >>> list(SubsetSampler(torch.tensor([3, 1])))
        [3, 1]
    """

    def __init__(self, indices: Iterable[int]) -> None:
        self._indices: list[int] = as_integers("indices", indices).tolist()

    def __iter__(self) -> Iterator[int]:
        return iter(self._indices)

    def __len__(self) -> int:
        return len(self._indices)


class _Cycle:
    """An endless iterator over values, which reshuffles them for each round. Unlike a generator, it pickles."""

    def __init__(self, values: Iterable[int], shuffle: bool, generator: torch.Generator | None) -> None:
        self._values, self._shuffle, self._generator = np.asarray(values), shuffle, generator
        self._left: list[int] = []

    def __next__(self) -> int:
        if not self._left:
            order = permutation(len(self._values), self._generator) if self._shuffle else slice(None)
            self._left = self._values[order].tolist()[::-1]
        return self._left.pop()


class _Draws(Sampler[int]):
    """A sampler whose epoch is a set number of draws, or never ends."""

    def __init__(self, n_max_iterations: int | Literal["inf"]) -> None:
        endless = n_max_iterations in ("inf", math.inf)
        self._count = None if endless else as_int("n_max_iterations", n_max_iterations, 0)

    def _steps(self) -> Iterable[int]:
        return itertools.count() if self._count is None else range(self._count)

    def __len__(self) -> int:
        if self._count is None:
            raise _NoLengthError("a sampler with n_max_iterations='inf' has no length")
        return self._count


class _NoLengthError(NotImplementedError, TypeError):
    """torchwrench raises the first, and Python, tqdm and Lightning expect the second."""


class SubsetCycleSampler(_Draws):
    """Cycle through `indices`, for `n_max_iterations` draws an epoch.

    With `shuffle`, each cycle has a new order, and an epoch goes on where the last stopped: no index comes again
    before all have come. Without it, each epoch starts at the first index.

    Example:
        >>> list(SubsetCycleSampler([4, 5, 6], 5, shuffle=False))
        [4, 5, 6, 4, 5]
    """

    def __init__(
        self,
        indices: Iterable[int],
        n_max_iterations: int | Literal["inf"] = "inf",
        shuffle: bool = True,
        seed: GeneratorLike = None,
    ) -> None:
        super().__init__(n_max_iterations)
        self._indices = as_integers("indices", indices)
        self._shuffled = _Cycle(self._indices, True, as_generator(seed)) if shuffle else None
        if not len(self._indices):
            self._count = 0

    def __iter__(self) -> Iterator[int]:
        cycle = self._shuffled or _Cycle(self._indices, False, None)
        return (next(cycle) for _ in self._steps())


class BalancedSampler(_Draws):
    """Draw from each class in turn, so that all are equally frequent, for `n_max_iterations` draws an epoch.

    An epoch goes on where the last stopped, so every item of a large class gets its turn. `shuffle` reorders the
    classes for each round, and a class's items each time they run out.

    Example:
        >>> list(BalancedSampler([[0, 1, 2], [9]], 6, shuffle=False))
        [0, 9, 1, 9, 2, 9]
    """

    def __init__(
        self,
        indices_per_class: Iterable[Iterable[int]],
        n_max_iterations: int | Literal["inf"],
        shuffle: bool = True,
        seed: GeneratorLike = None,
    ) -> None:
        super().__init__(n_max_iterations)
        classes = [as_integers(f"indices_per_class[{n}]", indices) for n, indices in enumerate(indices_per_class)]
        if not classes:
            raise ValueError("indices_per_class must hold at least one class")
        for number, indices in enumerate(classes):
            if not len(indices):
                raise RuntimeError(f"indices_per_class[{number}] is empty; every class needs at least one index")
        generator = as_generator(seed)
        self._items = [_Cycle(indices, shuffle, generator) for indices in classes]
        self._classes = _Cycle(range(len(classes)), shuffle, generator)

    def __iter__(self) -> Iterator[int]:
        return (next(self._items[next(self._classes)]) for _ in self._steps())
