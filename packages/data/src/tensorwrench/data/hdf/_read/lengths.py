"""Item lengths of a column, from its shapes."""

import numpy as np

from .columns import Column


def lengths_of(column: Column, dim: int | None) -> np.ndarray:
    if column.rank == 0:
        if column.kind in ("text", "bytes") and dim in (None, 0, -1):
            return np.concatenate([part.string_lengths() for part in column.parts])
        if column.children:
            raise ValueError(
                f"column {column.name!r} holds dicts; name one of {[c.name for c in column.children.values()]}"
            )
        raise ValueError(f"column {column.name!r} holds single values, which have no axis to measure")
    shapes = column.shapes()
    if dim is None:
        known = shapes[shapes.any(1)]  # None and [] say nothing about which axis varies.
        varying = [axis for axis, sizes in enumerate(known.T) if (sizes != sizes[:1]).any()]
        if len(varying) > 1:
            raise ValueError(f"items of column {column.name!r} vary along axes {varying}; choose one with dim")
        dim = varying[0] if varying else -1
    if not -column.rank <= dim < column.rank:
        raise ValueError(f"dim={dim} is out of range for column {column.name!r}, whose items have rank {column.rank}")
    return shapes[:, dim].astype(np.int64)
