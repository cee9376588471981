"""Audio files, with the arguments and conventions of `torchaudio.load` and `torchaudio.save`."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from ..core._checks import as_int, check_choice
from ._audio.converting import converted
from ._audio.decoder import END
from ._audio.formats import BACKENDS
from ._audio.opening import open_audio
from ._audio.writing import dump_audio
from ._files import File

__all__ = ["AudioMetaData", "dump_audio", "info_audio", "iter_audio", "load_audio", "save_audio"]

_FRAMES_PER_READ = 1 << 24  # A header may claim any length, so that alone must not decide an allocation.


@dataclass
class AudioMetaData:
    """What `info_audio` reports. `bits_per_sample` is 0 for a lossy format."""

    sample_rate: int
    num_frames: int
    num_channels: int
    bits_per_sample: int
    encoding: str


def info_audio(
    uri: File, *, format: str | None = None, buffer_size: int = 4096, backend: str | None = None
) -> AudioMetaData:
    """Describe what `load_audio` would return. A file with no exact length in its header, such as MP3, is decoded.

    The keywords have no effect, as in `load_audio`.
    """
    check_choice("backend", backend, BACKENDS)
    with open_audio(uri) as sound:
        return AudioMetaData(sound.sample_rate, sound.count(), sound.channels, sound.bits_per_sample, sound.encoding)


def load_audio(
    uri: File,
    frame_offset: int = 0,
    num_frames: int = -1,
    normalize: bool = True,
    channels_first: bool = True,
    format: str | None = None,
    buffer_size: int = 4096,
    backend: str | None = None,
    *,
    sample_rate: int | None = None,
    mono: bool = False,
) -> tuple[torch.Tensor, int]:
    """Return the waveform, float32 in [-1, 1] with shape (channels, frames), and its sample rate.

    The format is found from the content, so `format`, `buffer_size` and `backend` have no effect.

    Args:
        frame_offset, num_frames: a slice of what the call would return without them, so they count frames at
            `sample_rate`. `num_frames=-1` reads to the end.
        normalize: if false, an integer WAV file gives uint8, int16 or int32.
        sample_rate: resample to this rate, with soxr.
        mono: average the channels into one.

    Raises:
        ValueError: in one line that names the file, if it is not audio or is cut short.

    >>> _ = dump_audio(torch.zeros(2, 441), "quiet.flac", 44100)
    >>> waveform, sample_rate = load_audio("quiet.flac", sample_rate=16000, mono=True)
    >>> waveform.shape, sample_rate
    (torch.Size([1, 160]), 16000)
    """
    check_choice("backend", backend, BACKENDS)
    start, stop, rate = _checked(frame_offset, num_frames, sample_rate)
    if not normalize and (rate or mono):
        raise ValueError("normalize=False returns the samples as they are stored, so it excludes sample_rate and mono")
    with open_audio(uri) as sound:
        rate = rate or sound.sample_rate
        if normalize:
            blocks = list(converted(sound, start, stop, _FRAMES_PER_READ, rate, mono))
        else:
            blocks = list(sound.blocks(start, stop, _FRAMES_PER_READ, as_stored=True))
    samples = np.ascontiguousarray(blocks[0] if len(blocks) == 1 else np.concatenate(blocks))
    return torch.from_numpy(samples.T if channels_first else samples), rate


def iter_audio(
    uri: File,
    block_frames: int,
    *,
    frame_offset: int = 0,
    num_frames: int = -1,
    sample_rate: int | None = None,
    mono: bool = False,
) -> Iterator[tuple[torch.Tensor, int]]:
    """Yield what `load_audio` returns, in pieces of `block_frames` frames and a shorter last one.

    Given a path, it holds only about one piece in memory. Damage raises its error when the reading gets there.

    >>> _ = dump_audio(torch.zeros(2, 20000), "quiet.flac", 8000)
    >>> [block.shape[1] for block, _ in iter_audio("quiet.flac", 16000, sample_rate=16000)]
    [16000, 16000, 8000]
    """
    size = as_int("block_frames", block_frames, 1)
    start, stop, rate = _checked(frame_offset, num_frames, sample_rate)

    def pieces() -> Iterator[tuple[torch.Tensor, int]]:
        with open_audio(uri) as sound:
            own_rate = rate or sound.sample_rate
            blocks = converted(sound, start, stop, min(max(size, 1 << 14), _FRAMES_PER_READ), own_rate, mono)
            yield from ((torch.from_numpy(piece.T), own_rate) for piece in _recut(blocks, size))

    return pieces()


def _checked(frame_offset: int, num_frames: int, sample_rate: int | None) -> tuple[int, int, int | None]:
    """Return the first frame, the one after the last, and the rate."""
    start, count = as_int("frame_offset", frame_offset, 0), as_int("num_frames", num_frames, -1)
    rate = None if sample_rate is None else as_int("sample_rate", sample_rate, 1)
    return start, END if count == -1 else start + count, rate


def _recut(blocks: Iterator[np.ndarray], size: int) -> Iterator[np.ndarray]:
    held, count = [], 0
    for block in blocks:
        held.append(block)
        count += len(block)
        if count >= size:
            joined, count = np.concatenate(held), count % size
            yield from np.split(joined[: len(joined) - count], len(joined) // size)
            held = [joined[len(joined) - count :]]
    if count:
        yield np.concatenate(held)


save_audio = dump_audio
