"""Words with their times."""

from dataclasses import dataclass
from typing import NamedTuple


class TimedWord(NamedTuple):
    """A word, its start and end in seconds, and a confidence from 0 to 1."""

    text: str
    start: float
    end: float
    score: float


@dataclass(frozen=True)
class Transcript:
    """The words of the recording at the path `audio`, in order. It lasts `duration` seconds."""

    audio: str
    duration: float
    words: list[TimedWord]

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)
