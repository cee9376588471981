"""Words with their times."""

from dataclasses import KW_ONLY, dataclass, field
from typing import NamedTuple

from ...decoding.words import join_words


class TimedWord(NamedTuple):
    """A word, its start and end in seconds, and a confidence from 0 to 1."""

    text: str
    start: float
    end: float
    score: float


@dataclass(frozen=True)
class Transcript:
    """The words of the recording at the path `audio`, in order. It lasts `duration` seconds.

    `source` is the text that the words were split from. It shows which of them have a space between them, in a script
    that needs none. The transcript of an `Utterance` has its `id`, and its times count from its start, which lies
    `offset` seconds into the recording.
    """

    audio: str
    duration: float
    words: list[TimedWord]
    source: str = field(default="", compare=False, repr=False)
    _: KW_ONLY
    id: str | None = None
    offset: float = 0.0

    @property
    def text(self) -> str:
        return join_words((word.text for word in self.words), self.source)
