"""What each side of a comparison consists of."""

from typing import NamedTuple


class Entry(NamedTuple):
    """The text of an utterance, or of a whole recording.

    Attributes:
        recording: the path or the name of its recording, where the file tells that beside the id.
        start: its place in that recording, in seconds.
        has_own_id: false if the file has no ids, so that `id` only repeats `recording`.
    """

    id: str
    text: str
    recording: str | None = None
    start: float = 0.0
    has_own_id: bool = True

    @staticmethod
    def of_recording(name: str, text: str) -> "Entry":
        return Entry(name, text, name, has_own_id=False)
