"""Split indices into disjoint parts."""

import math
from collections.abc import Hashable, Iterable, Sequence
from fractions import Fraction
from typing import Any, TypeVar

import numpy as np
import torch

from ..core._checks import as_int
from ..core.make import GeneratorLike, as_generator
from ._checks import as_integers
from ._indexing import is_single, permutation
from ._shares import RoundFn, apportion, as_ratios, cut

T = TypeVar("T")


def random_split(
    num_samples_or_indices: int | Iterable[int],
    lengths: Iterable[float],
    generator: GeneratorLike = None,
    round_fn: RoundFn = math.floor,
) -> list[list[int]]:
    """Shuffle indices and cut them into disjoint parts.

    Args:
        num_samples_or_indices: a number of items, or distinct indices.
        lengths: each part's ratio, or its integer count. Ratios that sum to one use every item.
        generator: a seed or a generator; by default torch's global one.
        round_fn: turns a part's exact share into its size.

    Example:
        >>> random_split(10, [0.8, 0.2], generator=0)
        [[4, 1, 7, 5, 3, 9, 0, 8], [6, 2]]
    """
    if is_single(num_samples_or_indices) or not isinstance(num_samples_or_indices, Iterable):
        indices = np.arange(as_int("num_samples_or_indices", num_samples_or_indices, 0))
    else:
        indices = as_integers("num_samples_or_indices", num_samples_or_indices)
        values, counts = np.unique(indices, return_counts=True)
        if len(values) < len(indices):
            raise ValueError(f"num_samples_or_indices repeats {values[counts.argmax()]}, so the parts could overlap")
    (sizes,) = apportion([len(indices)], as_ratios(lengths, len(indices)), round_fn)
    return cut(_shuffled(indices.tolist(), as_generator(generator)), sizes)


def balanced_monolabel_split(
    targets_indices: Iterable[int],
    num_classes: int,
    lengths: Iterable[float],
    generator: GeneratorLike = None,
    round_fn: RoundFn = math.floor,
) -> list[list[int]]:
    """Split as `random_split` does, keeping the proportions of the classes in every part.

    `targets_indices` holds each item's class, from 0 to `num_classes - 1`.

    Example:
        >>> targets = [0, 0, 0, 0, 1, 1]
        >>> [sorted(targets[i] for i in part) for part in balanced_monolabel_split(targets, 2, [0.5, 0.5])]
        [[0, 0, 1], [0, 0, 1]]
    """
    targets = as_integers("targets_indices", targets_indices)
    outside = np.flatnonzero((targets < 0) | (targets >= as_int("num_classes", num_classes, 0)))
    if len(outside):
        raise ValueError(f"targets_indices[{outside[0]}] is {targets[outside[0]]}, but num_classes={num_classes}")
    source, ratios = as_generator(generator), as_ratios(lengths, len(targets))
    classes = _shuffled(_members(targets.tolist()), source)
    parts: list[list[int]] = [[] for _ in ratios]
    for members, sizes in zip(classes, apportion(map(len, classes), ratios, round_fn), strict=True):
        for part, piece in zip(parts, cut(_shuffled(members, source), sizes), strict=True):
            part += piece
    return [_shuffled(part, source) for part in parts]


def group_split(
    groups: Iterable[Hashable], lengths: Iterable[float], generator: GeneratorLike = None
) -> list[list[int]]:
    """Split indices so that all items of a group, such as a speaker, fall in the same part.

    Args:
        groups: each item's group.
        lengths: each part's ratio of the items, which is met as nearly as whole groups allow. Each part with a
            ratio above zero gets at least one group. Ratios that sum to one use every item.
        generator: a seed or a generator; by default torch's global one.

    Example:
        >>> speakers = ["ann", "bob", "ann", "cy", "bob", "di"]
        >>> train, test = group_split(speakers, [0.7, 0.3], generator=0)
        >>> {speakers[i] for i in train} & {speakers[i] for i in test}, len(train), len(test)
        (set(), 4, 2)
    """
    source = as_generator(generator)
    pool = _shuffled(_members(_labels(groups)), source)
    total = sum(map(len, pool))
    ratios = as_ratios(lengths, total)
    wanted = [part for part, ratio in enumerate(ratios) if ratio]
    if len(pool) < len(wanted):
        raise ValueError(f"groups has {len(pool)} distinct values, too few for {len(wanted)} parts")

    shares = [*ratios, 1 - sum(ratios, Fraction(0))]  # The last part takes the items that are not used.
    (room,) = apportion([total], shares, math.floor)
    order = sorted((part for part, share in enumerate(shares) if share), key=shares.__getitem__)
    parts: list[list[list[int]]] = [[] for _ in shares]
    oversized = []
    for group in pool:  # Small parts choose first, since a miss matters most to them.
        part = next((part for part in order if len(group) <= room[part]), None)
        if part is None:
            oversized.append(group)
        else:
            parts[part].append(group)
            room[part] -= len(group)
    for group in sorted(oversized, key=len, reverse=True):
        part = max(reversed(order), key=room.__getitem__)
        parts[part].append(group)
        room[part] -= len(group)
    for part in wanted:
        if not parts[part]:
            spare = [(donor, group) for donor in parts if len(donor) > 1 or donor is parts[-1] for group in donor]
            donor, group = min(spare, key=lambda pair: len(pair[1]))
            donor.remove(group)
            parts[part].append(group)
    return [_shuffled([index for group in part for index in group], source) for part in parts[:-1]]


def _labels(groups: Any) -> list[Hashable]:
    """Return plain values: tensors hash by identity and NaN equals nothing, so either would scatter a group."""
    if isinstance(groups, str | bytes) or not isinstance(groups, Iterable):
        raise TypeError(f"groups must hold one group for each item, got {groups!r:.80}")

    def plain(label: Any, index: int) -> Hashable:
        label = label.tolist() if isinstance(label, torch.Tensor | np.ndarray | np.generic) else label
        if isinstance(label, list | tuple):
            return tuple(plain(each, index) for each in label)
        if isinstance(label, float) and math.isnan(label):
            raise ValueError(f"groups[{index}] is NaN; every item needs a group")
        return label

    values = groups.tolist() if isinstance(groups, torch.Tensor | np.ndarray) else groups
    return [label if type(label) in (str, int) else plain(label, index) for index, label in enumerate(values)]


def _members(labels: Iterable[Hashable]) -> list[list[int]]:
    members: dict[Hashable, list[int]] = {}
    for index, label in enumerate(labels):
        members.setdefault(label, []).append(index)
    return list(members.values())


def _shuffled(values: Sequence[T], generator: torch.Generator | None) -> list[T]:
    return [values[index] for index in permutation(len(values), generator).tolist()]
