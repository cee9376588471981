"""What every corpus is made of."""

from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Literal


@dataclass(frozen=True, slots=True)
class Utterance:
    """A recording, or a stretch of one, and what is said in it.

    Attributes:
        id: unique in its corpus.
        text, speaker: None if the corpus does not say.
        start: in seconds from the start of `audio`.
        duration: in seconds, or None for the rest of `audio`.
        channel: counted from 0, if the speech is in one channel of several.
        default_channel: what is heard if `channel` is None and `audio` has several: their "mix", that channel, or an
            "error".
        overshoot: the seconds by which the utterance may run past the end of `audio`, where it is then cut.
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
    default_channel: int | Literal["mix", "error"] = field(default="mix", compare=False, repr=False)
    overshoot: float = field(default=0.1, compare=False, repr=False)
    origin: str = field(default="", compare=False, repr=False)


Row = Utterance | ValueError
