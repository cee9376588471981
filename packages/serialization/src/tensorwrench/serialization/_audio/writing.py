"""Encode audio through libsndfile."""

import io
import math
import warnings
from typing import IO, Any

import numpy as np
import torch

from ... import core
from ...core._checks import check_choice
from .._files import File, can_seek, name_of, suffix_of, write_binary
from .formats import BACKENDS, LOSSY, choose_format, import_soundfile

_SAMPLES_PER_WRITE = 1 << 19
_OGG_FRAMES_PER_WRITE = 1 << 17  # The Vorbis encoder keeps a block on its stack.
_MAX_CHANNELS = 1024
_PEAK_LIMIT = 2.0  # 6 dB over full scale. Resampling and lossy codecs overshoot by less.


def dump_audio(
    src: torch.Tensor | np.ndarray,
    uri: File | None,
    sample_rate: int,
    channels_first: bool = True,
    format: str | None = None,
    encoding: str | None = None,
    bits_per_sample: int | None = None,
    buffer_size: int = 4096,
    backend: str | None = None,
    compression: Any = None,
    *,
    overwrite: bool = True,
    make_parents: bool = True,
    return_content: bool = True,
) -> Any:
    """Encode a waveform, write it atomically to `uri` unless that is None, and return the bytes.

    Args:
        src: (channels, frames) or (frames,); floats in [-1, 1], or uint8, int16 or int32 at full scale.
        format: such as `"wav"`, `"flac"`, `"ogg"`, `"opus"` or `"mp3"`. By default the extension, else WAV.
        encoding: `"PCM_S"`, `"PCM_U"`, `"PCM_F"`, `"ULAW"` or `"ALAW"`. By default WAV keeps the dtype of `src`.
        compression: FLAC's level, from 0 to 8, or Vorbis' quality, from -1 to 10.
        return_content: if false, stream the samples and return None.

    >>> dump_audio(torch.zeros(1, 800), "quiet.flac", 8000)[:4]
    b'fLaC'
    """
    soundfile = import_soundfile()
    check_choice("backend", backend, BACKENDS)
    if isinstance(sample_rate, bool) or not 0 < sample_rate == int(sample_rate):
        raise ValueError(f"sample_rate must be a positive whole number, got {sample_rate!r}")
    frames = _as_frames(src, channels_first)
    name = (format or suffix_of(uri) or "wav").lower().lstrip(".")
    container, subtype = choose_format(soundfile, name, frames.dtype, encoding, bits_per_sample)
    if not len(frames) and (container == "FLAC" or name in LOSSY):
        raise ValueError(f"src has no frames, which libsndfile cannot store as {name}: use WAV")
    settings: dict[str, Any] = {
        "samplerate": int(sample_rate),
        "channels": frames.shape[1],
        "format": container,
        "subtype": subtype,
    }
    if compression is not None:
        settings["compression_level"] = _compression_level(name, subtype, compression)
    stores_floats = subtype in ("FLOAT", "DOUBLE")
    if frames.is_floating_point() and not stores_floats and frames.numel():
        _check_range(frames, name_of(uri), clips=name not in LOSSY)

    block_frames = _OGG_FRAMES_PER_WRITE if container == "OGG" else _SAMPLES_PER_WRITE // frames.shape[1]

    def encode(stream: IO[bytes]) -> None:
        target = stream if can_seek(stream) else io.BytesIO()  # Headers are completed at the end.
        guarded = _GuardedWriter(target)
        try:
            with soundfile.SoundFile(guarded, "w", **settings) as sound:
                for block in frames.split(block_frames):
                    sound.write(_as_samples(block, stores_floats or name in LOSSY, subtype))
                    guarded.check()
        except soundfile.LibsndfileError as error:
            guarded.check()
            raise ValueError(f"cannot write {name} with {settings}: {error.error_string}") from None
        guarded.check()
        if isinstance(target, io.BytesIO) and target is not stream:
            stream.write(target.getbuffer())
        else:
            stream.seek(0, io.SEEK_END)

    return write_binary(encode, uri, overwrite=overwrite, make_parents=make_parents, return_content=return_content)


