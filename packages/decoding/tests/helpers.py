"""Small language models, and plain definitions to compare the decoder with."""

import collections
import itertools
import math
import os
import random
from unittest import mock

import numpy as np


def using_twins():
    return mock.patch.dict(os.environ, TENSORWRENCH_BACKEND="pytorch")


def random_ngrams(seed, order, words=("a", "b", "ab", "ba", "aa", "bab"), contexts=True):
    """A dict from n-gram to probability and back-off. Suffixes may be missing, and without `contexts` prefixes too."""
    rng = random.Random(seed)
    level = [(word,) for word in ("<unk>", "<s>", "</s>", *words)]
    ngrams = {}
    for n in range(1, order + 1):
        for ngram in level:
            backoff = rng.choice([0, round(rng.uniform(-1, 0.3), 4)]) if n < order and ngram[-1] != "</s>" else 0
            if contexts or n == 1 or rng.random() < 0.7:
                ngrams[ngram] = round(rng.uniform(-3, -0.1), 4), backoff
        longer = [(*ngram, word) for ngram in level if ngram[-1] != "</s>" for word in ("<unk>", "</s>", *words)]
        level = rng.sample(longer, min(len(longer) // 2, 60))
    return ngrams


def arpa_text(ngrams):
    orders = [[ngram for ngram in ngrams if len(ngram) == n + 1] for n in range(max(map(len, ngrams)))]
    lines = ["\\data\\", *(f"ngram {n}={len(listed)}" for n, listed in enumerate(orders, 1))]
    for n, listed in enumerate(orders, 1):
        lines += ["", f"\\{n}-grams:"]
        for ngram in listed:
            probability, backoff = ngrams[ngram]
            lines.append(f"{probability}\t{' '.join(ngram)}" + (f"\t{backoff}" if backoff else ""))
    return "\n".join([*lines, "", "\\end\\", ""])


def sentence_log10(ngrams, words, boundary=True):
    def conditional(ngram):
        return ngrams[ngram][0] if ngram in ngrams else ngrams.get(ngram[:-1], (0, 0))[1] + conditional(ngram[1:])

    words = [word if (word,) in ngrams else "<unk>" for word in words]
    words = ("<s>", *words, "</s>") if boundary else tuple(words)
    return sum(conditional(words[:end]) for end in range(1 + boundary, len(words) + 1))


def every_text(logits, vocabulary, text_score=lambda words: 0):
    """Each text's best score, from every path, best first."""
    probabilities = np.exp(logits.astype(np.float64))
    probabilities /= probabilities.sum(1, keepdims=True)
    totals = collections.Counter()
    for path in itertools.product(range(logits.shape[1]), repeat=len(logits)):
        labels = tuple(label for label, _ in itertools.groupby(path) if label != vocabulary.blank)
        totals[labels] += math.prod(frame[label] for frame, label in zip(probabilities, path, strict=True))
    best = {}
    for labels, total in totals.items():
        text = vocabulary.decode(labels)
        if total:
            best[text] = max(best.get(text, -math.inf), math.log(total) + text_score(text.split()))
    return sorted(best.items(), key=lambda item: -item[1])


def peaky_logits(seed, frames, classes, noise=2.0):
    """Like a trained model's: mostly blanks, with some doubt."""
    rng = np.random.default_rng(seed)
    path = np.where(rng.random(frames) < 0.4, 0, rng.integers(classes, size=frames))
    return (7 * np.eye(classes)[path] + rng.normal(0, noise, (frames, classes))).astype(np.float32)
