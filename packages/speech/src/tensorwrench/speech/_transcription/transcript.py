"""Words with their times."""

from dataclasses import dataclass, field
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
    that needs none.
    """

    audio: str
    duration: float
    words: list[TimedWord]
    source: str = field(default="", compare=False, repr=False)

    @property
    def text(self) -> str:
        return join_words((word.text for word in self.words), self.source)
