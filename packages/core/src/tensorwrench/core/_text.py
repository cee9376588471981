"""Turn a file's bytes into text."""

import json


def decode_text(data: bytes, name: str, encoding: str | None = None) -> str:
    """Decode the content of the file `name`. Without an `encoding`, it must be UTF-8, UTF-16 or UTF-32."""
    try:
        return data.decode(encoding or json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"{name}, line {line}: byte {error.object[error.start]:#04x} is not {encoding or 'Unicode'} text: "
            "name the file's encoding, as in encoding='cp1252' or, for a command, --encoding cp1252"
        ) from None
