"""What neither libsndfile nor FFmpeg tells about an Ogg file: whether it is whole, and where joined files begin."""

import struct
import zlib
from typing import IO

from .decoder import cut_short

_HEADER = struct.Struct("<5sB16xIB")  # The capture pattern and version, flags, checksum and number of segments.
_CAPTURE = b"OggS\0"
_BEGINS_STREAM, _ENDS_STREAM = 2, 4
_LONGEST_TAG = 1 << 16
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def find_links(name: str, stream: IO[bytes]) -> list[range]:
    """Check every page, and return the bytes of each link of the chain. A file that was not joined has one."""
    links: list[range] = []
    flags = 0
    while len(header := stream.read(_HEADER.size)) == _HEADER.size:
        start = stream.tell() - _HEADER.size
        if flags & _ENDS_STREAM and not header.startswith(_CAPTURE):  # A tagger may have appended to a link.
            skipped = (header + stream.read(_LONGEST_TAG)).find(_CAPTURE)
            if skipped < 0:
                break
            stream.seek(start + skipped)
            continue
        was_beginning = flags & _BEGINS_STREAM
        _, flags, checksum, segments = _HEADER.unpack(header)
        sizes = stream.read(segments)
        if _checksum(header[:22] + bytes(4) + header[26:] + sizes + stream.read(sum(sizes))) != checksum:
            raise cut_short(name, f"the Ogg page at byte {start} is incomplete, or fails its checksum")
        if links and (was_beginning or not flags & _BEGINS_STREAM):
            start = links.pop().start
        links.append(range(start, stream.tell()))
    if not flags & _ENDS_STREAM:
        raise cut_short(name, "its last Ogg page is missing")
    return links


def _checksum(page: bytes) -> int:
    """Ogg's CRC is zlib's with the bits mirrored, and without its two inversions."""
    mirrored = zlib.crc32(page.translate(_MIRRORED), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return int.from_bytes(mirrored.to_bytes(4, "little").translate(_MIRRORED), "big")
