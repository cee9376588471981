"""The waveform is what a player plays: at its times, from its track, and in its downmix."""

import io
from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile
import torch

from tensorwrench.serialization import AudioReader, dump_audio, info_audio, iter_audio, load_audio
from tensorwrench.serialization._audio.ffmpeg import FFmpegDecoder

from .helpers import write

CODECS = {
    "matroska": "aac",
    "webm": "libopus",
    "mp4": "aac",
    "mpegts": "aac",
    "mpeg": "mp2",
    "flv": "aac",
    "ogg": "libopus",
    "mp3": "libmp3lame",
    "adts": "aac",
    "ac3": "ac3",
}


def encoded(stream, samples, start=0):
    frame = av.AudioFrame.from_ndarray(samples.astype("f4"), "fltp", stream.layout.name)
    frame.rate, frame.time_base, frame.pts = stream.rate, Fraction(1, stream.rate), start * stream.rate
    return [*stream.encode(frame), *stream.encode(None)]


def clip(format, beeps=(1,), seconds=3, rate=48000, layout="mono", start=0, video=None, lost=lambda time: False):
    """A file with a beep of 0.5 s at each of `beeps` seconds into its sound. `video` is the picture's span."""
    samples = np.zeros((av.AudioLayout(layout).nb_channels, seconds * rate))
    for beep in beeps:
        samples[:, beep * rate : beep * rate + rate // 2] = 0.5 * np.sin(np.arange(rate // 2) * 2500 / rate)
    with av.open(file := io.BytesIO(), "w", format) as container:
        pictures = video and container.add_stream("libx264", 5, width=16, height=16)
        sound = encoded(container.add_stream(CODECS[format], rate, layout=layout), samples, start)
        packets = [packet for packet in sound if not lost(packet.pts * packet.time_base)]
        for number in range(5 * video[0], 5 * video[1]) if video else ():
            picture = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), "u1"))
            picture.pts = number
            packets += pictures.encode(picture)
        packets += pictures.encode(None) if video else []
        container.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return file.getvalue()


def load(data, *arguments, **options):
    return load_audio(io.BytesIO(data), *arguments, **options)[0]


