"""What an n-gram model consists of, whichever file it came from."""

from typing import NamedTuple

import numpy as np


class Tables(NamedTuple):
    """Arrays of bytes. docs/internals/stored-formats.md has their layout."""

    orders: tuple[np.ndarray, ...]  # A hash table for each.
    words: np.ndarray  # Each ends with a line feed.
    has_all_contexts: bool
    image: np.ndarray | None = None  # The saved form that the others are views of, if there is one.


def entry_size(n: int, order: int) -> int:
    """The highest order has no back-offs."""
    return 12 if n == order else 16


def slots_for(count: int) -> int:
    """A table is three quarters full, with room for an added <unk> and an empty slot."""
    return count + count // 3 + 2


# The keys, as in csrc/decoding/hash.h.
def mix(x: int) -> int:
    x = (x ^ x >> 32) * 0xD6E8FEB86659FD93 % 2**64
    x = (x ^ x >> 32) * 0xD6E8FEB86659FD93 % 2**64
    return x ^ x >> 32


def joined(context: int, word: int) -> int:
    return mix((context * 0x9E3779B97F4A7C15 + word) % 2**64)


def word_key(word: bytes) -> int:
    word = b"<unk>" if word == b"<UNK>" else word
    key = len(word)
    for at in range(0, len(word), 8):
        key = joined(key, int.from_bytes(word[at : at + 8], "little"))
    return key
