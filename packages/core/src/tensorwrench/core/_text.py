"""Turn a file's bytes into text."""

import codecs
import itertools
import json
from collections.abc import Iterator


def decode_text(data: bytes, name: str, encoding: str | None = None) -> str:
    """Decode the content of the file `name`. Without an `encoding`, it must be UTF-8, UTF-16 or UTF-32."""
    try:
        return data.decode(encoding or json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise _not_text(error, name, encoding) from None


def decode_blocks(blocks: Iterator[bytes], name: str, encoding: str | None = None) -> Iterator[str]:
    """Do as `decode_text`, a block at a time. The first must hold the file's first four bytes."""
    head, lines_before = next(blocks, b""), 0
    decoder = codecs.getincrementaldecoder(encoding or json.detect_encoding(head))()
    try:
        for block in itertools.chain([head], blocks):
            yield decoder.decode(block)
            lines_before += block.count(b"\n")
        yield decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        raise _not_text(error, name, encoding, lines_before) from None


def _not_text(error: UnicodeDecodeError, name: str, encoding: str | None, lines_before: int = 0) -> ValueError:
    line = lines_before + error.object.count(b"\n", 0, error.start) + 1
    return ValueError(
        f"{name}, line {line}: byte {error.object[error.start]:#04x} is not {encoding or 'Unicode'} text: "
        "name the file's encoding, as in encoding='cp1252' or, for a command, --encoding cp1252"
    )
