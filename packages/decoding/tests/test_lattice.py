import itertools
import math

import numpy as np
import pytest

from tensorwrench.decoding import lattice
from tensorwrench.decoding.lattice import NO_LABEL, Band, Lattice


def spellings(arcs, node, last, room):
    """Each sequence of at most `room` labels from `node` to `last`, with its cost."""
    if node == last:
        yield (), 0
    for source, target, label, cost in arcs:
        if source == node and (room or label == NO_LABEL):
            for rest, more in spellings(arcs, target, last, room - (label != NO_LABEL)):
                yield (label,) * (label != NO_LABEL) + rest, cost + more


def collapsed(classes):
    return tuple(label for label, _ in itertools.groupby(classes) if label)


@pytest.mark.parametrize("seed", range(20))
def test_the_path_is_the_best_of_all(either_decoder, seed, monkeypatch):
    monkeypatch.setattr(lattice, "_CELLS_AT_ONCE", 1)
    rng = np.random.default_rng(seed)
    arcs = [(n, n + 1, int(rng.choice([NO_LABEL, 1, 2])), 0) for n in range(4)] + [(2, 2, 1, 1)]
    arcs += [
        (n, int(rng.integers(n + 1, 5)), int(rng.choice([NO_LABEL, 1, 2])), seed % 3) for n in rng.integers(4, size=3)
    ]
    table = rng.integers(-20, 0, (seed % 7, 3)) / 4
    costs = {}
    for labels, cost in spellings(arcs, 0, 4, 8):
        costs[labels] = min(cost, costs.get(labels, math.inf))

    def score(classes):
        return table[range(len(table)), list(classes)].sum() - costs.get(collapsed(classes), math.inf)

    best = max(map(score, itertools.product(range(3), repeat=len(table))))
    path = Lattice(arcs, 3, 0).best_path(lambda start, end: table[start:end], len(table))
    assert best == (-math.inf if path is None else score([0 if arc < 0 else arcs[arc][2] for arc in path]))


def test_bands_confine_the_path(either_decoder):
    graph, table = Lattice([(0, 1, 1, 0), (1, 2, 1, 0)], 2, 0), np.array([[-9, 0], [0, -9], [-9, 0], [0, -9], [0, -1]])
    assert graph.fewest_frames() == 3
    assert graph.best_path(lambda *at: table[slice(*at)], 5).tolist() == [0, -1, 1, -1, -1]
    assert graph.best_path(lambda *at: table[slice(*at)], 5, [Band(3, 0, 1)])[-1] == 1
    with pytest.raises(ValueError, match="bands must move forward"):
        graph.best_path(lambda *at: table[slice(*at)], 5, [Band(2, 1, 3), Band(3, 0, 3)])


@pytest.mark.parametrize("arcs", [[], [(1, 0, 1, 0)], [(0, 1, 2, 0)], [(0, 1, 0, 0)]])
def test_bad_arcs(arcs):
    with pytest.raises(ValueError, match="arc"):
        Lattice(arcs, 2, 0)
