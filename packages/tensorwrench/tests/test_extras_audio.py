import io

import torch

from tensorwrench.extras.audio import CodecConfig, audio_metadata_to_dict, dump_audio, info_audio


def test_metadata_as_a_dict():
    meta = info_audio(io.BytesIO(dump_audio(torch.zeros(2, 5), None, 8000)))
    expected = {"sample_rate": 8000, "num_frames": 5, "num_channels": 2, "bits_per_sample": 32, "encoding": "PCM_F"}
    assert audio_metadata_to_dict(meta) == expected


def test_a_codec_config_sets_the_level():
    tone = torch.sin(torch.arange(8000) * 0.1) / 2
    sizes = [
        len(dump_audio(tone, None, 8000, format="flac", compression=CodecConfig(compression_level=n))) for n in (0, 8)
    ]
    assert sizes[0] > sizes[1]
