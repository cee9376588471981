"""Turn what a model gave for a recording into words, and their frames into seconds."""

from collections.abc import Iterable, Iterator

from ...decoding import BeamDecoder, DecodingStream, Vocabulary, Word, read_words
from ...decoding.words import is_silent
from .._corpus.utterance import Utterance
from .._hearing.batching import Timing
from .._hearing.recording import Recording
from .._hearing.seams import Decoded, Scored, Token
from .transcript import TimedWord, Transcript

Passage = tuple[str, list[Word]]  # The text and the words from one cut at a pause to the next.


def searched_passages(windows: Iterable[Scored], decoder: BeamDecoder) -> Iterator[Passage]:
    """One search runs through each passage, so a language model takes it for a sentence."""
    stream: DecodingStream | None = None
    first = 0

    def finish() -> Iterator[Passage]:
        if stream is not None:
            [best] = stream.finish()
            yield best.text, [word._replace(start=first + word.start, end=first + word.end) for word in best.words]

    for window in windows:
        if stream is None or not window.continues:
            yield from finish()
            stream, first = decoder.stream(), window.start
        stream.feed(window.scores)
    yield from finish()


def decoded_passages(windows: Iterable[Decoded], vocabulary: Vocabulary) -> Iterator[Passage]:
    tokens: list[Token] = []
    for window in windows:
        if not window.continues:
            yield _read_tokens(tokens, vocabulary)
            tokens = []
        tokens += window.tokens
    yield _read_tokens(tokens, vocabulary)


def _read_tokens(tokens: list[Token], vocabulary: Vocabulary) -> Passage:
    spans: list[Word] = []
    for label, start, end, score in tokens:
        text, opens_word = vocabulary.pieces[label]
        if spans and not opens_word and all(map(is_silent, text)):
            spans.append(spans[-1])  # A transducer may give a full stop long after its word.
        else:
            spans.append(Word("", start, end, score))
    labels = [token.label for token in tokens]
    return vocabulary.decode(labels), _apart(read_words(vocabulary, labels, spans))


def _apart(words: list[Word]) -> list[Word]:
    """A transducer may give several words in one frame. The earlier ones then move back, or end sooner."""
    result: list[Word] = []
    for word in reversed(words):
        end = min(word.end, result[-1].start) if result else word.end
        result.append(word._replace(start=max(min(word.start, end - 1), words[0].start), end=end))
    return result[::-1]


def as_transcript(passages: Iterable[Passage], recording: Recording, model: Timing) -> Transcript:
    found = list(passages)  # Only now is the recording's length known.

    def seconds(frame: int) -> float:
        return min(frame * model.frame_samples / model.sample_rate, recording.seconds)

    words = [
        TimedWord(word.text, seconds(word.start), seconds(word.end), word.score) for _, each in found for word in each
    ]
    text = "\n".join(text for text, _ in found)
    if isinstance(utterance := recording.source, Utterance):
        return Transcript(recording.path, recording.seconds, words, text, id=utterance.id, offset=utterance.start)
    return Transcript(recording.path, recording.seconds, words, text)
