"""Recognise a bad file by its content, for when no hash is known."""

import json
import zipfile
from pathlib import Path

_MAX_SAFETENSORS_HEADER = 100_000_000  # The format's own limit.


def why_cut(path: Path) -> str | None:
    """Say why the file is incomplete, if it is of a kind that shows it: zip (torch, npz) or safetensors."""
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(10)
        if not head:
            return "it is empty"
        if head.startswith(b"PK\x03\x04"):
            return None if zipfile.is_zipfile(file) else "it is a zip archive whose end is missing"
        header_size = int.from_bytes(head[:8], "little")
        if head[8:] != b'{"' or header_size > _MAX_SAFETENSORS_HEADER:
            return None
        file.seek(8)
        if size < 8 + header_size + _safetensors_data_size(file.read(header_size)):
            return "it is a safetensors file whose end is missing"
    return None


def why_stand_in(path: Path, name: str) -> str | None:
    """Say what a server sent, with status 200, in place of the file called `name`."""
    with path.open("rb") as file:
        head = file.read(256).removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if head.startswith((b"<!doctype html", b"<html")) and not name.lower().endswith((".html", ".htm")):
        return "it is a web page, perhaps a login or a preview; the URL must lead to the file itself"
    if head.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer; the URL must lead to the file itself"
    return None


def _safetensors_data_size(header: bytes) -> int:
    try:
        tensors = json.loads(header)
        return max(int(tensor["data_offsets"][1]) for key, tensor in tensors.items() if key != "__metadata__")
    except (ValueError, LookupError, TypeError, RecursionError):
        return 0
