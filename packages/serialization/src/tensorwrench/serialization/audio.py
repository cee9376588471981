"""Audio files through soundfile, with the arguments and conventions of `torchaudio.load` and `torchaudio.save`."""

import io
import math
import warnings
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import torch

from .. import core
from ..core._checks import check_choice
from ._audio_formats import LOSSY, choose_format, describe_subtype
from ._audio_streams import GuardedWriter, import_soundfile, open_audio
from ._files import File, can_seek, name_of, suffix_of, write_binary

_BACKENDS = (None, "soundfile", "sox", "sox_io", "ffmpeg")
_INTEGER_SUBTYPES = {"PCM_U8": "int16", "PCM_16": "int16", "PCM_24": "int32", "PCM_32": "int32"}
_FRAMES_PER_WRITE = 1 << 17  # The Vorbis encoder keeps a block on its stack.
_MAX_CHANNELS = 1024
_UNKNOWN_FRAMES = 2**62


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
    """Read the header of an audio file. The keywords have no effect, as in `load_audio`."""
    check_choice("backend", backend, _BACKENDS)
    with open_audio(uri) as (sound, _):
        encoding, bits = describe_subtype(sound.format, sound.subtype)
        return AudioMetaData(sound.samplerate, _frame_count(sound, uri), sound.channels, bits, encoding)


def load_audio(
    uri: File,
    frame_offset: int = 0,
    num_frames: int = -1,
    normalize: bool = True,
    channels_first: bool = True,
    format: str | None = None,
    buffer_size: int = 4096,
    backend: str | None = None,
) -> tuple[torch.Tensor, int]:
    """Return the waveform, float32 in [-1, 1] with shape (channels, frames), and the sample rate.

    `num_frames=-1` reads to the end. With `normalize=False`, an integer WAV file gives uint8, int16 or int32. The
    format is found from the content, so `format`, `buffer_size` and `backend` have no effect.

    Raises:
        ValueError: in one line that names the file, if it is not audio or is cut short.
    """
    check_choice("backend", backend, _BACKENDS)
    if frame_offset < 0 or num_frames < -1:
        raise ValueError(f"frame_offset must be >= 0 and num_frames >= -1, got {frame_offset} and {num_frames}")
    with open_audio(uri) as (sound, length_is_exact):
        total = _frame_count(sound, uri)
        start = min(frame_offset, total)
        count = total - start if num_frames == -1 else min(num_frames, total - start)
        as_stored = not normalize and sound.format in ("WAV", "WAVEX", "RF64")
        if start and count:
            sound.seek(start)
        dtype = _INTEGER_SUBTYPES.get(sound.subtype, "float32") if as_stored else "float32"
        samples = sound.read(count, dtype, always_2d=True)
        if len(samples) < count and length_is_exact:
            raise ValueError(
                f"{name_of(uri)}: the audio is cut short: {start + len(samples)} of {total} frames are there"
            )
        if as_stored and sound.subtype == "PCM_U8":
            samples = ((samples >> 8) + 128).astype(np.uint8)
        waveform = torch.from_numpy(samples)
        return waveform.T if channels_first else waveform, sound.samplerate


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

    >>> _ = dump_audio(torch.zeros(1, 800), "quiet.flac", 8000)
    >>> waveform, sample_rate = load_audio("quiet.flac")
    >>> waveform.shape, sample_rate
    (torch.Size([1, 800]), 8000)
    """
    soundfile = import_soundfile()
    check_choice("backend", backend, _BACKENDS)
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

    def encode(stream: IO[bytes]) -> None:
        target = stream if can_seek(stream) else io.BytesIO()  # Headers are completed at the end.
        guarded = GuardedWriter(target)
        try:
            with soundfile.SoundFile(guarded, "w", **settings) as sound:
                for block in frames.split(_FRAMES_PER_WRITE):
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


def _frame_count(sound: Any, file: File) -> int:
    if sound.frames >= _UNKNOWN_FRAMES:
        raise ValueError(
            f"{name_of(file)}: the audio has no recorded length: it is cut short, or was written to a pipe"
        )
    return sound.frames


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


save_audio = dump_audio
