"""Show how far an estimate has come."""

import time
from typing import Any

_QUIET_SECONDS = 2  # Shorter work shows nothing, and does not import tqdm.


class Progress:
    """A bar for the bytes of the texts, and then one for the estimate."""

    def __init__(self, size: int, verbose: bool) -> None:
        self._size, self._verbose, self._start = size, verbose, time.monotonic()
        self._bytes_read, self._stage = 0, ""
        self._bar: Any = None

    def read(self, count: int) -> None:
        self._bytes_read += count
        self._show("reading", self._bytes_read, total=self._size, unit="B", unit_scale=True)

    def estimate(self, fraction: float) -> None:
        self._show("estimating", fraction, total=1, bar_format="{l_bar}{bar}| [{elapsed}<{remaining}]")

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def _show(self, stage: str, done: float, **options: Any) -> None:
        if not self._verbose or time.monotonic() - self._start < _QUIET_SECONDS:
            return
        if stage != self._stage:
            from tqdm import tqdm

            self.close()
            self._stage, self._bar = stage, tqdm(desc=stage, initial=done, miniters=0, mininterval=0.5, **options)
        self._bar.update(done - self._bar.n)
