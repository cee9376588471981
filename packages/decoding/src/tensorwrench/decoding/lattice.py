"""The best CTC path through a graph of labels, such as all the spellings of a text. `align_text` is built on it.

>>> table = np.log([[0.1, 0.2, 0.7], [0.8, 0.1, 0.1], [0.1, 0.8, 0.1]])  # The blank is class 0.
>>> lattice = Lattice([(0, 1, 1, 0), (0, 1, 2, 0), (1, 2, 1, 0)], classes=3, blank=0)  # 1 or 2, and then 1.
>>> lattice.best_path(lambda start, end: table[start:end], frames=3).tolist()
[1, -1, 2]
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from . import _viterbi
from ._compiled import compiled_or

__all__ = ["NO_LABEL", "Band", "Lattice"]

NO_LABEL = -1

_CELLS_AT_ONCE = 1 << 20
_SCORE_STEP = 2.0**-16  # Sums of its multiples are exact, so that paths which tie do so on every CPU.


class Band(NamedTuple):
    """Up to the frame `end`, and from the previous band's, a path stays among the nodes [first_node, end_node)."""

    end: int
    first_node: int
    end_node: int


class Lattice:
    """A graph whose paths lead from node 0 to the highest node.

    Args:
        arcs: each has a source, a target that is no lower, a label and a whole cost in nats. A label takes one or more
            frames, with blanks between labels as in CTC. An arc with `NO_LABEL` takes none.
        classes: the number of labels, with the blank.
        blank: the blank's class.
    """

    def __init__(self, arcs: Sequence[tuple[int, int, int, int]] | np.ndarray, classes: int, blank: int) -> None:
        given = np.array(arcs, np.int32)
        if given.ndim != 2 or given.shape[1] != 4 or not len(given):
            raise ValueError(f"arcs must be one or more (source, target, label, cost), but have shape {given.shape}")
        sources, targets, labels, _ = given.T
        is_bad = (sources < 0) | (targets < sources) | (labels < NO_LABEL) | (labels >= classes) | (labels == blank)
        if is_bad.any() or not 0 <= blank < classes:
            raise ValueError(
                f"each arc must lead forward, with one of the {classes} classes other than the blank, {blank}, "
                f"got {given[is_bad.argmax()].tolist()}"
            )
        self._order = np.argsort(sources, kind="stable")
        self._arcs, self._nodes, self._classes = given[self._order], int(targets.max()) + 1, classes
        self._first_arcs = np.searchsorted(self._arcs[:, 0], np.arange(self._nodes + 1)) + self._nodes
        self._search = compiled_or(_viterbi).Viterbi(self._arcs, self._nodes, classes, blank)

    def fewest_frames(self) -> float:
        """Return the frames that the shortest path without a cost needs, or infinity if there is none."""
        arrivals: list[dict[int, int]] = [{} for _ in range(self._nodes)]  # The fewest frames, by the last label.
        arrivals[0][NO_LABEL] = 0
        for source, target, label, _ in self._arcs[self._arcs[:, 3] == 0].tolist():
            if source == target:
                continue
            for last, frames in arrivals[source].items():
                if label != NO_LABEL:
                    last, frames = label, frames + 1 + (last == label)
                arrivals[target][last] = min(frames, arrivals[target].get(last, frames))
        return min(arrivals[-1].values(), default=math.inf)

    def best_path(
        self, read: Callable[[int, int], np.ndarray], frames: int, bands: Sequence[Band] = ()
    ) -> np.ndarray | None:
        """Return each frame's place in `arcs`, or -1 for the blank. Return None if no path fits.

        Args:
            read: gives the log-probabilities of the frames [start, end), as (end - start, classes).
            frames: their number.
            bands: the nodes to search, which never move backward. Time is in proportion to the frames times those.
                After the last band, the search goes on from its first node to the highest.
        """
        blocks = list(self._blocks([*bands, Band(frames, bands[-1].first_node if bands else 0, self._nodes)]))
        blocks.append((frames, frames + 1, blocks[-1][2] if blocks else 0, self._nodes))

        def table(start: int, end: int) -> np.ndarray:
            if start == frames:  # One more frame, in which every path can move to the last node's blank.
                return np.zeros((1, self._classes), np.float32)
            return np.ascontiguousarray(np.round(read(start, end) / _SCORE_STEP) * _SCORE_STEP, np.float32)

        scores = np.full(self._nodes + len(self._arcs), -np.inf)
        scores[0] = 0
        checkpoints = []
        for start, end, first, last in blocks:
            states = np.r_[first:last, self._first_arcs[first] : self._first_arcs[last]]
            checkpoints.append(scores[states])
            moved = scores[states]
            self._search.advance(first, last, moved, table(start, end))
            scores[states] = moved
        state = self._nodes - 1
        if not scores[state] > -np.inf:
            return None

        path = np.empty(frames + 1, np.int64)
        for start, end, first, last in reversed(blocks):
            traced = self._search.trace(first, last, checkpoints.pop(), table(start, end), state)
            state, path[start:end] = traced[0], traced[1:]
        arcs = path[:frames] - self._nodes
        return np.where(arcs < 0, -1, self._order[arcs.clip(min=0)])

    def _blocks(self, bands: list[Band]) -> Iterator[tuple[int, int, int, int]]:
        """Divide the bands' frames, so that the checkpoints and one block's back-pointers take little memory."""
        start = earlier_first = earlier_last = 0
        for end, first, last in bands:
            if not (start <= end and earlier_first <= first < last and earlier_last <= last <= self._nodes):
                raise ValueError(f"bands must move forward within the frames and the nodes, got {(end, first, last)}")
            states = last - first + self._first_arcs[last] - self._first_arcs[first]
            step = max(_CELLS_AT_ONCE // max(int(states), self._classes), math.isqrt(2 * (end - start)), 1)
            yield from ((at, min(at + step, end), first, last) for at in range(start, end, step))
            start, earlier_first, earlier_last = end, first, last
