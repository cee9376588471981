"""`Viterbi` of csrc/lattice.h, for where no compiled module loads. It takes the same decisions."""

import math

import numpy as np

_Arrival = tuple[float, int, int]  # A path's score, its state and its last label.


class Viterbi:
    def __init__(self, arcs: np.ndarray, nodes: int, classes: int, blank: int) -> None:
        self._arcs, self._nodes, self._blank = arcs, nodes, blank

    def advance(self, first: int, end: int, scores: np.ndarray, table: np.ndarray) -> list[dict[int, int]]:
        """Return, for each frame, the state from which each state was reached."""
        low, high = np.searchsorted(self._arcs[:, 0], [first, end]).tolist()
        arcs = dict(enumerate(self._arcs[low:high].tolist(), self._nodes + low))
        current = dict(zip([*range(first, end), *arcs], scores.tolist(), strict=True))
        history = []
        for frame in table.tolist():
            arrivals = {node: [(current[node], node, self._blank), (-math.inf, node, -1)] for node in range(first, end)}
            for state, (_, target, label, _) in arcs.items():
                if label >= 0 and target < end:
                    _offer(arrivals[target], (current[state], state, label))
            origins = {}
            for state, (source, target, label, cost) in arcs.items():
                best, other = arrivals[source]
                if label >= 0:
                    score, origin, _ = other if best[2] == label else best
                    origins[state] = origin if score - cost > current[state] else state
                    current[state] = max(score - cost, current[state]) + frame[label]
                elif target < end:
                    for score, origin, last in (best, other):
                        _offer(arrivals[target], (score - cost, origin, last))
            for node, [(score, origin, _), _] in arrivals.items():
                current[node], origins[node] = score + frame[self._blank], origin
            history.append(origins)
        scores[:] = list(current.values())
        return history

    def trace(self, first: int, end: int, scores: np.ndarray, table: np.ndarray, state: int) -> list[int]:
        path = [state]
        for origins in reversed(self.advance(first, end, scores, table)):
            path.append(origins[path[-1]])
        return path[::-1]


def _offer(arrivals: list[_Arrival], path: _Arrival) -> None:
    """Keep the best path into a node, and the best with another last label."""
    best, other = arrivals
    if path[0] > best[0]:
        arrivals[:] = path, other if path[2] == best[2] else best
    elif path[0] > other[0] and path[2] != best[2]:
        arrivals[1] = path
