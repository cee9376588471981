"""Audio files, with the arguments and conventions of `torchaudio.load` and `torchaudio.save`."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from ..core._checks import as_int, check_choice
from ._audio.formats import BACKENDS
from ._audio.opening import Source, open_decoder
from ._audio.reader import FRAMES_PER_READ, AudioReader, checked_window, optional_int
from ._audio.writing import dump_audio
from ._files import File

__all__ = ["AudioMetaData", "AudioReader", "dump_audio", "info_audio", "iter_audio", "load_audio", "save_audio"]


@dataclass
class AudioMetaData:
    """What `info_audio` reports. `bits_per_sample` is 0 for a lossy format."""

    sample_rate: int
    num_frames: int
    num_channels: int
    bits_per_sample: int
    encoding: str


def info_audio(
    uri: File,
    *,
    format: str | None = None,
    buffer_size: int = 4096,
    backend: str | None = None,
    track: int | None = None,
) -> AudioMetaData:
    """Describe what `load_audio` would return. A file with no exact length in its header, such as MP3, is decoded.

    The keywords are those of `load_audio`.
    """
    check_choice("backend", backend, BACKENDS)
    with open_decoder(Source(uri), optional_int("track", track, 0)) as sound:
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
    track: int | None = None,
    channel: int | None = None,
) -> tuple[torch.Tensor, int]:
    """Return the waveform, float32 in [-1, 1] with shape (channels, frames), and its sample rate.

    Frame `n` is what a player plays at `n / sample_rate` seconds, so a late start or a gap is filled with silence.
    The format is found from the content, so `format`, `buffer_size` and `backend` have no effect.

    Args:
        frame_offset, num_frames: a slice of what the call would return without them, so they count frames at
            `sample_rate`. `num_frames=-1` reads to the end.
        normalize: if false, an integer WAV file gives uint8, int16 or int32.
        sample_rate: resample to this rate, with soxr.
        mono: mix the channels into one: their mean, or the standard downmix of surround sound.
        track: which of the file's sound tracks to read, from 0. By default, the one that a player chooses.
        channel: return only this channel, counted from 0.

    Raises:
        ValueError: in one line that names the file, if it is not audio or is cut short.

    >>> _ = dump_audio(torch.zeros(2, 441), "quiet.flac", 44100)
    >>> waveform, sample_rate = load_audio("quiet.flac", sample_rate=16000, mono=True)
    >>> waveform.shape, sample_rate
    (torch.Size([1, 160]), 16000)
    """
    check_choice("backend", backend, BACKENDS)
    if normalize:
        with AudioReader(uri, sample_rate=sample_rate, track=track) as audio:
            waveform, rate = audio.read(frame_offset, num_frames, mono=mono, channel=channel), audio.sample_rate
    elif sample_rate is not None or mono or channel is not None:
        raise ValueError("normalize=False returns the samples as stored, so it excludes sample_rate, mono and channel")
    else:
        start, stop = checked_window(frame_offset, num_frames)
        with open_decoder(Source(uri), optional_int("track", track, 0)) as sound:
            samples = np.concatenate(list(sound.blocks(start, stop, FRAMES_PER_READ, as_stored=True)))
        waveform, rate = torch.from_numpy(np.ascontiguousarray(samples).T), sound.sample_rate
    return waveform if channels_first else waveform.T, rate


def iter_audio(
    uri: File,
    block_frames: int,
    *,
    frame_offset: int = 0,
    num_frames: int = -1,
    sample_rate: int | None = None,
    mono: bool = False,
    track: int | None = None,
    channel: int | None = None,
) -> Iterator[tuple[torch.Tensor, int]]:
    """Yield what `load_audio` returns, in pieces of `block_frames` frames and a shorter last one.

    Given a path, it holds only about one piece in memory. Damage raises its error when the reading gets there.

    >>> _ = dump_audio(torch.zeros(2, 20000), "quiet.flac", 8000)
    >>> [block.shape[1] for block, _ in iter_audio("quiet.flac", 16000, sample_rate=16000)]
    [16000, 16000, 8000]
    """
    as_int("block_frames", block_frames, 1)  # A bad argument shows now, and not at the first piece.
    checked_window(frame_offset, num_frames)
    for name, value, least in (("sample_rate", sample_rate, 1), ("track", track, 0), ("channel", channel, 0)):
        optional_int(name, value, least)

    def pieces() -> Iterator[tuple[torch.Tensor, int]]:
        with AudioReader(uri, sample_rate=sample_rate, track=track) as audio:
            blocks = audio.blocks(
                block_frames, frame_offset=frame_offset, num_frames=num_frames, mono=mono, channel=channel
            )
            yield from ((block, audio.sample_rate) for block in blocks)

    return pieces()


save_audio = dump_audio
