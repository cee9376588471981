"""Run an extraction in workers, and put its results back in the corpus's order."""

import contextlib
import pickle
import re
import tempfile
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import IO

from torch.utils.data import DataLoader

from ...core import identity
from .extraction import Extraction, Result

_WORKER_DIED = re.compile(r"DataLoader worker \(pid.*?\) (is killed by signal: [^.]+|exited unexpectedly)")


def run(extraction: Extraction, workers: int) -> Generator[tuple[int, Result], None, None]:
    """Yield each result with its place. Which comes when depends on the number of workers, and not on their speed."""
    for batch in DataLoader(extraction, None, num_workers=min(workers, len(extraction.jobs)), collate_fn=identity):
        yield from batch


@contextlib.contextmanager
def explaining_dead_workers() -> Iterator[None]:
    """torch raises its error from a signal handler, so it may come from any line that runs beside the workers."""
    try:
        yield
    except RuntimeError as error:
        if not (died := _WORKER_DIED.match(str(error))):
            raise
        raise ChildProcessError(
            f"a worker {died[1].replace('is killed', 'was killed')}, and nothing was written. If memory ran out, "
            "use fewer with --workers, or workers="
        ) from None


def in_order(results: Iterable[tuple[int, Result]], folder: Path) -> Iterator[Result]:
    """Yield the results by their places, from 0. Those that come early wait in a nameless file in `folder`."""
    due, offsets = 0, {}
    spool: IO[bytes] | None = None
    with contextlib.ExitStack() as stack:
        for place, result in results:
            if place != due:
                spool = spool or stack.enter_context(tempfile.TemporaryFile(dir=folder))
                offsets[place] = spool.tell()
                pickle.dump(result, spool, pickle.HIGHEST_PROTOCOL)
                continue
            yield result
            due += 1
            if spool is not None and due in offsets:
                end = spool.tell()
                while due in offsets:
                    spool.seek(offsets.pop(due))
                    yield pickle.load(spool)
                    due += 1
                spool.seek(end if offsets else 0)
