import dataclasses
import random

import pytest
import torch

from tensorwrench.ctc import BeamDecoder
from tensorwrench.serialization import dump_audio, load_audio
from tensorwrench.speech import Utterance, align, load_model, read_hotwords, transcribe, transcribe_all

from .tiny_models import save_wav2vec2
from .tones import MODEL, VOCABULARY, speak


@pytest.fixture(scope="module")
def long_recording(tmp_path_factory):
    chance = random.Random(0)
    text = " ".join("".join(chance.choices("ABCDEFGH", k=chance.randint(1, 6))) for _ in range(250))
    waveform, starts = speak(text, 44100)
    path = tmp_path_factory.mktemp("long") / "talk.wav"
    dump_audio(torch.stack([waveform, waveform]), path, 44100, return_content=False)
    return path, text, starts


def test_long_audio_loses_no_word_and_no_time(long_recording, capsys):
    path, text, starts = long_recording
    lengths = []
    model = dataclasses.replace(MODEL, forward=lambda samples: lengths.append(len(samples)) or MODEL.forward(samples))
    transcript = transcribe(path, model, verbose=True)
    assert transcript.text == text and transcript.duration == pytest.approx(len(text) / 10)
    assert [word.start for word in transcript.words] == pytest.approx(starts, abs=1e-6)
    assert len(lengths) > 5 and max(lengths) <= 30 * 8000
    assert "talk.wav: 100%" in capsys.readouterr().err


