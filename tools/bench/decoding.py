"""Beam search beside pyctcdecode and flashlight-text, and reading models beside kenlm. docs/benchmarks.md has the data.

The peers are in no lock, since kenlm has no wheel: `pip install --no-deps kenlm flashlight-text pyctcdecode pygtrie`.
"""

import gzip
import importlib
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tensorwrench.ctc import BeamDecoder, NgramModel, Vocabulary
from tensorwrench.nn.functional import edit_distance

from .harness import Options, Table, race

Decode = Callable[[list[np.ndarray]], list[str]]

# Prints the CPU seconds and the growth of peak memory, in MB, of one statement in a new process.
_COST = """
import re, time
def status(field): return int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
{}
open("/proc/self/clear_refs", "w").write("5")
memory, start = status("VmRSS"), time.process_time()
{}
print(time.process_time() - start, status("VmHWM") - memory)
"""
_IMPORTS = "import numpy as np; from tensorwrench.ctc import BeamDecoder, NgramModel, Vocabulary"


class Speech(NamedTuple):
    tokens: list[str]
    texts: list[str]
    scores: dict[str, list[np.ndarray]]
    arpa: Path


def read_speech(data: Path, folder: Path) -> Speech:
    rows = [json.loads(line) for line in (data / "manifest.jsonl").read_text().splitlines()]
    (folder / "lm.arpa").write_bytes(gzip.decompress((data / "lm.arpa.gz").read_bytes()))
    sets = {path.stem.removeprefix("logprobs_"): np.load(path) for path in sorted(data.glob("logprobs_*.npz"))}
    scores = {name: [arrays[row["id"]].astype(np.float32) for row in rows] for name, arrays in sets.items()}
    tokens = json.loads((data / "vocab.json").read_text())
    return Speech(tokens, [row["text"] for row in rows], scores, folder / "lm.arpa")


def generated_speech(folder: Path) -> Speech:
    rng, tokens = np.random.default_rng(0), ["<pad>", "|", *"ABCDEFGHIJKLMNOPQRSTUVWXYZ"]
    words = write_arpa(folder / "lm.arpa", 100_000)
    texts, rows = [" ".join(rng.choice(words, 12)) for _ in range(5)], []
    for text in texts:
        path = [frame for label in Vocabulary(tokens).encode(text) for frame in (label, 0, 0)]
        logits = 11 * np.eye(len(tokens))[path] + rng.normal(0, 2, (len(path), len(tokens)))
        rows.append((logits - np.log(np.exp(logits).sum(1, keepdims=True))).astype(np.float32))
    return Speech(tokens, texts, {"generated": rows}, folder / "lm.arpa")


def write_arpa(path: Path, size: int) -> list[str]:
    """Write a trigram model of about `size` n-grams, with each one's context and suffix, and return its words."""
    rng, count = random.Random(0), size // 50
    words = sorted({"".join(rng.choices("ABCDEFGHIJKLMNOPQRSTUVWXYZ", k=rng.randint(4, 10))) for _ in range(count)})
    after = {word: rng.sample(words, 20) for word in words}
    numbers = [f"{-rng.uniform(0.1, 6):.7f}" for _ in range(9999)]
    with path.open("w") as file:
        file.write(f"\\data\\\nngram 1={len(words) + 3}\nngram 2={20 * len(words)}\nngram 3={30 * len(words)}\n")
        file.write("\n\\1-grams:\n-7\t<unk>\t0\n0\t<s>\t0\n-1\t</s>\t0\n")
        number = partial(rng.choice, numbers)
        file.writelines(f"{number()}\t{a}\t{number()}\n" for a in words)
        file.write("\n\\2-grams:\n")
        file.writelines(f"{number()}\t{a} {b}\t{number()}\n" for a in words for b in after[a])
        file.write("\n\\3-grams:\n")
        file.writelines(f"{number()}\t{a} {b} {c}\n" for a in words for b in after[a][:10] for c in after[b][:3])
        file.write("\n\\end\\\n")
    return words


def ours(speech: Speech, hotwords: list[str] | None = None) -> Decode:
    decoder = BeamDecoder(Vocabulary(speech.tokens), speech.arpa, 0.3, 1.5, 100, hotwords)
    return lambda rows: [row[0].text for row in decoder(rows, threads=1)]


def pyctcdecode(speech: Speech) -> Decode:
    build = importlib.import_module("pyctcdecode").build_ctcdecoder
    decoder = build(speech.tokens, str(speech.arpa), alpha=0.3, beta=1.5)
    return lambda rows: [decoder.decode(row, beam_width=100) for row in rows]


