"""What every corpus is made of."""

from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Utterance:
    """A recording, or a stretch of one, and what is said in it.

    Attributes:
        id: unique in its corpus.
        text, speaker: None if the corpus does not say.
        start: in seconds from the start of `audio`.
        duration: in seconds, or None for the rest of `audio`.
        channel: counted from 0, if the speech is in one channel of several.
        origin: where the corpus lists it, for messages.
    """

    id: str
    audio: Path
    text: str | None = None
    speaker: str | None = None
    start: float = 0.0
    duration: float | None = None
    _: KW_ONLY
    channel: int | None = None
    origin: str = field(default="", compare=False, repr=False)


Row = Utterance | ValueError
