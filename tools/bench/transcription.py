"""Real models on sentences that are joined into a talk with music and silence, beside transformers' pipeline.

TRANSCRIPTION_CORPUS names the sentences, and TRANSCRIPTION_CLIPS may name a corpus of single words.
TRANSCRIPTION_MODELS and TRANSCRIPTION_DTYPE may replace the defaults.
"""

import dataclasses
import functools
import json
import os
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
import transformers

from tensorwrench import speech
from tensorwrench.speech._detection.cutting import speech_windows

from .harness import Options, Table
from .talks import RATE, Talk, join, music

MODELS = f"{speech.DEFAULT_MODEL} {speech.DEFAULT_ALIGNMENT_MODEL} facebook/wav2vec2-base-960h"
FAULTS = ("A wrong word", "Two wrong words", "A missing word", "An added word", "Its end missing", "Another line")

Result = TypeVar("Result")


class Counts(Table):
    """A table of our own figures, with no peer."""

    def __init__(self, *header: str) -> None:
        super().__init__(header[0], "")
        self.cells = [list(header), ["---"] * len(header)]

    def markdown(self, with_targets: bool = True) -> str:
        return "\n".join(f"| {' | '.join(row)} |" for row in self.cells)


def run(options: Options) -> Iterator[Table]:
    with tempfile.TemporaryDirectory() as folder:
        if options.quick:
            names, recordings, texts = [save_tiny_model(Path(folder))], [music(1, n) for n in range(3)], ["a b"] * 3
        else:
            if "TRANSCRIPTION_CORPUS" not in os.environ:
                raise SystemExit("bench: set TRANSCRIPTION_CORPUS to a corpus of English sentences")
            corpus = speech.read_corpus(os.environ["TRANSCRIPTION_CORPUS"])
            recordings = [speech.load_utterance(each, sample_rate=RATE)[0][0].numpy() for each in corpus]
            names, texts = os.environ.get("TRANSCRIPTION_MODELS", MODELS).split(), [each.text or "" for each in corpus]
        talk, dtype = join(recordings), os.environ.get("TRANSCRIPTION_DTYPE", "float32")
        errors = Counts("Word errors", "Each sentence alone", "The talk", "The pipeline", "Words in music or silence")
        times = Table(f"Time for the talk in {dtype}", "The pipeline")
        lines = Counts("Lines", "Good lines kept", *FAULTS)
        for name in names:
            theirs, their_time = timed(pipeline_of(name, dtype, talk, options), options)
            model = speech.load_model(name, options.device, dtype=dtype)
            alone = [speech.transcribe(each, model, sample_rate=RATE, vad=False).text for each in recordings]
            ours, our_time = timed(functools.partial(speech.transcribe, (talk.samples, RATE), model), options)
            strays = sum(
                start < (word.start + word.end) / 2 < end for word in ours.words for start, end in talk.interludes
            )
            if name == names[0]:
                detected = detection(talk, ours.words)
            rates = (error_rate(texts, text) for text in (" ".join(alone), ours.text, theirs))
            errors.cells.append([f"`{name}`", *rates, str(strays)])
            times.add(f"`{name}`", our_time, their_time, target=1.5)
            if isinstance(model, speech.AcousticModel) and not options.quick:
                lines.cells.append([f"`{name}`", *judged_lines(model, talk, texts)])
    yield from (errors, times, lines, detected)


def timed(function: Callable[[], Result], options: Options) -> tuple[Result, float]:
    """One thread's CPU time is its time on a quiet machine."""
    clock = time.process_time if options.device.type == "cpu" and torch.get_num_threads() == 1 else time.perf_counter
    start = clock()
    return function(), clock() - start


def pipeline_of(name: str, dtype: str, talk: Talk, options: Options) -> Callable[[], str]:
    """It is given chunks of 30 s. Parakeet's do not overlap, since it then doubles or loses much of the text."""
    settings: dict[str, Any] = {"dtype": dtype, "device": options.device, "model_kwargs": {"use_kernels": False}}
    pipeline: Any = transformers.pipeline("automatic-speech-recognition", name, **settings)
    overlap = {"stride_length_s": 0} if pipeline.model.config.model_type.startswith("parakeet") else {}
    return lambda: pipeline(talk.samples.copy(), chunk_length_s=30, **overlap)["text"]