def flashlight(speech: Speech, words: list[str]) -> Decode:
    peer = importlib.import_module("flashlight.lib.text.decoder")
    dictionary = importlib.import_module("flashlight.lib.text.dictionary").Dictionary([*words, "<unk>"])
    lm = importlib.import_module("flashlight.lib.text.decoder.kenlm").KenLM(str(speech.arpa), dictionary)
    vocabulary, start = Vocabulary(speech.tokens), lm.start(False)
    trie, gap = peer.Trie(len(vocabulary), vocabulary.gap), vocabulary.gap
    for number, word in enumerate(words):
        trie.insert([*vocabulary.encode(word), gap], number, lm.score(start, number)[1])
    trie.smear(peer.SmearingMode.MAX)
    options = peer.LexiconDecoderOptions(100, len(vocabulary), 12, 0.7, 0.5, -np.inf, 0, False, peer.CriterionType.CTC)
    decoder = peer.LexiconDecoder(options, trie, lm, gap, 0, len(words), [], False)

    def decode(row: np.ndarray) -> str:
        best = decoder.decode(row.ctypes.data, *row.shape)[0]
        return " ".join(words[number] for number in best.words if number >= 0)

    return lambda rows: [decode(row) for row in rows]


def cost(before: str, statement: str) -> tuple[float, float]:
    command = [sys.executable, "-c", _COST.format(before, statement)]
    seconds, megabytes = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()
    return float(seconds), float(megabytes)


def searches(speech: Speech, options: Options) -> Iterator[Table]:
    vocabulary = Vocabulary(speech.tokens)
    words = [word for word in NgramModel.load(speech.arpa).unigrams() if vocabulary.can_spell(word)]
    decode, with_hotwords = ours(speech), ours(speech, random.Random(0).sample(words, 1000))
    peers = {"pyctcdecode": (pyctcdecode(speech), 30), "flashlight-text": (flashlight(speech, words), 12)}
    for name, (peer, target) in peers.items():
        errors, times = Table(f"Word errors, beside {name}", name, ""), Table(f"Search time, beside {name}", name)
        for kind, rows in speech.scores.items():
            pairs = [zip(speech.texts, side(rows), strict=True) for side in (decode, peer)]
            errors.add(kind, *(sum(edit_distance(a.split(), b.split()) for a, b in side) for side in pairs))
            rivals = {"ours": partial(decode, rows), "peer": partial(peer, rows)}
            seconds = race(rivals, options, rounds=3, warm_up=False)
            times.add(kind, seconds["ours"], seconds["peer"], target)
        yield from (errors, times)
    table = Table("With 1,000 hotwords", "With none")
    for kind, rows in speech.scores.items():
        rivals = {"ours": partial(with_hotwords, rows), "none": partial(decode, rows)}
        seconds = race(rivals, options, rounds=21)
        table.add(kind, seconds["ours"], seconds["none"], 1 / 1.5)
    yield table


def files(folder: Path, options: Options) -> Iterator[Table]:
    arpa, saved = folder / "large.arpa", folder / "large.ngrams"
    write_arpa(arpa, 10_000 if options.quick else 10_000_000)
    NgramModel.load(arpa).save(saved)
    peer = cost("import kenlm", f"kenlm.Model({str(arpa)!r})")
    times, memory = (
        Table("A model of 10 million n-grams", "kenlm, from ARPA"),
        Table("Memory of that model", "kenlm", "MB"),
    )
    for name, path, target in ("reading ARPA", arpa, 1), ("opening the saved form", saved, 20):
        seconds, megabytes = cost(_IMPORTS, f"NgramModel.load({str(path)!r})")
        times.add(name, seconds, peer[0], target)
        memory.add(name, megabytes, peer[1], 1)
    yield from (times, memory)


def long_row(speech: Speech, folder: Path, options: Options) -> Iterator[Table]:
    frames = 1000 if options.quick else 180_000
    joined = np.concatenate([*speech.scores.values()][-1])
    np.save(folder / "row.npy", np.resize(joined, (frames, joined.shape[1])))
    before = f"{_IMPORTS}; row = np.load({str(folder / 'row.npy')!r})"
    before += f"; decoder = BeamDecoder(Vocabulary({speech.tokens!r}), {str(speech.arpa)!r})"
    whole, tenth = cost(before, "decoder(row)"), cost(before, "decoder(row[: len(row) // 10])")
    times, memory = (
        Table("An hour as one row", "ten times its first tenth"),
        Table("Memory for that row", "the limit", "MB"),
    )
    times.add("CPU time", whole[0], 10 * tenth[0])
    memory.add("growth of the peak", whole[1], 200, 1)
    yield from (times, memory)


def run(options: Options) -> Iterator[Table]:
    with tempfile.TemporaryDirectory() as name:
        folder, data = Path(name), os.environ.get("DECODING_DATA")
        speech = read_speech(Path(data), folder) if data else generated_speech(folder)
        yield from searches(speech, options)
        yield from long_row(speech, folder, options)
        yield from files(folder, options)
