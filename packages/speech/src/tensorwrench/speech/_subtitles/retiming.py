"""Give existing subtitles the times at which they are spoken."""

import bisect

import numpy as np

from ...core.atomic import atomic_write
from ...core.paths import PathLike, as_path
from .._hearing.recording import Audio, as_recording
from .._models.acoustic import AcousticModel
from .._models.defaults import DEFAULT_ALIGNMENT_MODEL
from .._transcription.alignment import align_recording, words_by_line
from .cues import LEAST_SECONDS, shown_times
from .subtitle_file import SUBTITLE_SUFFIXES, WrittenCue, read_subtitles

_Span = tuple[float, float]

_LEAST_ROOM_SECONDS = 0.5


def read_spoken_text(path: PathLike, *, encoding: str | None = None) -> str:
    """Return what is said in a SubRip or WebVTT file, with a line for each cue, as a text to align.

    Tags are left out, as are sounds in brackets and a speaker's name in capitals before a colon.
    """
    subtitles = read_subtitles(path, encoding)
    return "\n".join(map(subtitles.spoken_text, subtitles.cues))


def retime_subtitles(
    audio: Audio,
    subtitles: PathLike,
    path: PathLike,
    model: AcousticModel | PathLike = DEFAULT_ALIGNMENT_MODEL,
    *,
    partial: bool = False,
    encoding: str | None = None,
    sample_rate: int | None = None,
    vad: bool = True,
    track: int | None = None,
    channel: int | None = None,
    verbose: bool = False,
) -> list[int]:
    """Write the SubRip or WebVTT file `subtitles` to `path` with new times, and with its text, tags and line breaks.

    Return the numbers, from 1, of the cues whose words are not heard. These, and cues without words, move as their
    neighbours do. `encoding` is that of `subtitles`, if it is not Unicode. The other arguments are those of `align`.
    """
    path = as_path(path)
    if path.suffix.lower() not in SUBTITLE_SUFFIXES:
        raise ValueError(f"{path}: the extension must be .srt or .vtt, got {path.suffix!r}")
    file = read_subtitles(subtitles, encoding)
    lines = list(map(file.spoken_text, file.cues))
    if not any(map(str.isalnum, "".join(lines))):
        raise ValueError(f"{subtitles}: holds no words")
    recording = as_recording(audio, sample_rate, track, channel)
    aligned = align_recording(recording, "\n".join(lines), model, partial, vad, verbose)
    frame_seconds = aligned.model.frame_samples / aligned.model.sample_rate
    spoken: dict[int, _Span] = {}
    for index, words in enumerate(words_by_line(lines, aligned.words)):
        if found := [word for word in words if word.score > 0]:
            spoken[index] = found[0].start * frame_seconds, min(found[-1].end * frame_seconds, recording.seconds)
    spans = _with_the_unspoken(file.cues, spoken, recording.seconds)
    times = shown_times(spans, list(map(file.shown_text, file.cues)), recording.seconds)
    with atomic_write(path, "w", encoding="utf-8", newline="\n") as output:
        output.writelines(f"{line}\n" for line in file.with_times(times, path.suffix.lower() == ".vtt"))
    return [index + 1 for index, line in enumerate(lines) if index not in spoken and any(map(str.isalnum, line))]


def _with_the_unspoken(cues: list[WrittenCue], spoken: dict[int, _Span], duration: float) -> list[_Span]:
    """Such a cue keeps its length, between its neighbours. If they leave no room, it is shown with the next."""
    indices = list(spoken)
    spans: list[_Span] = []
    for index, cue in enumerate(cues):
        if index in spoken:
            spans.append(spoken[index])
            continue
        after = bisect.bisect(indices, index)
        neighbours = indices[max(after - 1, 0) : after + 1]
        shifts = [spoken[each][0] - cues[each].start for each in neighbours]
        shift = float(np.interp(cue.start, [cues[each].start for each in neighbours], shifts))
        limit = spoken[indices[after]][0] if after < len(indices) else duration
        earliest = min(spans[-1][1], limit) if spans else 0.0
        length = max(cue.end - cue.start, LEAST_SECONDS)
        start = max(min(cue.start + shift, limit - LEAST_SECONDS), earliest)
        spans.append((start, min(start + length, limit) if limit - start >= _LEAST_ROOM_SECONDS else start + length))
    return spans
