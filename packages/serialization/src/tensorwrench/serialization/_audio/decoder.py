"""What a decoder offers, whichever library is behind it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

END = 2**62  # A stop beyond any file's last frame.


class Decoder(ABC):
    """One track of one file. Blocks have shape (frames, channels)."""

    name: str
    sample_rate: int
    channels: int
    encoding: str
    bits_per_sample: int
    stated_seconds: float | None  # What the header says or suggests.
    can_seek = False  # Whether a window costs only its own length.

    @abstractmethod
    def blocks(self, start: int, stop: int, size: int, as_stored: bool = False) -> Iterator[np.ndarray]:
        """Yield the frames from `start` to `stop`, exactly as a read of the whole file gives them. Call it once.

        No block is much longer than `size`, and there is at least one. They are float32, unless `as_stored` and the
        file is an integer WAV.
        """

    @abstractmethod
    def layout(self) -> str | None:
        """Return FFmpeg's name for the loudspeakers that the channels are meant for, if the file says."""

    def count(self) -> int:
        """Return the number of frames that a read of the whole file gives."""
        return sum(map(len, self.blocks(0, END, 1 << 16)))


def cut_short(name: str, detail: str) -> ValueError:
    return ValueError(f"{name}: the audio is cut short or damaged: {detail}")


def no_such_track(name: str, track: int, tracks: int) -> ValueError:
    return ValueError(f"{name} has no track {track}: it has {tracks}, and --track or track= counts them from 0")
