import importlib.util
import itertools
import random
from pathlib import Path

import numpy as np
import pytest
import soxr
import torch
from hypothesis import given, strategies as st

from tensorwrench.speech import align, transcribe
from tensorwrench.speech._detection import cutting, silero
from tensorwrench.speech._detection.detector import SpeechDetector
from tensorwrench.speech._hearing.seams import Scored, joined
from tensorwrench.speech._models.pretrained_ctc import PretrainedCtcModel

from .tones import MODEL, VOCABULARY, speak


def vowels(seconds):
    """A buzz through three moving resonances, in syllables. Silero takes it for speech."""
    times = np.arange(round(16000 * seconds)) / 16000
    pitch = 120 + 25 * np.sin(2 * np.pi * 1.3 * times)
    formants = [550 + 220 * np.sin(2 * np.pi * 3.1 * times), 1500 + 550 * np.sin(2 * np.pi * 2.3 * times), 2600]
    phase, total = 2 * np.pi * np.cumsum(pitch) / 16000, 0
    for harmonic in range(1, 30):
        gain = sum(1 / (1 + ((harmonic * pitch - formant) / 90) ** 2) / n for n, formant in enumerate(formants, 1))
        total = total + gain * np.sin(harmonic * phase)
    return torch.tensor(0.1 * total * np.sin(np.pi * 4 * times) ** 2, dtype=torch.float32)


def probabilities(samples, rate=16000, block=10**9):
    pytest.importorskip("transformers")  # Its lock has silero-vad.
    detector = SpeechDetector(rate)
    parts = [detector.push(part, is_last=False) for part in samples.split(block)]
    return np.concatenate([*parts, detector.push(samples[:0], is_last=True)])


def test_the_detector_equals_sileros_own_onnx_model():
    onnxruntime = pytest.importorskip("onnxruntime")
    path = Path(importlib.util.find_spec("silero_vad").origin).with_name("data") / "silero_vad.onnx"
    session, state, expected = onnxruntime.InferenceSession(path), np.zeros((2, 1, 128), np.float32), []
    frames = torch.cat([torch.zeros(4000), vowels(1)]).unfold(0, 576, 512)
    for frame in frames.numpy():
        probability, state = session.run(None, {"input": frame[None], "state": state, "sr": np.array(16000)})
        expected.append(probability.item())
    assert silero.load_silero()(frames[None])[0][0].tolist() == pytest.approx(expected, abs=1e-4)


def test_the_detector_depends_on_neither_level_nor_rate_nor_blocks():
    samples = torch.cat([torch.zeros(16384), vowels(1.024), torch.zeros(16384)])
    whole = probabilities(samples)
    assert len(whole) == 96 and whole[:30].max() < 0.2 and np.median(whole[36:60]) > 0.5 and whole[75:].max() < 0.2
    assert probabilities(samples / 300, block=3001) == pytest.approx(whole, abs=1e-3)
    assert probabilities(torch.from_numpy(soxr.resample(samples.numpy(), 16000, 48000)), 48000) == pytest.approx(
        whole, abs=0.1
    )


class ToneDetector:
    """Takes a frame for speech if it or one of the last three has a sound in it."""

    def __init__(self, rate):
        self.size, self.samples, self.recent = round(0.032 * rate), torch.zeros(0), [False] * 3

    def push(self, block, is_last):
        samples = torch.cat([self.samples, block])
        count = len(samples) // self.size
        loud = self.recent + (samples[: count * self.size].view(count, self.size).abs().amax(1) > 0.1).tolist()
        self.samples, self.recent = samples[count * self.size :], loud[-3:]
        return np.array([any(loud[n : n + 4]) for n in range(count)], np.float32)


@pytest.fixture
def tone_detector(monkeypatch):
    monkeypatch.setattr(cutting, "SpeechDetector", ToneDetector)


