"""Cut items, longest first, into batches with little padding.

Items of nearly equal length form a class, and a batch's size is set by its longest class. An epoch can then shuffle
each class freely: batches change, while their number and their bound on padded size do not.
"""

import heapq
import itertools
from typing import NamedTuple

import numpy as np

_CLASS_WIDTHS = (0.04, 0.02, 0.01, 0.0)  # Relative. Wider classes mix more and pad more.
_MAX_PADDING = 0.045  # Of the padded size, so under 5% of the unpadded size too.
_MIN_ITEMS_TO_TIGHTEN = 1000  # With fewer, little padding would take tiny batches.


class Buckets(NamedTuple):
    classes: np.ndarray  # Of each item; 0 holds the longest.
    edges: np.ndarray  # Batch boundaries, among the items sorted by class. Items beyond the last one are dropped.

    def steps(self, world_size: int) -> int:
        """Return each rank's number of batches."""
        return (len(self.edges) - 1) // world_size

    def deal(self, world_size: int, seeds: list[int] | None) -> tuple[np.ndarray, np.ndarray]:
        """Return an epoch's items, and the numbers of its batches, for the ranks to take in turn."""
        items, batches = np.arange(len(self.classes)), np.arange(len(self.edges) - 1)
        if seeds is not None:
            bits = np.random.PCG64(seeds)  # Its raw stream is the same in every numpy version.
            items, batches = _permutation(bits, len(items))[: self.edges[-1]], _permutation(bits, len(batches))
        return items[np.argsort(self.classes[items], kind="stable")], batches[: self.steps(world_size) * world_size]


def _permutation(bits: np.random.BitGenerator, count: int) -> np.ndarray:
    shift = np.uint64(count.bit_length())  # The index in the low bits breaks ties, whichever sort numpy picks.
    return np.argsort(bits.random_raw(count) << shift | np.arange(count, dtype=np.uint64))


def make_unsplit_buckets(
    lengths: np.ndarray, max_frames: int | None, batch_size: int | None, world_size: int
) -> Buckets:
    """Return buckets for `drop_last`: batches stay whole, and are all full if `batch_size` is what limits them."""
    if batch_size is None or (max_frames is not None and batch_size * int(lengths.max(initial=0)) > max_frames):
        return make_buckets(lengths, max_frames, batch_size, 1)
    kept = len(lengths) - len(lengths) % (batch_size * world_size)
    return make_buckets(lengths, None, batch_size, 1)._replace(edges=np.arange(0, kept + 1, batch_size))


def make_buckets(lengths: np.ndarray, max_frames: int | None, batch_size: int | None, world_size: int) -> Buckets:
    count = len(lengths)
    if not count:
        return Buckets(lengths, np.zeros(1, np.int64))
    distinct, inverse, repeats = np.unique(-lengths, return_inverse=True, return_counts=True)
    distinct = -distinct
    most = count - count % world_size  # Batches cannot be empty.
    allowed = float(lengths.sum(dtype=np.float64)) / (1 - _MAX_PADDING)
    tighten = max_frames is not None and count >= _MIN_ITEMS_TO_TIGHTEN

    for width in _CLASS_WIDTHS:
        classes, bounds = _classify(distinct, width)
        bounds = np.repeat(bounds, repeats)
        edges = _cut(bounds, max_frames, batch_size)
        if tighten and width <= 0.01:
            edges = _tighten(edges, bounds, allowed, most)
        if len(edges) - 1 <= most and _padded_size(edges, bounds) <= allowed:
            break
    if len(edges) - 1 > most:
        raise ValueError(
            f"{count} items, which need at least {len(edges) - 1} batches, cannot give each of world_size={world_size} "
            "ranks the same number of non-empty batches; use fewer ranks, larger batches or more items"
        )
    return Buckets(classes.astype(np.min_scalar_type(classes[-1]))[inverse], _equalise(edges, world_size))


def _classify(distinct: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the class of each length in descending `distinct`, and the longest length in that class."""
    if not width:
        return np.arange(len(distinct)), distinct
    ascending, starts = -distinct, [0]
    while starts[-1] < len(distinct):  # In integers, so that every machine agrees.
        shortest = -int(distinct[starts[-1]]) * 100 // (100 + round(width * 100))
        starts.append(int(np.searchsorted(ascending, shortest, "right")))
    classes = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    return classes, distinct[starts[:-1]][classes]


def _cut(bounds: np.ndarray, max_frames: int | None, batch_size: int | None) -> np.ndarray:
    count = len(bounds)
    sizes = np.full(count, min(batch_size or count, count))
    if max_frames is not None:
        sizes = np.minimum(sizes, min(max_frames, 2**62) // np.maximum(bounds, 1))
    following = memoryview(np.minimum(np.arange(count) + sizes, count))
    edges, start = [0], 0
    while start < count:
        start = following[start]
        edges.append(start)
    return np.array(edges)


def _padded_size(edges: np.ndarray, bounds: np.ndarray) -> float:
    return float((np.diff(edges) * bounds[edges[:-1]]).sum(dtype=np.float64))


def _tighten(edges: np.ndarray, bounds: np.ndarray, allowed: float, most: int) -> np.ndarray:
    """Split the batches where that saves most padding, until the total is within `allowed`."""
    excess = _padded_size(edges, bounds) - allowed
    if excess <= 0:
        return edges

    def best_split(start: int, stop: int) -> tuple[int, int, int, int]:
        savings = (bounds[start] - bounds[start:stop]) * np.arange(stop - start, 0, -1)
        return -int(savings.max()), start, start + int(savings.argmax()), stop

    heap = [best_split(a, b) for a, b in itertools.pairwise(edges.tolist()) if bounds[a] != bounds[b - 1]]
    heapq.heapify(heap)
    added: list[int] = []
    while excess > 0 and heap and heap[0][0] < 0 and len(edges) + len(added) <= most:
        change, start, middle, stop = heapq.heappop(heap)
        excess += change
        added.append(middle)
        heapq.heappush(heap, best_split(start, middle))
        heapq.heappush(heap, best_split(middle, stop))
    return np.sort(np.append(edges, np.array(added, np.int64)))


def _equalise(edges: np.ndarray, world_size: int) -> np.ndarray:
    """Halve the batches with most items until every rank can have the same number."""
    while missing := -(len(edges) - 1) % world_size:
        sizes = np.diff(edges)
        largest = np.argsort(-sizes, kind="stable")[:missing]
        largest = largest[sizes[largest] > 1]
        edges = np.sort(np.append(edges, edges[largest] + sizes[largest] // 2))
    return edges
