"""JSON through the standard library, without duplicate keys or runaway nesting, whether read or written."""

import functools
import itertools
import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from ..core._checks import check_choice
from ..core._nesting import MAX_DEPTH, too_deep
from ._files import write_text

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}:"'))
_DEPTH_CHANGE = bytes({**dict.fromkeys(b"[{", 1), **dict.fromkeys(b"]}", 255)}.get(byte, 0) for byte in range(256))
_TOKEN = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|[\[\]{}]')
_ESCAPE = re.compile(rb'\\[\\"]')
_HINTS = (
    (r"Extra data", r'[\[{"]', "if the file has one value per line, use load_jsonl"),
    (r"Expecting|Illegal", r",\s*[\]}]|[\]}]", "a trailing comma or a missing value"),
    (r"Expecting|Extra", r"//|/\*|#", "JSON has no comments"),
    (r"Expecting", "['\u201c\u201d\u2018\u2019]", "JSON needs straight double quotes"),
    (r"Expecting", r"True|False|None", "JSON writes true, false and null"),
    (r"Expecting", r"\Z", "the text ends too soon"),
)
PIECES_PER_WRITE = 1024
_CONTAINERS = (dict, list, tuple)

# UTF-8 cannot hold the lone surrogates of an undecodable file name, but their backslash form is a JSON escape.
write_json_text = functools.partial(write_text, errors="backslashreplace")


def decode_document(decoder: json.JSONDecoder, text: str) -> Any:
    return decoder.decode(text)


def parse(
    text: str,
    name: str,
    read: Callable[[json.JSONDecoder, str], Any],
    on_error: str,
    default: Any,
    options: dict[str, Any],
) -> Any:
    """Return `read(decoder, text)`, which must decode all of `text`. `options` are those of `json.loads`."""
    check_choice("on_error", on_error, ("raise", "default"))
    options = dict(options)
    decoder = options.pop("cls", None) or json.JSONDecoder
    finish = options.get("object_hook")
    kept = 0

    # A dict that lost a duplicate has fewer keys than its text has colons. Counting is faster than looking at pairs.
    def count(value: dict[str, Any]) -> Any:
        nonlocal kept
        kept += len(value)
        return value if finish is None else finish(value)

    sees_pairs = options.get("object_pairs_hook") is not None  # Such a hook decides about duplicates itself.
    counting = decoder is json.JSONDecoder and not sees_pairs
    if counting:
        options["object_hook"] = count
    try:
        depth, pairs = _measure(text)
        if depth > MAX_DEPTH:
            _raise_first(_too_deep(text), text)
        result = read(decoder(**options), text)
        if kept != pairs and not sees_pairs:
            _raise_first(_duplicates(text), text)
    except json.JSONDecodeError as error:
        if on_error == "default":
            return default
        raise json.JSONDecodeError(f"{name}: {error.msg}{_hint(error)}", text, error.pos) from None
    return result


def _measure(text: str) -> tuple[int, int]:
    """Return the deepest nesting and the number of key-value pairs."""
    data = text.encode("utf-8", "surrogatepass")
    if b"\\" in data:
        data = _ESCAPE.sub(b"", data)
    marks = data.translate(None, _NOT_STRUCTURE).replace(b'""', b"")
    if b'"' in marks:  # Some strings hold brackets or colons.
        marks = b"".join(marks.split(b'"')[::2])
    changes = marks.translate(_DEPTH_CHANGE, b":")
    depth = int(np.frombuffer(changes, np.int8).cumsum(dtype=np.int32).max()) if len(changes) > MAX_DEPTH else 0
    return depth, len(marks) - len(changes)


def _raise_first(problems: Iterator[tuple[str, int]], text: str) -> None:
    for message, position in problems:
        raise json.JSONDecodeError(message, text, position)


def _too_deep(text: str) -> Iterator[tuple[str, int]]:
    depth = 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if depth > MAX_DEPTH:
            yield f"Nested deeper than the limit of {MAX_DEPTH} levels", token.start()


def _duplicates(text: str) -> Iterator[tuple[str, int]]:
    open_keys: list[set[str]] = []
    for token in _TOKEN.finditer(text):
        if token[0] == "{":
            open_keys.append(set())
        elif token[0] == "}":
            open_keys.pop()
        elif token[2]:
            key = json.loads(token[1], strict=False)
            if key in open_keys[-1]:
                yield f"Duplicate key {key!r}", token.start()
            open_keys[-1].add(key)


def _hint(error: json.JSONDecodeError) -> str:
    if not error.doc.strip():
        return " (the text is empty)"
    for message, following, hint in _HINTS:
        if re.match(message, error.msg) and re.compile(following).match(error.doc, error.pos):
            return f" ({hint})"
    return ""


def make_encoder(cls: type[json.JSONEncoder] | None = None, **options: Any) -> json.JSONEncoder:
    converts = bool(cls or options.get("default"))
    # Else only containers can form a cycle, and `loadable` finds that.
    encoder: Any = (cls or json.JSONEncoder)(**{"check_circular": converts, **options})
    convert = encoder.default if converts else _refuse
    encoder.default = lambda value: loadable([convert(value)])[0]
    return encoder


def loadable(values: list[Any]) -> list[Any]:
    """Return `values`, or raise if one would be written as JSON that `parse` refuses."""
    flat, level = itertools.chain.from_iterable, values
    for depth in itertools.count():
        kinds = set(map(type, level))
        if not any(issubclass(kind, _CONTAINERS) for kind in kinds):
            break
        if depth == MAX_DEPTH:
            raise too_deep("The JSON writer")
        if depth > 1:  # Else a list that holds itself twice would double at each level.
            level = list(dict(zip(map(id, level), level, strict=True)).values())
        dicts = level if kinds == {dict} else [value for value in level if isinstance(value, dict)]
        if set(map(type, set().union(*dicts))) not in ({str}, {int}):
            for mapping in dicts:
                _check_keys(mapping)
        sequences = [value for value in level if isinstance(value, list | tuple)] if len(dicts) < len(level) else []
        level = [*flat(map(dict.values, dicts)), *flat(sequences)]
    return values


def _check_keys(mapping: dict[Any, Any]) -> None:
    seen: dict[str, Any] = {}
    for key in mapping:
        if isinstance(key, str | int | float | None):
            text = str.__str__(key) if isinstance(key, str) else json.dumps(key)
            if text in seen:
                raise ValueError(f"the keys {seen[text]!r} and {key!r} would both be {text!r} in JSON: rename one")
            seen[text] = key


def batched_text(pieces: Iterator[str]) -> Iterator[str]:
    while batch := list(itertools.islice(pieces, PIECES_PER_WRITE)):
        yield "".join(batch)


def _refuse(value: object) -> NoReturn:
    raise TypeError(
        f"Object of type {type(value).__name__} is not JSON serializable: "
        "pass to_builtins=True to convert tensors, arrays, paths and dataclasses"
    )
