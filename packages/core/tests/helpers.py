"""Values and tools that several test modules share."""

import dataclasses
import enum
import subprocess
import sys
import tracemalloc
from typing import NamedTuple

from hypothesis import strategies as st


@dataclasses.dataclass
class Config:
    a: object = 1
    b: object = (2, 3)

    def method(self):
        return self.a


class Pair(NamedTuple):
    a: object
    b: object


class Colour(enum.Enum):
    RED = 5


class Level(enum.IntEnum):
    LOW = 5


class Text(str):
    pass


scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary()
nested = st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.lists(inner, max_size=4).map(tuple)
        | st.dictionaries(st.text(max_size=3) | st.integers(), inner, max_size=4)
        | st.builds(Config, inner, inner)
        | st.builds(Pair, inner, inner)
    ),
    max_leaves=12,
)


def self_referring():
    items = [1]
    items.append(items)
    return items


def nested_lists(depth):
    value = [1]
    for _ in range(depth - 1):
        value = [value]
    return value


def run_python(code, **options):
    """Return what `code` prints in a new interpreter."""
    return subprocess.run([sys.executable, "-c", code], check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def peak_bytes(function):
    """Return the most memory that Python and numpy held while `function` ran."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
