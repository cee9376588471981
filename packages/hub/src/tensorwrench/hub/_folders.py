"""Remove empty folders."""

import logging
import os

from ..core.paths import PathLike, as_path

_log = logging.getLogger(__name__)


def safe_rmdir(
    root: PathLike,
    *,
    rm_root: bool = True,
    error_on_non_empty_dir: bool = True,
    followlinks: bool = False,
    dry_run: bool = False,
    verbose: int = 0,
) -> tuple[list[str], list[str]]:
    """Remove the folders under `root` that hold nothing but folders. No file or link is ever removed.

    Args:
        rm_root: remove `root` too, if it ends up empty.
        error_on_non_empty_dir: if a folder holds a file or a link, raise `RuntimeError` and remove nothing.
        followlinks: also clean inside linked folders. The link and the folder that it points to stay.
        dry_run: only report.
        verbose: from 2, log each removal.

    Returns:
        The folders removed and the folders examined, children before their parents.

    >>> os.makedirs("runs/a")
    >>> safe_rmdir("runs", rm_root=False)
    (['runs/a'], ['runs/a', 'runs'])
    """
    top = str(as_path(root))
    if not os.path.isdir(top):
        error = NotADirectoryError if os.path.exists(top) else FileNotFoundError
        raise error(f"root must be an existing folder, got {top!r}")
    removed: list[str] = []
    examined: list[str] = []
    seen: set[str] = set()
    linked: set[str] = set()

    def visit(folder: str) -> None:
        real = os.path.realpath(folder)
        if os.path.islink(folder):
            linked.add(real)
        if real in seen:
            return
        seen.add(real)
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if entry.is_dir(follow_symlinks=followlinks):
                visit(entry.path)
            elif error_on_non_empty_dir and (rm_root or folder != top):
                raise RuntimeError(f"cannot remove {folder!r}, which holds {entry.name!r}")
        examined.append(folder)

    visit(top)
    gone: set[str] = set()
    for folder in examined:
        real = os.path.realpath(folder)
        empty = all(os.path.join(real, name) in gone for name in os.listdir(folder))
        if empty and real not in linked and (rm_root or folder != top):
            gone.add(real)
            removed.append(folder)
    for folder in [] if dry_run else removed:
        os.rmdir(os.path.realpath(folder))
        if verbose >= 2:
            _log.info("Removed the empty folder %s", folder)
    return removed, examined
