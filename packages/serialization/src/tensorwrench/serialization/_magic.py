"""Recognise binary files by their first bytes."""

import re

HEAD_SIZE = 1024

# torch.save's first zip entry is data.pkl. Before torch 1.6 it began with a pickle of a fixed number.
_TORCH_ZIP = re.compile(rb"PK\x03\x04.{26}[^/]{0,255}/data\.pkl", re.DOTALL)
_TORCH_LEGACY = re.compile(rb"\x80[\x02-\x05](\x95.{8})?\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19", re.DOTALL)
_KINDS = {
    rb"PK\x03\x04.*(\[Content_Types\]\.xml|docProps/|_rels/|xl/|opendocument)": "a spreadsheet: export it as CSV",
    rb"\xd0\xcf\x11\xe0": "a spreadsheet: export it as CSV",
    rb"PK\x03\x04": "a zip archive",
    rb"\x1f\x8b": "compressed with gzip: pass gzip.open(path)",
    rb"\x28\xb5\x2f\xfd|\x04\x22\x4d\x18": "compressed with Zstandard or LZ4: decompress it first",
    rb"\x89HDF": "an HDF5 file: use load_hdf",
    rb"\x93NUMPY": "a numpy file: use load_ndarray",
    rb"PAR1\x15": "a Parquet file",
    rb"\x80[\x02-\x05]": "a pickle: give it the extension .pkl and use load_from",
    rb".{4}\x00{4}\{\"": "a safetensors file: use load_safetensors",
    rb"version https://git-lfs\.": "a Git LFS pointer: run `git lfs pull`",
    rb"(?i)\s*<(!doctype html|html)[\s>]": "a web page",
}
_COMPILED = [(re.compile(pattern, re.DOTALL), kind) for pattern, kind in _KINDS.items()]


def is_torch_archive(head: bytes) -> bool:
    return bool(_TORCH_ZIP.match(head) or _TORCH_LEGACY.match(head))


def describe(head: bytes) -> str | None:
    """Say what a file that starts with `head` is, if it is a well-known kind."""
    if is_torch_archive(head):
        return "a torch archive: use load_from or load_torch"
    return next((kind for pattern, kind in _COMPILED if pattern.match(head)), None)


def unreadable(name: str, wanted: str, head: bytes, reason: object) -> ValueError:
    """Return the one-line error for a file that is not the `wanted` format."""
    kind = describe(head) if head else "empty"
    detail = f"it is {kind}" if kind else " ".join(str(reason).split())
    return ValueError(f"{name}: cannot be read as {wanted}: {detail}")
