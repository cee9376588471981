"""Hash files, and compare them with an expected hash."""

import hashlib
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Protocol

from ..core.paths import PathLike, as_path

_CHUNK = 1 << 20  # Stays in the processor's cache between the read and the hash.
HASH_TYPES = ("md5", "sha1", "sha224", "sha256", "sha384", "sha512", "blake2b", "blake2s")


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
    """The hash that a file must have, or with `prefix` the digits that its hash must start with."""

    algorithm: str
    value: str
    prefix: bool = False

    def mismatch(self, path: Path) -> str | None:
        """Say how the file's hash differs, or return None."""
        actual, expected = hash_file(path, self.algorithm), self.value.strip().lower()
        if actual == expected or (self.prefix and actual.startswith(expected)):
            return None
        return f"its {self.algorithm} hash is {actual}, but {expected}{'...' * self.prefix} was expected"