def detection(talk: Talk, words: list[speech.TimedWord]) -> Counts:
    """Count the words of the clean talk that still lie in a window when it is spoilt, and the clips that get one."""

    def windows(samples: np.ndarray) -> list[tuple[float, float]]:
        found = speech_windows(torch.from_numpy(samples).float().split(10 * RATE), RATE, 320)
        return [(320 * start / RATE, (320 * start + len(part)) / RATE) for start, part in found]

    table, levels = Counts("Voice detection", "Reach the model"), np.zeros_like(talk.samples)
    for start, end in talk.sentences:
        sentence = slice(round(start * RATE), round(end * RATE))
        levels[sentence] = talk.samples[sentence].std()
    tune = music(len(levels) / RATE + 1, seed=3)[: len(levels)]
    for condition, samples in {
        "Words, 30 dB quieter": talk.samples * 10**-1.5,
        "Words, 50 dB quieter": talk.samples * 10**-2.5,
        "Words, under music as loud as they are": talk.samples + levels * tune / tune.std(),
        "Words, under music 5 dB louder": talk.samples + 10**0.25 * levels * tune / tune.std(),
    }.items():
        spans = windows(samples)
        kept = sum(any(start <= (word.start + word.end) / 2 <= end for start, end in spans) for word in words)
        table.cells.append([condition, f"{kept} of {len(words)}"])
    if path := os.environ.get("TRANSCRIPTION_CLIPS"):
        clips = [speech.load_utterance(each, sample_rate=RATE)[0][0].numpy() for each in speech.read_corpus(path)]
        table.cells.append(["Clips of one word", f"{sum(bool(windows(clip)) for clip in clips)} of {len(clips)}"])
    return table


def error_rate(texts: list[str], heard: str) -> str:
    report = speech.score({"talk": " ".join(texts)}, {"talk": heard}, normalize="english")
    return f"{report.wer:.1%} ({round(report.wer * report.words)})"


def judged_lines(model: speech.AcousticModel, talk: Talk, texts: list[str]) -> Iterator[str]:
    """Yield the share of good lines that are kept, and of each fault's lines that are left out.

    A text has every third line spoilt, so that each line is spoilt once in three texts.
    """
    scores: dict[bytes, torch.Tensor] = {}

    def remembering(waveform: torch.Tensor) -> torch.Tensor:
        if (key := waveform.numpy().tobytes()) not in scores:
            scores[key] = model.forward(waveform)
        return scores[key]

    remembered, chance = dataclasses.replace(model, forward=remembering), random.Random(1)
    good, bad = list[bool](), {fault: list[bool]() for fault in FAULTS}
    for fault in FAULTS:
        for phase in range(3):
            lines = [spoilt(text, fault, texts, chance) if n % 3 == phase else text for n, text in enumerate(texts)]
            for line in speech.align_lines((talk.samples, RATE), "\n".join(lines), remembered):
                (bad[fault] if (line.number - 1) % 3 == phase else good).append(line.matches)
    yield f"{np.mean(good):.0%}"
    yield from (f"{1 - np.mean(bad[fault]):.0%}" for fault in FAULTS)


def spoilt(text: str, fault: str, texts: list[str], chance: random.Random) -> str:
    words = text.split()
    others = [word for word in " ".join(texts).split() if word not in words]
    at = chance.randrange(len(words))
    if fault in ("A wrong word", "Two wrong words"):
        for place in chance.sample(range(len(words)), min(1 + (fault == "Two wrong words"), len(words))):
            words[place] = chance.choice(others)
    elif fault == "A missing word":
        del words[at]
    elif fault == "An added word":
        words.insert(at, chance.choice(others))
    elif fault == "Its end missing":
        del words[max(len(words) - 10, len(words) // 2) :]
    else:
        return chance.choice([other for other in texts if other != text])
    return " ".join(words)


def save_tiny_model(folder: Path) -> str:
    (folder / "vocab.json").write_text(json.dumps({"<pad>": 0, "<unk>": 1, "|": 2, "a": 3, "b": 4}))
    sizes: dict[str, Any] = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "conv_dim": [4] * 7}
    network = transformers.Wav2Vec2ForCTC(transformers.Wav2Vec2Config(vocab_size=5, intermediate_size=16, **sizes))
    tokenizer = transformers.Wav2Vec2CTCTokenizer(str(folder / "vocab.json"))
    for part in (network, tokenizer, transformers.Wav2Vec2FeatureExtractor()):
        part.save_pretrained(folder)
    return str(folder)
