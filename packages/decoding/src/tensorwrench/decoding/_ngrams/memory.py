"""How much memory this process may use."""

import contextlib
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path

_GROUPS_OF_PROCESS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def memory_limit() -> float:
    """Return the least of the machine's bytes, a container's or a batch job's limit, and `ulimit -v`."""
    if sys.platform == "win32":  # It refuses an allocation, where others end the process.
        return math.inf
    import resource

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), resource.getrlimit(resource.RLIMIT_AS)[0]]
    for path in _limit_files():
        with contextlib.suppress(OSError, ValueError):  # A group without a limit says "max".
            limits.append(int(path.read_text()))
    return min(limit for limit in limits if limit > 0)


def _limit_files() -> Iterator[Path]:
    """Yield those of this process's control group and of each above it, in both of Linux's layouts."""
    for line in _GROUPS_OF_PROCESS.read_text().splitlines() if _GROUPS_OF_PROCESS.exists() else []:
        _, controllers, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        for each in (group, *group.parents):
            if not controllers:
                yield _GROUPS / each / "memory.max"
            elif "memory" in controllers.split(","):
                yield _GROUPS / "memory" / each / "memory.limit_in_bytes"
