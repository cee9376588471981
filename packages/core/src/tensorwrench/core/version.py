"""The installed version, and the git commit of the working folder."""

import importlib.metadata
import subprocess
from typing import TypeVar

T = TypeVar("T")

_UNKNOWN = "0+unknown"


def get_version(distribution: str = "tensorwrench-core") -> str:
    """Return the version of one of our distributions from its metadata, or `"0+unknown"` if there is none.

    A vendored copy has none. It does not borrow that of a copy installed beside it.
    """
    if distribution.partition("-")[0] != __name__.rsplit(".", 2)[0]:
        return _UNKNOWN
    try:
        return importlib.metadata.version(distribution)
    except importlib.metadata.PackageNotFoundError:
        return _UNKNOWN


def get_githash_full(*, default: T | str = "unknown") -> T | str:
    """Return the commit checked out in the working folder, or `default` if there is no repository or no git."""
    return _commit() or default


def get_githash_short(*, default: T | str = "unknown") -> T | str:
    """Return the commit as `get_githash_full` does, abbreviated by git."""
    return _commit("--short") or default


def _commit(*options: str) -> str | None:
    try:
        done = subprocess.run(["git", "rev-parse", *options, "HEAD"], capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return done.stdout.strip()


__version__ = get_version()
