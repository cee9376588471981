"""Path arguments, and the folders for cached and temporary files."""

import os
import tempfile
from pathlib import Path
from typing import TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]


def as_path(path: PathLike) -> Path:
    """Return `path` as a `Path`, with a leading `~` expanded.

    >>> as_path("~/data") == Path.home() / "data"
    True
    """
    if isinstance(path, Path) and not str(path).startswith("~"):
        return path  # Parsing it again is a good part of the time to read a small file.
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a str or os.PathLike, got {type(path).__name__}: {path!r:.80}")
    return Path(os.path.expanduser(os.fsdecode(path)))


def get_cache_dir(mkdir: bool = False, make_parents: bool = True) -> Path:
    """Return `$TENSORWRENCH_CACHEDIR`, else `$TORCHWRENCH_CACHEDIR`, else `~/.cache/tensorwrench`.

    The folder is created only if `mkdir` is true.
    """
    return _folder(as_path(_setting("CACHEDIR") or "~/.cache/tensorwrench"), mkdir, make_parents)


def get_tmp_dir(mkdir: bool = False, make_parents: bool = True) -> Path:
    """Return the folder `tensorwrench` in `$TENSORWRENCH_TMPDIR`, else `$TORCHWRENCH_TMPDIR`, else the system's.

    The folder is created only if `mkdir` is true.
    """
    return _folder(as_path(_setting("TMPDIR") or tempfile.gettempdir()) / "tensorwrench", mkdir, make_parents)


def _setting(name: str) -> str | None:
    return os.environ.get(f"TENSORWRENCH_{name}") or os.environ.get(f"TORCHWRENCH_{name}")


def _folder(path: Path, mkdir: bool, make_parents: bool) -> Path:
    if mkdir:
        path.mkdir(parents=make_parents, exist_ok=True)
    return path.absolute()