def test_a_label_that_two_windows_place_differently_is_kept_once(tmp_path):
    """Every other window hears each label a frame late, as a spike."""
    path, calls = tmp_path / "a.wav", []
    dump_audio(torch.zeros(1, 8000 * 70), path, 8000, return_content=False)

    def forward(samples):
        calls.append(None)
        is_spike = torch.arange(len(samples) // 160) % 10 == 9 * (len(calls) % 2)
        return 20.0 * torch.eye(len(VOCABULARY))[2 * is_spike]

    assert transcribe(path, dataclasses.replace(MODEL, forward=forward)).text == "A" * 349


def test_a_part_of_a_long_recording_is_aligned(long_recording):
    path, text, starts = long_recording
    written = [f"{word.capitalize()}," for word in text.split()[200:210]]
    words = align(path, " ".join(written), MODEL, partial=True).words
    assert [word.text for word in words] == written
    assert [word.start for word in words] == pytest.approx(starts[200:210], abs=1e-6)


@pytest.mark.parametrize("samples", [0, 1, 200])
def test_audio_too_short_for_a_word(tmp_path, samples):
    dump_audio(torch.zeros(1, samples), tmp_path / "a.wav", 8000, return_content=False)
    assert transcribe(tmp_path / "a.wav", MODEL).words == []
    with pytest.raises(ValueError, match="too long for the audio"):
        align(tmp_path / "a.wav", "bad", MODEL)


def test_a_wrong_frame_rate_is_refused(long_recording):
    with pytest.raises(ValueError, match="check its frame_samples"):
        transcribe(long_recording[0], dataclasses.replace(MODEL, frame_samples=320))


def test_hotwords(tmp_path):
    (tmp_path / "hot.txt").write_bytes("bad  egg\r\n\r\nhead\t2.5 \r\n".encode("utf-16"))
    hotwords = read_hotwords(tmp_path / "hot.txt")
    assert hotwords == {"bad egg": 5, "head": 2.5}
    dump_audio(speak("BAD EGG", 8000)[0][None], tmp_path / "a.wav", 8000, return_content=False)
    assert transcribe(tmp_path / "a.wav", MODEL, BeamDecoder(VOCABULARY, hotwords=hotwords)).text == "BAD EGG"
    (tmp_path / "hot.txt").write_text("a\nb\t2,5\n")
    with pytest.raises(ValueError, match=r"line 2: .* got '2,5'"):
        read_hotwords(tmp_path / "hot.txt")


@pytest.mark.parametrize(("options", "frame_samples"), [({}, 320), ({"add_adapter": True}, 2560)])
def test_a_hugging_face_model_gives_its_own_transcript(tmp_path, options, frame_samples):
    tokenizer, extractor, network = save_wav2vec2(tmp_path, **options)
    dump_audio(0.1 * torch.randn(1, 48000), tmp_path / "a.wav", 16000, return_content=False)
    logits = network(**extractor(load_audio(tmp_path / "a.wav")[0][0], sampling_rate=16000, return_tensors="pt")).logits
    model = load_model(tmp_path, "cpu")
    assert (model.frame_samples, model.vocabulary.blank, model.vocabulary.gap) == (frame_samples, 6, 2)
    torch.testing.assert_close(
        torch.cat(list(model.iter_scores(tmp_path / "a.wav", vad=False))), logits[0].log_softmax(1)
    )
    if not options:
        expected = tokenizer.decode(logits[0].argmax(1)).split()
        assert transcribe(tmp_path / "a.wav", model, vad=False).text.split() == expected != []


def test_a_model_that_was_not_trained_with_ctc_is_refused(tmp_path):
    save_wav2vec2(tmp_path, head=False)
    with pytest.raises(ValueError, match="no weights for lm_head"):
        load_model(tmp_path)
    (tmp_path / "config.json").write_text('{"model_type": "whisper"}')
    with pytest.raises(ValueError, match="whisper model, which has no CTC head"):
        load_model(tmp_path)


def test_a_folder_that_is_no_model(tmp_path):
    for name in (tmp_path, str(tmp_path / "missing")):
        with pytest.raises(FileNotFoundError, match="must be a folder with"):
            load_model(name)


def test_a_channel_and_a_track_can_be_chosen(tmp_path):
    dump_audio(torch.stack([speak("AB C", 8000)[0], speak("D EF", 8000)[0]]), path := tmp_path / "call.wav", 8000)
    assert [transcribe(path, MODEL, channel=channel).text for channel in (0, 1)] == ["AB C", "D EF"]
    assert [word.start for word in align(path, "d ef", MODEL, channel=1, track=0).words] == [0, 0.2]
    with pytest.raises(ValueError, match="has no track 1"):
        transcribe(path, MODEL, track=1)


def test_samples_in_memory_give_what_their_file_gives(long_recording):
    waveform, rate = load_audio(long_recording[0])
    expected = transcribe(long_recording[0], MODEL).words
    assert transcribe((waveform, rate), MODEL).words == expected
    assert transcribe(waveform[0].double().numpy(), MODEL, sample_rate=rate).words == expected


@pytest.mark.parametrize(
    ("audio", "rate", "message"),
    [
        (torch.zeros(99), None, "need their rate"),
        (torch.zeros(99, dtype=torch.int16), 8000, "must hold floats"),
        (torch.zeros(99, 2), 8000, "must have the shape"),
        (torch.full((99,), torch.nan), 8000, "not finite"),
        ("a.wav", 8000, "audio has its own"),
        ([0.5], None, "not list"),
    ],
)
def test_samples_that_are_unclear_are_refused(audio, rate, message):
    with pytest.raises((TypeError, ValueError), match=message):
        transcribe(audio, MODEL, sample_rate=rate)


def test_utterances_keep_their_ids_and_count_time_from_their_start(long_recording):
    path, text, starts = long_recording
    words = text.split()
    spans = [(starts[10], starts[13] - starts[10]), (500, 1), (starts[240], None), (starts[2], starts[3] - starts[2])]
    utterances = [Utterance(f"u{n}", path, start=start, duration=length) for n, (start, length) in enumerate(spans)]
    first, late, rest, earlier = transcribe_all(utterances, MODEL)
    assert (first.id, first.offset, first.words[0].start, first.text.split()) == ("u0", starts[10], 0, words[10:13])
    assert "too short for start=500" in str(late) and (rest.text.split(), earlier.text) == (words[240:], words[2])
    assert align(utterances[0], first.text, MODEL).words[1].start == pytest.approx(starts[11] - starts[10])


def test_a_failure_of_the_model_costs_one_recording(long_recording):
    calls = []

    def forward(samples):
        calls.append(None)
        if len(calls) == 3:
            raise RuntimeError("out of memory")
        return MODEL.forward(samples)

    short = speak("BAD EGG", 8000)[0], 8000
    results = transcribe_all([short, long_recording[0], short], dataclasses.replace(MODEL, forward=forward))
    assert [getattr(each, "text", None) or str(each) for each in results] == ["BAD EGG", "out of memory", "BAD EGG"]
