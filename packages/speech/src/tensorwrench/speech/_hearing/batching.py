"""Give a model the windows of many recordings together, and hand the results back recording by recording."""

import contextlib
import os
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Generic, NamedTuple, Protocol

from tqdm import tqdm

from .._detection.cutting import Window, fixed_windows, speech_windows
from .recording import Reader, Recording
from .seams import Heard, joined

FAILURES = (OSError, ValueError, RuntimeError, MemoryError)  # These may be due to one recording.

_LEAST_PROGRESS_SECONDS = 30


class Plan(NamedTuple):
    """Whether a model is given only the speech, and how many seconds of windows it takes in a call."""

    only_speech: bool = False
    pool_seconds: float = 0


class Timing(Protocol):
    @property
    def sample_rate(self) -> int: ...
    @property
    def frame_samples(self) -> int: ...


class Hearing(Generic[Heard]):
    """One pass over some recordings. Call `next_recording` for each in turn, and close it at the end."""

    def __init__(
        self, recordings: Sequence[Recording], model: Timing, plan: Plan, run: Callable[[list[Window]], list[Heard]]
    ) -> None:
        self._model, self._plan = model, plan
        self._run: Callable[[list[Window]], list[Heard]] = run
        self._recordings = iter(recordings)
        # Each recording gives its windows' results, perhaps an error, and then None.
        self._results: Generator[Heard | Exception | None, None, None] = self._pooled(recordings)
        self._is_inside_recording = False

    def next_recording(self, verbose: bool) -> Iterator[Heard]:
        """Yield the next recording's results in order, with no overlap. Raise the error that it met, if any."""
        while self._is_inside_recording:  # The last one failed.
            self._is_inside_recording = next(self._results) is not None
        self._is_inside_recording = True
        return joined(self._own_results(next(self._recordings), verbose))

    def close(self) -> None:
        self._results.close()

    def _own_results(self, recording: Recording, verbose: bool) -> Iterator[Heard]:
        with contextlib.ExitStack() as stack:
            bar = None
            while (result := next(self._results)) is not None:
                if isinstance(result, Exception):
                    raise result
                if bar is None:
                    bar = stack.enter_context(_progress_bar(recording, verbose))
                bar.update(result.start * self._model.frame_samples // self._model.sample_rate - bar.n)
                yield result
            self._is_inside_recording = False
            if bar is not None:
                bar.update(int(recording.seconds) - bar.n)

    def _pooled(self, recordings: Sequence[Recording]) -> Generator[Heard | Exception | None, None, None]:
        pool: list[Window | Exception | None] = []
        samples = 0
        with contextlib.closing(Reader(recordings, self._model.sample_rate)) as reader:
            for recording in recordings:
                for item in self._windows(reader, recording):
                    pool.append(item)
                    samples += len(item.samples) if isinstance(item, Window) else 0
                    if not samples or samples >= self._plan.pool_seconds * self._model.sample_rate:
                        yield from self._results_of(pool)
                        pool, samples = [], 0
        yield from self._results_of(pool)

    def _windows(self, reader: Reader, recording: Recording) -> Iterator[Window | Exception | None]:
        cut = speech_windows if self._plan.only_speech else fixed_windows
        blocks = reader.blocks(recording)
        try:
            yield from cut(blocks, self._model.sample_rate, self._model.frame_samples)
        except FAILURES as error:
            yield error
        yield None

    def _results_of(self, pool: list[Window | Exception | None]) -> list[Heard | Exception | None]:
        results = iter(self._run_or_fail([item for item in pool if isinstance(item, Window)]))
        return [next(results) if isinstance(item, Window) else item for item in pool]

    def _run_or_fail(self, windows: list[Window]) -> Sequence[Heard | Exception]:
        """After a failure each window runs alone, which needs less memory and shows whose failure it is."""
        try:
            return self._run(windows) if windows else []
        except FAILURES as error:
            if len(windows) == 1:
                return [error]
        return [result for window in windows for result in self._run_or_fail([window])]


def _progress_bar(recording: Recording, verbose: bool) -> tqdm:
    """Count seconds, towards the length in the file's header if it has one."""
    seconds = recording.stated_seconds
    is_shown = verbose and (seconds is None or seconds >= _LEAST_PROGRESS_SECONDS)
    return tqdm(desc=os.path.basename(recording.path), total=seconds and int(seconds), unit="s", disable=not is_shown)
