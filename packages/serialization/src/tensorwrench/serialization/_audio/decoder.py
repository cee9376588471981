"""What a decoder offers, whichever library is behind it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

END = 2**62  # A stop beyond any file's last frame.


class Decoder(ABC):
    """One pass over one file. Blocks have shape (frames, channels)."""

    name: str
    sample_rate: int
    channels: int
    encoding: str
    bits_per_sample: int

    @abstractmethod
    def blocks(self, start: int, stop: int, size: int, as_stored: bool = False) -> Iterator[np.ndarray]:
        """Yield the frames from `start` to `stop`, exactly as a read of the whole file gives them.

        No block is much longer than `size`, and there is at least one. They are float32, unless `as_stored` and the
        file is an integer WAV.
        """

    def count(self) -> int:
        """Return the number of frames that a read of the whole file gives."""
        return sum(map(len, self.blocks(0, END, 1 << 16)))


def cut_short(name: str, detail: str) -> ValueError:
    return ValueError(f"{name}: the audio is cut short or damaged: {detail}")
