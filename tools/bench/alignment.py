"""How alignment grows with a recording's length, and error rates beside jiwer's."""

import random
from collections.abc import Iterator
from functools import partial

import jiwer
import torch
from torch import Tensor

from tensorwrench.ctc import Vocabulary, align_text, forced_align
from tensorwrench.nn.functional import error_rate

from .harness import Options, Table, race

VOCABULARY = Vocabulary(["<blank>", "|", *"ABCDEFGHIJKLMNOPQRSTUVWXYZ"])


def sentence(words: int, chance: random.Random) -> str:
    return " ".join("".join(chance.choices(VOCABULARY.tokens[2:], k=chance.randint(1, 7))) for _ in range(words))


def recording(minutes: int) -> tuple[Tensor, str, Tensor]:
    """Scores at 50 frames a second, in which one letter in thirty is misheard, with their text and its labels."""
    text = sentence(156 * minutes, random.Random(0))
    labels = torch.tensor(VOCABULARY.encode(text))
    heard = labels.where(torch.rand(len(labels)) > 1 / 30, torch.randint_like(labels, 1, len(VOCABULARY)))
    classes = torch.zeros(3000 * minutes, dtype=torch.int64)
    classes[torch.linspace(0, len(classes) - 1, len(labels)).long()] = heard
    return 12 * torch.eye(len(VOCABULARY))[classes] + torch.randn(len(classes), len(VOCABULARY)), text, labels


def run(options: Options) -> Iterator[Table]:
    yield alignments(options)
    yield error_rates(options)


def alignments(options: Options) -> Table:
    table = Table("align_text", "forced_align on the whole")
    for minutes in [1] if options.quick else [6, 60, 600]:
        scores, text, labels = recording(minutes)
        scores = scores.to(options.device)
        ours = partial(align_text, scores, text, VOCABULARY)
        whole = partial(forced_align, scores, labels, len(scores), len(labels))
        times = race({"ours": ours, "whole": whole}, options, rounds=1, warm_up=minutes < 600)
        table.add(f"{minutes} minutes", times["ours"], times["whole"])
    return table


def error_rates(options: Options) -> Table:
    table, chance = Table("error_rate", "jiwer"), random.Random(0)
    for count, words in [(2, 20)] if options.quick else [(2000, 20), (1, 10000)]:
        wanted = [sentence(words, chance) for _ in range(count)]
        heard = [" ".join(word if chance.random() > 0.1 else word[1:] + "E" for word in x.split()) for x in wanted]
        for unit, ours, theirs in [
            ("words", partial(word_error_rate, wanted, heard), partial(jiwer.wer, wanted, heard)),
            ("characters", partial(error_rate, wanted, heard), partial(jiwer.cer, wanted, heard)),
        ]:
            assert ours() == theirs()
            times = race({"ours": ours, "theirs": theirs}, options, rounds=3)
            table.add(f"{count} of {words} words, by {unit}", times["ours"], times["theirs"], target=1)
    return table


def word_error_rate(wanted: list[str], heard: list[str]) -> float:
    return error_rate([text.split() for text in wanted], [text.split() for text in heard])
