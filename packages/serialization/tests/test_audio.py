import io
import wave

import numpy as np
import pytest
import torch

from tensorwrench.serialization import AudioMetaData, dump_audio, info_audio, load_audio

from .helpers import write

PCM = np.array([[0, 16384], [-32768, 32767], [1, -1]], np.int16)
TONE = 0.5 * torch.sin(torch.arange(16000) * 0.1)[None]


def standard_wav():
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((2, 2, 8000, 0, "NONE", ""))
        writer.writeframes(PCM.tobytes())
    return io.BytesIO(file.getvalue())


def round_trip(src, normalize=True, **options):
    return load_audio(io.BytesIO(dump_audio(src, None, 16000, **options)), normalize=normalize)[0]


def test_samples_are_normalised_with_channels_first():
    waveform, rate = load_audio(standard_wav())
    assert (waveform.dtype, rate) == (torch.float32, 8000)
    assert waveform.tolist() == (PCM.T / 32768).tolist()


def test_raw_samples_with_frames_first():
    assert load_audio(standard_wav(), normalize=False, channels_first=False)[0].tolist() == PCM.tolist()


@pytest.mark.parametrize(
    ("offset", "count", "expected"), [(1, -1, PCM[1:]), (1, 1, PCM[1:2]), (2, 9, PCM[2:]), (9, 1, PCM[:0])]
)
def test_a_range_of_frames(offset, count, expected):
    assert load_audio(standard_wav(), offset, count, False)[0].tolist() == expected.T.tolist()


def test_info():
    assert info_audio(standard_wav()) == AudioMetaData(8000, 3, 2, 16, "PCM_S")


def test_the_standard_library_reads_what_is_written():
    with wave.open(io.BytesIO(dump_audio(PCM, None, 8000, channels_first=False))) as reader:
        assert reader.readframes(9) == PCM.tobytes()


@pytest.mark.parametrize(
    "src",
    [
        torch.tensor([[0, 128, 255]], dtype=torch.uint8),
        torch.tensor(PCM),
        torch.tensor([[-(2**31), 1]], dtype=torch.int32),
        TONE * 3,
    ],
    ids=lambda src: str(src.dtype),
)
def test_wav_keeps_the_dtype(src):
    loaded = round_trip(src, normalize=False)
    assert loaded.dtype == src.dtype
    assert torch.equal(loaded, src)


@pytest.mark.parametrize(
    "src",
    [torch.tensor([192], dtype=torch.uint8), torch.tensor([16384], dtype=torch.int16), torch.tensor([0.5]).bfloat16()],
)
@pytest.mark.parametrize(
    "options", [{"encoding": "PCM_F"}, {"bits_per_sample": 24}, {"bits_per_sample": 8}, {"format": "flac"}]
)
def test_scale_is_kept_across_encodings(src, options):
    assert round_trip(src, **options).tolist() == [[0.5]]


@pytest.mark.parametrize(
    "options", [{"format": "ogg"}, {"format": "opus"}, {"format": "mp3"}, {"encoding": "ULAW"}], ids=str
)
def test_lossy_formats_keep_length_and_shape(options):
    loaded = round_trip(TONE, **options)
    assert loaded.shape == TONE.shape
    assert (loaded - TONE).abs().mean() < 0.02


def test_compression_follows_torchaudios_scale():
    low, high = (len(dump_audio(torch.rand(16000) - 0.5, None, 16000, format="ogg", compression=q)) for q in (-1, 10))
    assert low < high


@pytest.mark.parametrize("name", ["a.flac", "a.mp3", "a.ogg", "a.opus"])
@pytest.mark.parametrize("peak", [2.0, -20000.0])
def test_samples_far_beyond_the_range_are_refused(name, peak, tmp_path):
    with pytest.raises(ValueError, match=f"src reaches {abs(peak):g},.*scale it down"):
        dump_audio(torch.tensor([0.0, peak]), tmp_path / name, 8000)
    assert round_trip(torch.tensor([0.0, peak])).tolist() == [[0.0, peak]]


def test_clipping_warns_and_does_not_wrap():
    with pytest.warns(RuntimeWarning, match="reach 1.5"):
        assert round_trip(torch.tensor([1.5, -1.5]), False, bits_per_sample=16).tolist() == [[32767, -32768]]


@pytest.mark.parametrize(
    ("src", "options", "message"),
    [
        (TONE.T, {}, r"\(channels, frames\).*\(16000, 1\)"),
        (TONE[None], {}, "shape"),
        (TONE.long(), {}, "int64"),
        (TONE * torch.nan, {"format": "flac"}, "holds nan"),
        (TONE, {"format": "aac"}, "'aac'"),
        (TONE, {"format": "flac", "encoding": "PCM_F"}, "cannot hold"),
        (TONE, {"sample_rate": 0}, "sample_rate"),
        (TONE, {"format": "opus", "sample_rate": 44100}, "44100"),
        (TONE[:, :0], {"format": "flac"}, "no frames"),
    ],
)
def test_what_cannot_be_written(src, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        dump_audio(src, None, **{"sample_rate": 16000, **options})


@pytest.mark.parametrize("content", [b"", b"not audio", b"RIFF\0\0\0\0WAVE", b"\0\0\0 ftypM4A " + bytes(40)])
def test_an_unreadable_file_gives_one_line(content, tmp_path):
    with pytest.raises(ValueError, match=r"\A[^\n]*bad\.wav: cannot be read as audio: [^\n]+\Z"):
        load_audio(write(tmp_path / "bad.wav", content))


@pytest.mark.parametrize("format", ["wav", "flac", "ogg", "opus", "mp3", "aiff"])
def test_a_cut_file_is_an_error(format, tmp_path):
    content = dump_audio(torch.rand(48000) - 0.5, None, 16000, format=format)
    with pytest.raises(ValueError, match="cut_file: "):
        load_audio(write(tmp_path / "cut_file", content[: len(content) * 2 // 3]))


def test_a_wav_written_to_a_pipe_is_not_taken_for_cut():
    content = standard_wav().read()
    assert load_audio(io.BytesIO(content[:40] + b"\xff\xff\xff\xff" + content[44:]))[0].shape == (2, 3)
