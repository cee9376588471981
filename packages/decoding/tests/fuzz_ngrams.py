"""Feed damaged models to both readers, and decode with those that load. tools/fuzz runs this under sanitizers."""

import collections
import contextlib
import io
import random
import warnings

import numpy as np

from tensorwrench.decoding import BeamDecoder, NgramModel, Vocabulary
from tensorwrench.decoding._ngrams import saved
from tensorwrench.decoding._ngrams.arpa import read_arpa

from .helpers import arpa_text, peaky_logits, random_ngrams, using_twins

INSERTS = [b"\n", b"\r", b" ", b"\t", b"\0", b"\xff" * 8, b"\\", b"\\end\\\n", b"\\2-grams:\n", b"-inf", b"nan", b"e99"]
INSERTS += [b"9", b"+", b"-", b"<UNK>", b"a" * 300, b"\0\0\xc0\x7f", b"\0\0\x80\x7f"]


def damaged(content, rng, keep_size):
    content = bytearray(content)
    used = np.flatnonzero(np.frombuffer(bytes(content), np.uint8))
    for _ in range(rng.choice([1, 1, 2, 8])):
        at, other = (int(rng.choice(used[: rng.choice([40, None, None])])) for _ in range(2))
        new = rng.choice([rng.choice(INSERTS), rng.randbytes(1), content[other : other + rng.randrange(40)]])
        if keep_size:
            new = (rng.randbytes(saved.BLOCK) if rng.random() < 0.1 else new)[: len(content) - at]
        content[at : at + (len(new) if keep_size else rng.choice([0, 0, 1, 9]))] = new
    return bytes(content[: rng.randrange(len(content))] if rng.random() < 0.05 else content)


def resealed(content):
    """On the heap, where the sanitizer sees its ends, and with checksums that let the damage through."""
    image = np.frombuffer(content, np.uint8).copy()
    if len(image) and len(image) % (saved.BLOCK + 8) == 0:
        stored = saved.stored_checksums(image)
        stored[:] = saved.checksums(image[: len(stored) * saved.BLOCK], 0)
    return image


def read(content):
    try:
        return read_arpa(io.BytesIO(content), "fuzzed")
    except ValueError:
        return None


def as_bytes(tables):
    return tables and b"".join(part.data for part in saved.image_parts(tables, "fuzzed"))


def decode(tables, rng):
    hotwords = rng.choice([None, {"a b": 3, "bb": -2}])
    vocabulary = Vocabulary(rng.choice(["_|ab", ["", "▁a", "b", "▁"]]))
    decoder = BeamDecoder(vocabulary, NgramModel(tables), beam_width=rng.choice([1, 4, 50]), hotwords=hotwords)
    [row] = decoder(peaky_logits(rng.randrange(99), rng.choice([0, 30, 600]), 4), nbest=rng.choice([1, 3]))
    assert np.isfinite(row[0].score)


def fuzz(rounds, seed):
    """Return how many inputs of each form were read and refused. Only ValueError may refuse one."""
    rng, outcomes = random.Random(seed), collections.Counter()
    texts = [arpa_text(random_ngrams(order, order, ("a", "b", "ab"), order != 4)).encode() for order in (1, 2, 3, 4)]
    images = [as_bytes(read(text)) for text in texts]
    with warnings.catch_warnings(action="ignore"):
        for _ in range(rounds):
            content = damaged(rng.choice(texts), rng, keep_size=False)
            tables = read(content)
            with using_twins():
                assert as_bytes(read(content)) == as_bytes(tables), content
            if tables:
                with contextlib.suppress(ValueError):  # Damage can leave words that the vocabulary cannot spell.
                    decode(tables, rng)
            outcomes["arpa", "read" if tables else "refused"] += 1
            try:
                decode(saved.open_image(resealed(damaged(rng.choice(images), rng, keep_size=True)), "fuzzed"), rng)
                outcomes["saved", "read"] += 1
            except ValueError:
                outcomes["saved", "refused"] += 1
    return outcomes
