"""Tell a good file from a bad one: by its hash or, when none is known, by its content."""

import hashlib
import json
import re
import zipfile
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Protocol

from ..core.paths import PathLike, as_path
from ._files import receipt_of

HASH_TYPES = ("md5", "sha1", "sha224", "sha256", "sha384", "sha512", "blake2b", "blake2s")

_CHUNK = 1 << 20  # Stays in the processor's cache between the read and the hash.
_MAX_SAFETENSORS_HEADER = 100_000_000  # The format's own limit.
_BINARY_NAME = re.compile(r"(?i)\.(pth?|ckpt|torch|bin|safetensors|onnx|np[yz]|h5|hdf5?|zip|tar|t?gz|bz2|xz)\Z")
_PAGE_NAME = re.compile(r"(?i)\.(x?html?|xml|php)\Z")
_PAGE = re.compile(rb"(?is)(?>\s|<!--.*?-->|<\?xml.*?>)*<(!doctype\s+html|html|head|body|meta|script|title)[\s>]")
_MESSAGE = re.compile(r"[{<]|\S+\s+\S")  # JSON, XML or several words.


class IntegrityError(ValueError, RuntimeError):
    """A file is not what was expected: its hash differs, or it is cut.

    Both bases are needed, since torchwrench's registry raises the first and torch's downloader the second.
    """


class Hasher(Protocol):
    def update(self, data: bytes, /) -> Any: ...
    def hexdigest(self) -> str: ...


def hash_file(
    fpath: PathLike | IO[bytes],
    hash_type: str | Hasher = "md5",
    chunk_size: int | None = 256 * 1024**2,
    *,
    init_bytes: bytes = b"",
) -> str:
    """Return the lower-case hex digest of a file.

    Args:
        fpath: a path, or a binary file, which is read from its position to its end and left open.
        hash_type: `"md5"`, `"sha256"`, another SHA-1, SHA-2 or BLAKE2 name, or a `hashlib` object.
        chunk_size: the most bytes to read at once. No more than 1 MiB is read at once in any case.
        init_bytes: hashed before the file's content.

    >>> _ = Path("a.txt").write_bytes(b"abc")
    >>> hash_file("a.txt")
    '900150983cd24fb0d6963f7d28e17f72'
    """
    if chunk_size is not None and chunk_size < 1:
        raise ValueError(f"chunk_size must be positive or None, got {chunk_size!r}")
    if isinstance(hash_type, str) and hash_type.lower() in HASH_TYPES:
        hasher: Hasher = hashlib.new(hash_type.lower(), usedforsecurity=False)
    elif isinstance(hash_type, str) or not hasattr(hash_type, "hexdigest"):
        raise ValueError(f"hash_type must be a hashlib object or one of {', '.join(HASH_TYPES)}, got {hash_type!r}")
    else:
        hasher = hash_type
    hasher.update(init_bytes)
    source: Any = fpath
    with nullcontext(source) if hasattr(source, "read") else as_path(source).open("rb") as file:
        while chunk := file.read(min(chunk_size or _CHUNK, _CHUNK)):
            hasher.update(chunk)
    return hasher.hexdigest()


@dataclass(frozen=True)
class Digest:
    """The lower-case hash that a file must have, or with `prefix` the digits that its hash must start with."""

    algorithm: str
    value: str
    prefix: bool = False

    @property
    def is_identifying(self) -> bool:
        """A prefix of under 8 digits matches another file too often to stand in for a download."""
        return not self.prefix or len(self.value) >= 8

    def mismatch(self, path: Path, sha256: str | None = None) -> str | None:
        """Say how the file's hash differs, or return None. `sha256` is the file's own, if that is known already."""
        actual = sha256 if sha256 and self.algorithm == "sha256" else hash_file(path, self.algorithm)
        if actual == self.value or (self.prefix and actual.startswith(self.value)):
            return None
        return f"its {self.algorithm} hash is {actual}, but {self.value}{'...' if self.prefix else ''} was expected"


@dataclass(frozen=True)
class Expected:
    """What makes a file good, for a copy on disk and for a new download alike."""

    source: str  # The key of its URL.
    digest: Digest | None
    may_be_empty: bool = False

    def defect(self, path: Path, name: str, *, length_known: bool, sha256: str | None = None) -> str | None:
        """Say why the bytes at `path` cannot be the file called `name`, or return None."""
        if self.digest:
            return self.digest.mismatch(path, sha256)
        if not path.stat().st_size:
            return None if self.may_be_empty and length_known else "it is empty"
        return _defect_in_content(path, name, length_known=length_known)

    def problem(self, path: Path, *, use_receipt: bool = True) -> FileNotFoundError | IntegrityError | None:
        """Tell whether the copy at `path` is missing, damaged or good. With no hash, its receipt stands in for one."""
        if not path.is_file():
            return FileNotFoundError(f"there is no file at {path}")
        receipt = receipt_of(path) if use_receipt and not (self.digest and self.digest.is_identifying) else None
        if receipt and receipt.source != self.source:
            return FileNotFoundError(f"{path} came from another URL, and no hash vouches for it")
        changed = receipt and Digest("sha256", receipt.sha256).mismatch(path)
        defect = changed or self.defect(path, path.name, length_known=receipt is not None)
        return IntegrityError(f"{path} is damaged: {defect}") if defect else None


def _defect_in_content(path: Path, name: str, *, length_known: bool) -> str | None:
    """Say why a file with no hash cannot be the one called `name`, or return None.

    If its length was announced, it may lack an end unless `name` promises one, as the first part of an archive does.
    """
    with path.open("rb") as file:
        head = file.read(4096).removeprefix(b"\xef\xbb\xbf")
    if _PAGE.match(head) and not _PAGE_NAME.search(name):
        return "it is a web page, perhaps a login or a preview; the URL must lead to the file, or its name end in .html"
    if head.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer; the URL must lead to the file itself"
    binary = _BINARY_NAME.search(name)
    text = " ".join(head.decode(errors="surrogateescape").split())
    if binary and text.isprintable() and _MESSAGE.match(text):
        return f"it is a message, not a {binary[0]} file: {text[:200]!r}"
    if (binary or not length_known) and has_its_end(path) is False:
        return "it is a zip archive or a safetensors file whose end is missing"
    return None


def has_its_end(path: Path) -> bool | None:
    """Tell whether a zip archive (torch, npz) or a safetensors file is whole. Other formats give None."""
    with path.open("rb") as file:
        head = file.read(10)
        if head.startswith(b"PK\x03\x04"):
            return zipfile.is_zipfile(file)
        header_size = int.from_bytes(head[:8], "little")
        if head[8:] != b'{"' or header_size > _MAX_SAFETENSORS_HEADER:
            return None
        file.seek(8)
        try:
            tensors = json.loads(file.read(header_size)).items()
            end = max((int(tensor["data_offsets"][1]) for key, tensor in tensors if key != "__metadata__"), default=0)
        except (ValueError, LookupError, TypeError, RecursionError):
            end = 0
    return path.stat().st_size >= 8 + header_size + end
