"""torchwrench's path to the audio functions. torchaudio itself is not used."""

from ..core._deprecation import deprecated_alias
from .audio import dump_audio as dump_audio, load_audio as load_audio, save_audio as save_audio

dump_with_torchaudio = deprecated_alias(dump_audio, "dump_with_torchaudio")
load_with_torchaudio = deprecated_alias(load_audio, "load_with_torchaudio")
