"""torchwrench's path to the audio functions."""

import dataclasses
from typing import TypedDict, cast

from ..serialization.audio import (
    AudioMetaData as AudioMetaData,
    dump_audio as dump_audio,
    info_audio as info_audio,
    load_audio as load_audio,
    save_audio as save_audio,
)
from ..serialization.torchaudio import (
    dump_with_torchaudio as dump_with_torchaudio,
    load_with_torchaudio as load_with_torchaudio,
)


class AudioMetaDataDict(TypedDict):
    """The fields of `AudioMetaData`."""

    sample_rate: int
    num_frames: int
    num_channels: int
    bits_per_sample: int
    encoding: str


@dataclasses.dataclass
class CodecConfig:
    """torchaudio's encoder settings. `dump_audio` takes FLAC's `compression_level` and Vorbis' `qscale` from them."""

    bit_rate: int = -1
    compression_level: int = -1
    qscale: int | None = None
    gop_size: int = -1
    max_b_frames: int = -1


def audio_metadata_to_dict(meta: AudioMetaData) -> AudioMetaDataDict:
    """Return the fields of `meta` as a dict."""
    return cast(AudioMetaDataDict, {name: getattr(meta, name) for name in AudioMetaDataDict.__annotations__})
