"""Read words with their frames from the labels of a path, wherever in a label or between labels words end."""

import codecs

from .._vocabulary import Vocabulary, Word
from ..words import word_spans


def read_words(vocabulary: Vocabulary, labels: list[int], spans: list[Word]) -> list[Word]:
    """Return the words that `labels` spell, with their frames. Words that share a label become one.

    `spans` has each label's frames and mean probability. Its texts are not read.
    """
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    texts: list[str] = []
    firsts: list[int] = []  # For each character, the label that holds its first byte.
    lasts: list[int] = []
    first = 0
    for at, label in enumerate(labels):
        piece = vocabulary.pieces[label]
        if piece.opens_word:
            text = decoder.decode(b" ")
            texts.append(text)
            firsts += [first] * len(text)
            lasts += [at - 1] * len(text)
        for byte in piece.text.encode(errors="surrogateescape"):
            first = first if decoder.getstate()[0] else at
            text = decoder.decode(bytes([byte]))
            texts.append(text)
            firsts += [first] * len(text)
            lasts += [at] * len(text)
    rest = decoder.decode(b"", True)
    whole = "".join(texts) + rest
    firsts += [first] * len(rest)
    lasts += [len(labels) - 1] * len(rest)

    ranges: list[tuple[int, int]] = []
    for start, end in word_spans(whole):
        shares_label = ranges and firsts[start] <= lasts[ranges[-1][1] - 1]
        ranges.append((ranges.pop()[0] if shares_label else start, end))
    words = []
    for start, end in ranges:
        own = [spans[at] for at in range(firsts[start], lasts[end - 1] + 1) if vocabulary.pieces[labels[at]].text]
        score = sum(span.score * (span.end - span.start) for span in own) / sum(span.end - span.start for span in own)
        words.append(Word(whole[start:end], own[0].start, own[-1].end, score))
    return words
