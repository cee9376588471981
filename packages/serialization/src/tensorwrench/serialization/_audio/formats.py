"""Translate between torchaudio's names for formats and encodings and libsndfile's."""

import functools
from typing import Any

import torch

from ...core._optional import require

BACKENDS = (None, "soundfile", "sox", "sox_io", "ffmpeg")

# libsndfile's subtype for each (encoding, bits per sample). The first of an encoding is its default.
SUBTYPES = {
    ("PCM_S", 16): "PCM_16",
    ("PCM_S", 8): "PCM_S8",
    ("PCM_S", 24): "PCM_24",
    ("PCM_S", 32): "PCM_32",
    ("PCM_U", 8): "PCM_U8",
    ("PCM_F", 32): "FLOAT",
    ("PCM_F", 64): "DOUBLE",
    ("ULAW", 8): "ULAW",
    ("ALAW", 8): "ALAW",
}
LOSSY = {
    "ogg": ("OGG", "VORBIS"),
    "vorbis": ("OGG", "VORBIS"),
    "opus": ("OGG", "OPUS"),
    "mp3": ("MP3", "MPEG_LAYER_III"),
}

_CONTAINERS = {"sph": "NIST", "nis": "NIST", "aif": "AIFF"}
_NATIVE = {
    torch.uint8: ("PCM_U", 8),
    torch.int16: ("PCM_S", 16),
    torch.int32: ("PCM_S", 32),
    torch.float64: ("PCM_F", 64),
}


def import_soundfile() -> Any:
    return require("soundfile", "Reading or writing audio")


@functools.lru_cache(maxsize=64)
def choose_format(
    soundfile: Any, name: str, dtype: torch.dtype, encoding: str | None, bits: int | None
) -> tuple[str, str]:
    """Return libsndfile's container and subtype. By default the samples are stored as they are, if possible."""
    if name in LOSSY:
        if encoding is not None or bits is not None:
            raise ValueError(f"{name} takes no encoding or bits_per_sample, got {encoding!r} and {bits!r}")
        return LOSSY[name]
    container = _CONTAINERS.get(name, name.upper())
    if container not in soundfile.available_formats():
        raise ValueError(f"cannot write audio in the format {name!r}: pass format= as 'wav', 'flac', 'ogg' or 'mp3'")
    native = _NATIVE.get(dtype, ("PCM_F", 32))
    preferred = [native, ("PCM_S", 24)] if dtype == torch.int32 else [native]
    if bits is not None and encoding is None:
        preferred = [("PCM_S", bits)]
    possible = [
        key for key in (*preferred, *SUBTYPES) if key in SUBTYPES and soundfile.check_format(container, SUBTYPES[key])
    ]
    for key in possible:
        if encoding in (None, key[0]) and bits in (None, key[1]):
            return container, SUBTYPES[key]
    raise ValueError(
        f"{name} cannot hold encoding={encoding!r} with bits_per_sample={bits}: it takes {sorted(set(possible))}"
    )


def describe_subtype(container: str, subtype: str) -> tuple[str, int]:
    """Return torchaudio's encoding and bits per sample, which is 0 for a lossy format."""
    lossy = {"VORBIS": "VORBIS", "OPUS": "OPUS", "MPEG_LAYER_III": "MP3"}.get(subtype, "UNKNOWN")
    encoding, bits = next((key for key, value in SUBTYPES.items() if value == subtype), (lossy, 0))
    return "FLAC" if container == "FLAC" else encoding, bits
