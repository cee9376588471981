"""The saved form of a model, which is used where it lies. docs/internals/stored-formats.md specifies it."""

import itertools
import struct
from collections.abc import Iterable, Iterator

import numpy as np

from .tables import Tables, entry_size, mix

MAGIC = b"\x89TWNGRAM"
VERSION = 1
BLOCK = 4096
CHECKED_AT_OPENING = 1024  # Blocks. The others are checked as they are first read.

_HEADER = struct.Struct("<8sIIQQQ")  # Magic, version, order, file size, has all contexts, size of the words.
_WEIGHTS = np.array([mix(i + 1) | 1 for i in range(BLOCK // 4)], np.uint64)
_BLOCKS_AT_ONCE = 256


def image_parts(tables: Tables, name: str) -> Iterator[np.ndarray]:
    """Yield the saved form's bytes, in order."""
    if tables.image is not None:
        if not is_whole(tables.image):
            raise ValueError(damage(name))
        step = _BLOCKS_AT_ONCE * BLOCK
        yield from (tables.image[at : at + step] for at in range(0, len(tables.image), step))
        return
    slots = [len(table) // entry_size(n, len(tables.orders)) for n, table in enumerate(tables.orders, 1)]
    yield from new_image_parts(slots, tables.orders, tables.words, tables.has_all_contexts)


def new_image_parts(
    slots: list[int], tables: Iterable[np.ndarray], words: np.ndarray, has_all_contexts: bool
) -> Iterator[np.ndarray]:
    """A table may come in several parts, of which all but the last are whole blocks."""
    order = len(slots)
    sizes = [count * entry_size(n, order) for n, count in enumerate(slots, 1)]
    size = _starts([_HEADER.size + 8 * order, *sizes, len(words)])[-1] * (BLOCK + 8)
    header = _HEADER.pack(MAGIC, VERSION, order, size, has_all_contexts, len(words)) + struct.pack(f"<{order}Q", *slots)
    sums, blocks_given = [], 0
    for part in itertools.chain([np.frombuffer(header, np.uint8)], tables, [words]):
        for first in range(0, len(part), _BLOCKS_AT_ONCE * BLOCK):
            blocks = part[first : first + _BLOCKS_AT_ONCE * BLOCK]
            blocks = np.pad(blocks, (0, -len(blocks) % BLOCK))
            sums.append(checksums(blocks, blocks_given))
            blocks_given += len(blocks) // BLOCK
            yield blocks
    yield np.concatenate(sums).view(np.uint8)


def open_image(image: np.ndarray, name: str) -> Tables:
    """Return views of `image`. Raises ValueError if its size or its first blocks are wrong."""
    if len(image) < _HEADER.size:
        raise ValueError(f"{name}: is cut short, to {len(image)} bytes")
    _, version, order, size, has_all_contexts, words_size = _HEADER.unpack_from(image.data)
    if version != VERSION:
        raise ValueError(
            f"{name}: has format version {version}, but this release reads version {VERSION}: upgrade "
            "tensorwrench-ctc, unless the file is damaged"
        )
    if size != len(image):
        raise ValueError(f"{name}: is cut short or damaged: it has {len(image)} bytes, but its header says {size}")
    if not 0 < order < size // BLOCK:
        raise ValueError(damage(name))
    slots = struct.unpack_from(f"<{order}Q", image.data, _HEADER.size)
    sizes = [count * entry_size(n, order) for n, count in enumerate(slots, 1)] + [words_size]
    starts = _starts([_HEADER.size + 8 * order, *sizes])
    if starts[-1] * (BLOCK + 8) != size or not all(sizes) or not is_whole(image, 0, CHECKED_AT_OPENING):
        raise ValueError(damage(name))
    *orders, words = (image[start * BLOCK :][:size] for start, size in zip(starts[1:], sizes, strict=False))
    return Tables(tuple(orders), words, bool(has_all_contexts), image)


def stored_checksums(image: np.ndarray) -> np.ndarray:
    return image[len(image) // (BLOCK + 8) * BLOCK :].view(np.uint64)


def is_whole(image: np.ndarray, first: int = 0, end: int | None = None) -> bool:
    """Tell whether the blocks `[first:end]` match their checksums."""
    stored = stored_checksums(image)
    first, end, _ = slice(first, end).indices(len(stored))
    parts = itertools.pairwise([*range(first, end, _BLOCKS_AT_ONCE), end])  # Ctrl-C can come between two.
    return all(np.array_equal(checksums(image[at * BLOCK : to * BLOCK], at), stored[at:to]) for at, to in parts)


def read_words(tables: Tables, name: str) -> bytes:
    if tables.image is not None and not is_whole(tables.image, -len(tables.words) // BLOCK):
        raise ValueError(damage(name))
    return tables.words.tobytes()


def checksums(blocks: np.ndarray, first: int) -> np.ndarray:
    sums = np.einsum("ij,j->i", blocks.view(np.uint32).reshape(-1, BLOCK // 4), _WEIGHTS)
    return sums + np.arange(first + 1, first + 1 + len(sums), dtype=np.uint64)


def damage(name: str) -> str:
    return f"{name}: is damaged: copy it again, or save it again from its ARPA file"


def _starts(sizes: list[int]) -> list[int]:
    """The first block of each part, and the number of blocks."""
    return [0, *itertools.accumulate(-(-size // BLOCK) for size in sizes)]
