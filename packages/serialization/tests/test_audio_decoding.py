"""For every format: a file loads whole or raises, `info_audio` is true, and a window equals the slice."""

import functools
import io
import tracemalloc

import av
import numpy as np
import pytest
import soundfile
import soxr
import torch

from tensorwrench.serialization import AudioMetaData, info_audio, iter_audio, load_audio, load_from

from .helpers import write

RATE = 16000


def sound(seconds=3.0, rate=RATE, channels=1):
    """A sweep with bursts of noise, which make an encoder vary its bit rate and its block size."""
    time = np.arange(int(seconds * rate))[:, None] / rate
    noise = np.random.default_rng(0).normal(0, 0.03, (len(time), channels)) * (np.sin(9 * time) > 0)
    return (0.4 * np.sin(900 * time + 300 * np.sin(time) + np.arange(channels)) + noise).astype("f4")


def by_libsndfile(format, subtype=None, seconds=3.0, rate=RATE, channels=1, **options):
    file = io.BytesIO()
    with soundfile.SoundFile(file, "w", rate, channels, subtype, format=format, **options) as writer:
        for block in np.array_split(sound(seconds, rate, channels), int(seconds) + 1):
            writer.write(block)
    return file.getvalue()


class Pipe:
    def __init__(self):
        self.content = bytearray()
        self.write = self.content.extend


