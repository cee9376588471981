"""Write the ids and paths of recordings so that they stay apart, and break no format."""

import os
import re
from collections.abc import Sequence
from pathlib import PurePath

from .._transcription.transcript import Transcript

# What some reader takes for the end of a field or a line, and the bytes of a file name that is not UTF-8.
_NOT_IN_CELL = re.compile("[\\\\\0-\x1f\x7f\x85\u2028\u2029\udc80-\udcff]")
_NOT_IN_CTM = re.compile("[\\s\0-\x1f\udc80-\udcff]|^;")  # A semicolon would open a comment.
_ESCAPES = {"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"}


def table_row(transcript: Transcript) -> str:
    r"""Return the line `id<TAB>text`, or `path<TAB>text` if it has no id, that `transcribe` prints.

    In the first field, a backslash, a tab and a line break are written `\\`, `\t` and `\n`. Other control characters,
    and bytes that are not UTF-8, are written as in `\xe9`.
    """
    name = transcript.audio if transcript.id is None else transcript.id
    return (
        _NOT_IN_CELL.sub(lambda each: _ESCAPES.get(each[0]) or _as_hex(each[0], "\\x"), name) + f"\t{transcript.text}"
    )


def _as_hex(text: str, prefix: str) -> str:
    return "".join(f"{prefix}{byte:02x}" for byte in text.encode(errors="surrogateescape"))


def ctm_names(transcripts: Sequence[Transcript]) -> list[str]:
    """Return the ids, and for the others the shortest form of their paths that keeps all apart."""
    paths = [PurePath(os.path.abspath(each.audio or "audio")) for each in transcripts]
    folders = [path.parent for path, each in zip(paths, transcripts, strict=True) if each.id is None]
    common = os.path.commonpath(folders or paths) if paths else ""
    forms = (
        lambda path: path.stem,
        lambda path: path.relative_to(common).with_name(path.stem).as_posix(),
        lambda path: path.relative_to(common).as_posix(),
    )
    for form in forms:
        names = [form(path) if each.id is None else each.id for path, each in zip(paths, transcripts, strict=True)]
        if len(set(names)) == len(names):
            break
    else:
        twice = next(name for name in names if names.count(name) > 1)
        raise ValueError(
            f"a CTM file needs a name for each recording, but two are {twice!r}: give each Transcript an id"
        )
    plain = [_NOT_IN_CTM.sub(lambda each: "_" if each[0] in " ;" else _as_hex(each[0], "%"), name) for name in names]
    if len(set(plain)) == len(plain):
        return plain
    return [_NOT_IN_CTM.sub(lambda each: _as_hex(each[0], "%"), name.replace("%", "%25")) for name in names]