@given(st.lists(st.tuples(st.sampled_from([0, 0.3, 0.5, 1, 2, 40]), st.sampled_from([0.2, 1, 6, 45])), max_size=6))
def test_windows_hold_all_speech_and_no_long_pause(stretches):
    rate = 250
    parts = [
        torch.full((round(rate * seconds),), float(kind)) for pair in stretches for kind, seconds in enumerate(pair)
    ]
    samples = torch.cat([*parts, torch.zeros(rate)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cutting, "SpeechDetector", ToneDetector)
        windows, again = (list(cutting.speech_windows(samples.split(size), rate, 5)) for size in (777, 10**6))
    spans = [(5 * start, 5 * start + len(part)) for start, part in windows]
    assert spans == [(5 * start, 5 * start + len(part)) for start, part in again]
    is_heard = torch.zeros(len(samples), dtype=torch.bool)
    for (start, end), window in zip(spans, windows, strict=True):
        assert torch.equal(window.samples, samples[start:end]) and end - start <= 24.4 * rate
        assert (
            max(len(list(run)) * (value == 0) for value, run in itertools.groupby(window.samples.tolist())) < 1.7 * rate
        )
        is_heard[start:end] = True
    assert is_heard[samples > 0].all()
    for (_, end), (start, _) in itertools.pairwise(spans):
        assert end - start == 3 * rate if start < end else samples[end - 1] == 0


def test_an_hour_is_cut_in_bounded_memory(tone_detector):
    cutter, held = cutting._Cutter(250, 5), []
    for block in range(360):
        level = float(block >= 180)  # Silence, and then speech with no pause.
        list(cutter.push(torch.full((2496,), level), np.full(312, level, np.float32), is_last=False))
        held.append(max(len(cutter._samples) / 250, len(cutter._probabilities) * 0.032))
    assert max(held) < 29


def test_words_keep_their_times_across_pauses_and_seams(tone_detector):
    chance, parts, texts, starts = random.Random(0), [], [], []
    for words, pause in ((9, 5), (120, 0.9), (8, 30), (2, 2)):
        texts.append(" ".join("".join(chance.choices("ABCDEFGH", k=chance.randint(1, 6))) for _ in range(words)))
        waveform, own = speak(texts[-1], 8000)
        starts += [sum(map(len, parts)) / 8000 + pause + start for start in own]
        parts += [torch.zeros(round(8000 * pause)), waveform]
    audio, text, given_ = (torch.cat(parts), 8000), " ".join(texts), []
    model = PretrainedCtcModel(
        lambda samples: given_.append(len(samples)) or MODEL.forward(samples), VOCABULARY, 8000, 160
    )
    transcript = transcribe(audio, model, model.make_decoder(lm=None))
    assert sum(given_) / 8000 < transcript.duration - 25
    for words in (transcript.words, align(audio, text, model).words):
        assert [word.text for word in words] == text.split()
        assert [word.start for word in words] == pytest.approx(starts, abs=1e-6)
    scores = torch.cat(list(model.iter_scores(audio)))
    assert model.make_decoder(lm=None)(scores)[0][0].text == text


@given(st.lists(st.tuples(st.integers(1, 3), st.integers(4, 14), st.integers(-2, 0)), min_size=30, max_size=30))
def test_a_seam_neither_loses_nor_doubles_a_piece_that_the_windows_place_apart(pieces):
    labels, steps, shifts = map(torch.tensor, zip(*pieces, strict=True))
    frames, windows = steps.cumsum(0) + 3, []
    middle = int(frames[15])
    for start, end, places in ((0, middle + 19, frames), (middle - 19, int(frames[-1]) + 1, frames + shifts)):
        best = torch.zeros(int(frames[-1]) + 3, dtype=torch.int64).index_put_((places,), labels)
        windows.append(Scored(start, torch.eye(4)[best[start : end + 2]], 0))
    whole = Scored(0, torch.cat([window.scores for window in joined(windows)]), 0)
    assert [token.label for token in whole.tokens] == labels.tolist()