def _as_frames(src: object, channels_first: bool) -> torch.Tensor:
    """Return a (frames, channels) view of `src`."""
    if isinstance(src, np.ndarray):
        src = core.ndarray_to_tensor(src)
    if not isinstance(src, torch.Tensor):
        raise TypeError(f"src must be a tensor or an array, got {type(src).__name__}")
    if not (src.is_floating_point() or src.dtype in (torch.uint8, torch.int16, torch.int32)):
        raise TypeError(f"src must hold floats, uint8, int16 or int32, got {src.dtype}")
    frames = src[:, None] if src.ndim == 1 else src.T if src.ndim == 2 and channels_first else src
    if frames.ndim != 2 or not 0 < frames.shape[1] <= _MAX_CHANNELS:
        layout = "(channels, frames)" if channels_first else "(frames, channels)"
        raise ValueError(
            f"with channels_first={channels_first}, src must have shape {layout} "
            f"with 1 to {_MAX_CHANNELS} channels, got {tuple(src.shape)}"
        )
    return frames.detach()


def _check_range(frames: torch.Tensor, name: str, *, clips: bool) -> None:
    in_memory_order = frames if frames.is_contiguous() else frames.T
    peak = torch.stack(in_memory_order.aminmax()).abs().max().item()
    if not math.isfinite(peak):
        raise ValueError(f"src holds {peak}, which only a floating-point encoding can store")
    if peak >= _PEAK_LIMIT:
        raise ValueError(
            f"src reaches {peak:.6g}, but {name} holds samples in [-1, 1]: scale it down (16-bit values by 32768), "
            "or write a floating-point WAV file"
        )
    if peak > 1 and clips:
        warnings.warn(f"{name}: samples reach {peak:.4g} and are clipped to [-1, 1]", RuntimeWarning, stacklevel=3)


def _as_samples(block: torch.Tensor, as_floats: bool, subtype: str) -> np.ndarray:
    """Return `block` in a dtype that libsndfile scales correctly: it copies integers into float files unscaled."""
    block = block.cpu()
    if block.dtype == torch.uint8:
        block = (block.to(torch.int16) - 128) << 8
    if not block.is_floating_point():
        block = block.double() / (torch.iinfo(block.dtype).max + 1) if as_floats else block
    elif block.dtype != torch.float64:
        block = block.float()
    if block.is_floating_point() and subtype in ("ULAW", "ALAW"):  # Their tables are indexed without a bounds check.
        block = block.clamp(-1, 1)
    return np.ascontiguousarray(block.numpy())


def _compression_level(name: str, subtype: str, compression: Any) -> float:
    """Map torchaudio's scales to libsndfile's, on which 0 gives the largest file and 1 the smallest."""
    if getattr(compression, "bit_rate", None) == -1:  # A CodecConfig.
        compression = compression.compression_level if name == "flac" else compression.qscale
    largest, smallest = (0, 8) if name == "flac" else (10, -1) if subtype == "VORBIS" else (0, 0)
    if largest == smallest or not isinstance(compression, int | float):
        raise ValueError(
            f"compression must be a number, and applies to flac and ogg only, got {compression!r} for {name}"
        )
    if not min(largest, smallest) <= compression <= max(largest, smallest):
        raise ValueError(f"compression for {name} must lie between {largest} and {smallest}, got {compression}")
    return (compression - largest) / (smallest - largest)


class _GuardedWriter:
    """A stream for libsndfile's callbacks, which would swallow its exceptions. `check` raises the first one."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._start = stream.tell()
        self._position = 0
        self._error: BaseException | None = None

    def write(self, data: bytes) -> int:
        self._call(self._stream.write, data)
        self._position += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._call(self._stream.seek, offset + (self._start if whence == io.SEEK_SET else 0), whence)
        self._position = self._stream.tell() - self._start
        return self._position

    def tell(self) -> int:
        return self._position

    def check(self) -> None:
        if self._error is not None:
            raise self._error

    def _call(self, method: Any, *args: Any) -> None:
        try:
            method(*args)
        except BaseException as error:
            self._error = self._error or error
