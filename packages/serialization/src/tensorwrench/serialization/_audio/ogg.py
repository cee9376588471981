"""What neither libsndfile nor FFmpeg tells about an Ogg file: whether it ends properly, and whether it is a chain."""

import re
import zlib
from collections.abc import Callable
from typing import IO

from .decoder import cut_short

_MAX_PAGE = 1 << 16
_FIRST_PAGE = b"OggS\0\2"
_LAST_PAGE = re.compile(rb"OggS\0[\x04-\x07].{20}(.)", re.DOTALL)
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def count_whole_streams(name: str, reopen: Callable[[], IO[bytes]]) -> int:
    count, tail = 0, b""
    with reopen() as stream:
        while block := stream.read(1 << 20):
            count += (tail[1 - len(_FIRST_PAGE) :] + block).count(_FIRST_PAGE)
            tail = (tail + block)[-_MAX_PAGE:]
    for header in _LAST_PAGE.finditer(tail):
        body = header.end() + header[1][0]
        if _passes_checksum(tail[header.start() : body + sum(tail[header.end() : body])]):
            return count
    raise cut_short(name, "its last Ogg page is missing")


def _passes_checksum(page: bytes) -> bool:
    """Ogg's CRC is zlib's with the bits mirrored, and without its two inversions."""
    page = page.translate(_MIRRORED)
    return zlib.crc32(page[:22] + bytes(4) + page[26:], 0xFFFFFFFF) ^ 0xFFFFFFFF == int.from_bytes(page[22:26], "big")
