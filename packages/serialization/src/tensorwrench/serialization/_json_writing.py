"""What the JSON and JSON Lines writers share."""

import functools
import itertools
import json
from collections.abc import Iterator
from typing import Any, NoReturn

from ._files import write_text

_PIECES_PER_WRITE = 1024

# UTF-8 cannot hold the lone surrogates of an undecodable file name, but their backslash form is a JSON escape.
write_json_text = functools.partial(write_text, errors="backslashreplace")


def make_encoder(cls: type[json.JSONEncoder] | None = None, **options: Any) -> json.JSONEncoder:
    if cls is None:
        return json.JSONEncoder(**{**options, "default": options.get("default") or _refuse})
    return cls(**options)


def batched_text(pieces: Iterator[str]) -> Iterator[str]:
    while batch := list(itertools.islice(pieces, _PIECES_PER_WRITE)):
        yield "".join(batch)


def _refuse(value: object) -> NoReturn:
    raise TypeError(
        f"Object of type {type(value).__name__} is not JSON serializable: "
        "pass to_builtins=True to convert tensors, arrays, paths and dataclasses"
    )