def by_ffmpeg(format, codec, rate=RATE, channels=1, piped=False, video=False, **options):
    file, layout = Pipe() if piped else io.BytesIO(), {1: "mono", 2: "stereo", 8: "7.1(wide)"}[channels]
    with av.open(file, "w", format, options=options) as container:
        pictures = container.add_stream("mpeg4", 5, width=16, height=16) if video else None
        stream = container.add_stream(codec, rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(sound(3, rate, channels).reshape(1, -1), "flt", layout)
        frame.rate, frame.pts = rate, 0
        packets = [*stream.encode(frame), *stream.encode(None)]
        black = functools.partial(av.VideoFrame.from_ndarray, np.zeros((16, 16, 3), "u1"))
        for picture in [black() for _ in range(25)] + [None] if video else []:  # They outlast the sound.
            packets += pictures.encode(picture)
        container.mux(packets)
    return bytes(file.content) if piped else file.getvalue()


def without_xing_frame(mp3):
    return mp3[mp3.index(b"\xff\xf3", 100) :]


MAKERS = {
    "wav": lambda: by_libsndfile("WAV", channels=2),
    "adpcm": lambda: by_libsndfile("WAV", "MS_ADPCM"),
    "gsm": lambda: by_libsndfile("WAV", "GSM610"),
    **{name: functools.partial(by_libsndfile, name) for name in ("FLAC", "MP3", "NIST", "AU", "W64", "RF64", "CAF")},
    "vorbis": lambda: by_libsndfile("OGG", rate=44100, channels=2),
    "opus": lambda: by_libsndfile("OGG", "OPUS"),
    "stereo mp3": lambda: by_ffmpeg("mp3", "libmp3lame", 44100, 2),
    "tagged mp3": lambda: by_libsndfile("MP3") + b"APETAGEX" + bytes(range(200)) * 4 + b"TAG" + bytes(125),
    "m4a": lambda: by_ffmpeg("ipod", "aac", 44100, 2),
    "alac": lambda: by_ffmpeg("ipod", "alac", channels=8),
    "webm": lambda: by_ffmpeg("webm", "libopus", 48000),
    "wavpack": lambda: by_ffmpeg("wv", "wavpack"),
    "avi video": lambda: by_ffmpeg("avi", "pcm_s16le", video=True),
    "mp4 video": lambda: by_ffmpeg("mp4", "aac", video=True),
    "mkv video": lambda: by_ffmpeg("matroska", "flac", video=True),
}
WITHOUT_LENGTH = {
    "piped flac": lambda: by_ffmpeg("flac", "flac", channels=2, piped=True),
    "piped wav": lambda: by_ffmpeg("wav", "pcm_s16le", piped=True),
    "piped webm": lambda: by_ffmpeg("webm", "libopus", 48000, piped=True),
    "mp3 with no Xing frame": lambda: without_xing_frame(by_libsndfile("MP3", bitrate_mode="VARIABLE")),
    "mp3 in wav": lambda: by_ffmpeg("wav", "libmp3lame"),
    "adts": lambda: by_ffmpeg("adts", "aac"),
}
every_format = pytest.mark.parametrize("name", [*MAKERS, *WITHOUT_LENGTH])


@functools.cache
def content(name):
    return (MAKERS | WITHOUT_LENGTH)[name]()


def load(data, *arguments, **options):
    return load_audio(io.BytesIO(data), *arguments, **options)[0]


@every_format
def test_the_whole_sound_is_there_and_info_says_so(name, tmp_path):
    path = write(tmp_path / "sound", content(name))
    (whole, rate), info = load_audio(path), info_audio(path)
    assert (info.num_channels, info.num_frames, info.sample_rate) == (*whole.shape, rate)
    expected = torch.from_numpy(sound(3, rate, len(whole))).T
    extra = whole.shape[1] - expected.shape[1]  # An encoder's delay and padding, where nothing records them.
    assert 0 <= extra <= 2304 and whole.dtype == torch.float32
    errors = [
        (whole[:, delay : delay + 3 * rate] - expected).abs().mean() for delay in (0, 1024, 1105) if delay <= extra
    ]
    assert min(errors) < 0.04


@every_format
def test_a_window_equals_the_slice(name):
    whole = load(content(name))
    total = whole.shape[1]
    for start in [0, 1, 575, total // 3, total // 2 + 7, total - 900, total - 1, total, total + 5]:
        assert torch.equal(load(content(name), start, 1000), whole[:, start : start + 1000]), start
    assert load(content(name), 5, 0).shape == (len(whole), 0)
    assert torch.equal(torch.cat([piece for piece, _ in iter_audio(io.BytesIO(content(name)), 7001)], 1), whole)


@pytest.mark.parametrize(
    "make",
    [
        lambda: by_libsndfile("OGG", seconds=75),
        lambda: by_libsndfile("MP3", seconds=45, bitrate_mode="VARIABLE"),
        lambda: without_xing_frame(by_libsndfile("MP3", seconds=45, bitrate_mode="VARIABLE")),
    ],
)
def test_windows_far_into_a_long_file(make):
    data = make()
    whole = load(data)
    total = whole.shape[1]
    for start in [70_001, 600_000, 654_321, total - 2000, total + 400_000]:
        assert torch.equal(load(data, start, 3000), whole[:, start : start + 3000]), start


@pytest.mark.parametrize("name", MAKERS)
@pytest.mark.parametrize("kept", [0.3, 0.8])
def test_a_cut_file_is_an_error_for_info_too(name, kept):
    cut = content(name)[: int(len(content(name)) * kept)]
    for read in (load_audio, info_audio):
        with pytest.raises(ValueError, match=r"\A<BytesIO>: [^\n]+\Z"):
            read(io.BytesIO(cut))


@pytest.mark.parametrize("name", ["FLAC", "piped flac", "MP3", "vorbis", "opus", "m4a", "webm", "adts"])
def test_a_hole_is_an_error(name):
    data, middle = content(name), len(content(name)) // 2
    with pytest.raises(ValueError, match="<BytesIO>: "):
        load(data[:middle] + bytes(2000) + data[middle + 2000 :])


@pytest.mark.parametrize("name", ["FLAC", "piped flac", "vorbis", "opus"])
def test_a_flipped_bit_is_an_error_where_there_are_checksums(name):
    for fraction in (0.15, 0.3, 0.6, 0.999):
        data = bytearray(content(name))
        data[int(len(data) * fraction)] ^= 4
        with pytest.raises(ValueError, match="<BytesIO>: "):
            load(data)


@pytest.mark.parametrize("name", ["vorbis", "MP3"])
def test_joined_files_do_not_stop_after_the_first(name):
    assert load(content(name) * 2).shape[1] >= 2 * load(content(name)).shape[1]


def test_joined_flac_files_are_not_taken_for_the_first():
    with pytest.raises(ValueError, match="2 FLAC files joined end to end"):
        load(content("FLAC") * 2)


@pytest.mark.parametrize("size", [0, 1000])
def test_an_unfinished_wav_header_is_an_error(size):
    data = content("wav")
    with pytest.raises(ValueError, match=f"covers only {size // 4} frames"):
        load(data[:40] + size.to_bytes(4, "little") + data[44:])


@pytest.mark.parametrize("subtype", ["PCM_S8", "PCM_16", "PCM_24"])
def test_flac_is_the_same_without_its_length(subtype):
    data = bytearray(by_libsndfile("FLAC", subtype))
    whole, info = load(data), info_audio(io.BytesIO(data))
    data[21], data[22:42] = data[21] & 0xF0, bytes(20)
    assert torch.equal(load(data), whole) and info_audio(io.BytesIO(data)) == info


@pytest.mark.parametrize("subtype", ["VORBIS", "OPUS"])
def test_plain_ogg_is_libsndfiles(subtype):
    clicks = sound(5) * (np.arange(5 * RATE) % 3000 < 50)[:, None]  # They make Vorbis change its block size.
    soundfile.write(file := io.BytesIO(), clicks, RATE, subtype, format="OGG")
    expected = soundfile.read(io.BytesIO(file.getvalue()), dtype="float32", always_2d=True)[0]
    np.testing.assert_array_equal(load(file.getvalue(), channels_first=False), expected)


def test_mp3_agrees_with_libsndfile():
    expected = torch.from_numpy(soundfile.read(io.BytesIO(content("stereo mp3")), dtype="float32")[0])
    np.testing.assert_allclose(load(content("stereo mp3"), channels_first=False), expected, atol=1e-5, rtol=0)
    assert info_audio(io.BytesIO(content("MP3"))) == AudioMetaData(RATE, 3 * RATE, 1, 0, "MP3")


def test_load_from_knows_m4a(tmp_path):
    assert load_from(write(tmp_path / "a.M4A", content("m4a")))[1] == 44100


def test_a_playlist_does_not_reach_other_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "a.wav", content("wav"))
    with pytest.raises(ValueError, match="cannot be read as audio"):
        load_audio(write(tmp_path / "list.mp3", b"ffconcat version 1.0\nfile a.wav\n"))


@pytest.mark.parametrize(("name", "rate"), [("vorbis", 16000), ("m4a", 8000), ("wav", 44100), ("wav", 16000)])
@pytest.mark.parametrize("mono", [False, True])
def test_resampling_equals_soxr_on_the_whole(name, rate, mono):
    original, own_rate = load_audio(io.BytesIO(content(name)))
    original = original.mean(0, keepdim=True) if mono else original
    expected = torch.from_numpy(soxr.resample(original.T.numpy(), own_rate, rate)).T
    options = {"sample_rate": rate, "mono": mono}
    whole, got_rate = load_audio(io.BytesIO(content(name)), **options)
    close = functools.partial(np.testing.assert_allclose, atol=2e-6, rtol=0)
    assert got_rate == rate
    close(whole, expected)
    for start in (3, 12_345, whole.shape[1] - 50, whole.shape[1] + 9000):
        close(load(content(name), start, 500, **options), expected[:, start : start + 500])
    pieces = [piece for piece, _ in iter_audio(io.BytesIO(content(name)), 5000, frame_offset=77, **options)]
    assert {piece.shape[1] for piece in pieces[:-1]} == {5000}
    close(torch.cat(pieces, 1), expected[:, 77:])


def test_resampling_keeps_a_low_tone_and_removes_a_high_one():
    time, file = np.arange(44100) / 44100, io.BytesIO()
    soundfile.write(file, np.sin(2 * np.pi * np.outer(time, [440, 11000])) / 2, 44100, "FLOAT", format="WAV")
    got = load(file.getvalue(), sample_rate=RATE, mono=True)[0].numpy()
    assert abs(got - np.sin(2 * np.pi * 440 * np.arange(RATE) / RATE) / 4)[200:-200].max() < 1e-5


@pytest.mark.parametrize("format", ["FLAC", "MP3"])
def test_pieces_take_little_memory(format, tmp_path):
    peaks = []
    for seconds in (40, 120):
        path = write(tmp_path / "long", by_libsndfile(format, seconds=seconds))
        tracemalloc.start()
        frames = sum(piece.shape[1] for piece, _ in iter_audio(path, 8000, sample_rate=8000))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert frames == seconds * 8000
    assert peaks[1] < 1.1 * peaks[0] and peaks[1] < frames * 4 / 4  # A quarter of the samples' bytes.


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample_rate": 0}, "sample_rate must be at least 1"),
        ({"frame_offset": -1}, "frame_offset must be at least 0"),
        ({"mono": True, "normalize": False}, "normalize=False"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        load(content("wav"), **options)


def test_tags_that_are_not_utf_8_do_not_matter():
    plain = by_ffmpeg("matroska", "flac")
    assert b"Lavf" in plain
    assert torch.equal(*(load_audio(io.BytesIO(file))[0] for file in (plain, plain.replace(b"Lavf", b"Caf\xe9"))))