def beeps_in(data):
    """Return when each beep starts, after checking that every way to read the file agrees."""
    whole, rate = load_audio(io.BytesIO(data))
    assert info_audio(io.BytesIO(data)).num_frames == whole.shape[1]
    assert torch.equal(torch.cat([piece for piece, _ in iter_audio(io.BytesIO(data), 7001)], 1), whole)
    for start in range(100, whole.shape[1], whole.shape[1] // 4):
        assert torch.equal(load(data, start, rate), whole[:, start : start + rate])
    loud = np.flatnonzero(whole[0].abs() > 0.15) / rate
    return loud[np.diff(loud, prepend=-1) > 0.3].tolist()


@pytest.mark.parametrize("format", ["matroska", "mp4", "mpegts", "flv"])
def test_sound_that_starts_after_the_picture(format):
    assert beeps_in(clip(format, start=4, video=(0, 8))) == pytest.approx([5], abs=0.05)


@pytest.mark.parametrize("format", ["matroska", "mp4", "mpegts"])
def test_a_clock_that_starts_late_is_shown_from_zero(format):
    assert beeps_in(clip(format, start=102, video=(100, 105))) == pytest.approx([3], abs=0.05)


@pytest.mark.parametrize("format", ["matroska", "webm", "mp4", "mpegts", "mpeg", "flv", "ogg"])
@pytest.mark.parametrize("lost", [lambda time: 2 < time < 4, lambda time: time > 2 and time % 1 > 0.8])
def test_pauses_and_lost_packets_keep_later_sound_in_place(format, lost):
    data = clip(format, beeps=(1, 7), seconds=9, lost=lambda time: time < 6 and lost(time))
    assert beeps_in(data) == pytest.approx([1, 7], abs=0.05)


def test_a_broadcast_that_lost_bytes_on_its_way():
    data = clip("mpegts", beeps=(1, 2, 3, 4, 5, 6), seconds=8)
    middle = len(data) // 188 // 2 * 188
    found = beeps_in(data[:middle] + data[middle + 3 * 188 :])
    assert [found[0], found[-1]] == pytest.approx([1, 6], abs=0.05)


@pytest.mark.parametrize("format", ["mp3", "adts", "ac3", "mpegts", "ogg"])
@pytest.mark.parametrize(("rate", "layout"), [(48000, "mono"), (48000, "stereo"), (24000, "stereo")])
def test_joined_files_play_one_after_the_other(format, rate, layout):
    parts = [clip(format), clip(format, rate=32000 if format == "ac3" else rate, layout=layout), clip(format)]
    assert beeps_in(b"".join(parts)) == pytest.approx([1, 4, 7], abs=0.2)


@pytest.mark.parametrize("start", [0, 5000])
def test_joined_videos_go_on_where_the_picture_ends(start):
    parts = clip("mpegts", video=(0, 5)), clip("mpegts", start=start + 1, video=(start, start + 4))
    assert beeps_in(b"".join(parts)) == pytest.approx([1, 7], abs=0.5)  # A picture is decoded before it is shown.


def test_a_window_far_into_joined_mp3_files():
    data = clip("mp3", seconds=14) + clip("mp3", seconds=14) + clip("mp3", seconds=14, rate=44100)
    assert beeps_in(data) == pytest.approx([1, 15, 29], abs=0.2)


@pytest.mark.parametrize("format", CODECS)
def test_a_whole_file_is_its_decoded_frames_and_nothing_else(format):
    data = clip(format, rate=48000 if CODECS[format] == "libopus" else 44100, seconds=6, beeps=range(6))
    with av.open(io.BytesIO(data)) as container:
        assert load(data).shape[1] == sum(frame.samples for frame in container.decode(audio=0))


def test_an_absurd_gap_is_refused():
    with av.open(file := io.BytesIO(), "w", "matroska") as container:
        packets = encoded(container.add_stream("aac", 8000, layout="mono"), np.zeros((1, 8000)))
        packets[-1].pts = packets[-1].dts = 8000 * 3600 * 500
        container.mux(packets)
    with pytest.raises(ValueError, match="gaps add up to over 3 hours"):
        load(file.getvalue())


@pytest.mark.parametrize("format", ["matroska", "mp4"])
def test_the_default_track_is_read_unless_another_is_chosen(format):
    with av.open(file := io.BytesIO(), "w", format) as container:
        tracks = [container.add_stream("aac", 16000, layout="mono") for _ in range(3)]
        for number, track in enumerate(tracks):
            track.disposition = av.stream.Disposition.default if number == 1 else av.stream.Disposition.comment
        for number, track in enumerate(tracks):
            container.mux(encoded(track, (number + 1) / 10 * np.sin(np.arange(16000) / 9)[None]))
    levels = [float(load(file.getvalue(), track=track).std()) * 2**0.5 for track in (None, 0, 1, 2)]
    assert levels == pytest.approx([0.2, 0.1, 0.2, 0.3], abs=0.02)
    with pytest.raises(ValueError, match="has no track 3: it has 3, and --track"):
        load(file.getvalue(), track=3)


def test_a_channel_can_be_chosen():
    samples = torch.rand(3, 999) - 0.5
    data = dump_audio(samples, None, 8000)
    assert torch.equal(load(data, channel=2, track=0, mono=True), samples[2:])
    with pytest.raises(ValueError, match="has no channel 3: it has 3, and --channel"):
        load(data, channel=3)
    with pytest.raises(ValueError, match="has no track 1: it has 1"):
        load(data, track=1)


@pytest.mark.parametrize(
    ("format", "codec"), [("wav", "pcm_s16le"), ("flac", "flac"), ("matroska", "ac3"), ("ogg", "libopus")]
)
def test_surround_sound_gets_the_standard_downmix(format, codec):
    hertz = [300, 500, 1000, 50, 700, 900]  # Left, right, centre, LFE and the two behind.
    with av.open(file := io.BytesIO(), "w", format) as container:
        tones = 0.1 * np.sin(2 * np.pi * np.outer(hertz, np.arange(96000) / 48000))
        container.mux(encoded(container.add_stream(codec, 48000, layout="5.1"), tones))
    levels = torch.fft.rfft(load(file.getvalue(), 24000, 48000, mono=True)[0]).abs()[hertz] / 2400
    expected = np.array([0.5**0.5, 0.5**0.5, 1, 0, 0.5, 0.5])
    np.testing.assert_allclose(levels, expected / expected.sum(), atol=0.01)


def test_the_microphones_of_an_array_count_alike():
    samples = np.random.default_rng(0).uniform(-0.5, 0.5, (9000, 6)).astype("f4")
    soundfile.write(file := io.BytesIO(), samples, 8000, "FLOAT", format="WAV")
    np.testing.assert_allclose(load(file.getvalue(), mono=True)[0], samples.mean(1), atol=1e-7)


@pytest.mark.parametrize("gain", [1, 0.7])
def test_channels_that_cancel_are_heard_and_the_rest_is_their_mean(gain):
    left = torch.rand(32000, generator=torch.manual_seed(0)) - 0.5
    right = gain * torch.cat([left[:8000], -left[8000:24000], left[24000:]])
    data = dump_audio(torch.stack([left, right]), None, 8000)
    expected = (left + gain * left)[None] / 2
    assert torch.equal(load(data, mono=True), expected)
    assert torch.equal(load(data, 7990, 20, mono=True), expected[:, 7990:8010])
    assert torch.equal(torch.cat([piece for piece, _ in iter_audio(io.BytesIO(data), 777, mono=True)], 1), expected)


@pytest.mark.parametrize("suffix", ["vox", "gsm", "au", "snd", "raw", "mp3", "m3u8", "g722"])
def test_the_name_decides_nothing(tmp_path, suffix):
    data = clip("mp4")
    assert torch.equal(load_audio(write(tmp_path / f"a.{suffix}", data))[0], load(data))
    with pytest.raises(ValueError, match="cannot be read as audio"):
        load_audio(write(tmp_path / f"b.{suffix}", b"These are my notes. " * 500))


@pytest.mark.parametrize(
    "playlist",
    ["#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{}\n#EXT-X-ENDLIST\n", "ffconcat version 1.0\nfile a.ts\n"],
)
def test_a_playlist_is_refused(tmp_path, monkeypatch, playlist):
    monkeypatch.chdir(tmp_path)
    part = write(tmp_path / "a.ts", clip("mpegts"))
    with pytest.raises(ValueError, match="cannot be read as audio"):
        load_audio(write(tmp_path / "list.m3u8", playlist.format(part).encode()))


@pytest.mark.parametrize("rate", [None, 16000])
def test_a_reader_decodes_once_for_overlapping_windows(monkeypatch, rate):
    data = clip("mp4", beeps=range(5), seconds=5, layout="stereo")
    windows = [(0, 9000, {}), (100, -1, {"channel": 1}), (100, 50, {"mono": True}), (60000, 70000, {}), (10**6, 9, {})]
    expected = [load(data, start, count, sample_rate=rate, **options) for start, count, options in windows]
    passes, blocks = [], FFmpegDecoder.blocks
    monkeypatch.setattr(FFmpegDecoder, "blocks", lambda *arguments: passes.append(1) or blocks(*arguments))
    with AudioReader(io.BytesIO(data), sample_rate=rate) as audio:
        assert (audio.num_channels, audio.stated_seconds) == (2, 5)
        for (start, count, options), following, wanted in zip(windows, [*windows[1:], [None]], expected, strict=True):
            assert torch.equal(audio.read(start, count, next_offset=following[0], **options), wanted)
        assert len(passes) == 1
        assert torch.equal(audio.read(0, 9000), expected[0])


def test_a_reader_gives_the_windows_before_a_cut_and_no_others():
    data = clip("matroska", beeps=range(9), seconds=9)
    with AudioReader(io.BytesIO(data[: len(data) // 2])) as audio:
        assert torch.equal(audio.read(48000, 100, next_offset=300_000), load(data, 48000, 100))
        for start in (300_000, 400_000):
            with pytest.raises(ValueError, match="cut short"):
                audio.read(start, 100, next_offset=400_000)
