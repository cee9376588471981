"""SubRip, WebVTT, CTM, Praat's TextGrid and JSON."""

import html
import json
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ...core.atomic import atomic_write
from ...core.paths import PathLike, as_path
from ...decoding.words import join_words
from .._transcription.transcript import Transcript
from .cues import Cue, make_cues

_JSON_VERSION = 1
_ONE_RECORDING = (".srt", ".vtt", ".textgrid")

# SubRip has no escapes. An invisible word joiner after these keeps players from seeing a tag, an escape or a time.
_SUBRIP_MARKUP = re.compile(r"<(?=.*>)|\\|--(?=>)|&(?=#?\w+;)", re.DOTALL)
_OPENING_BRACE = re.compile(r"\{(?=.*\})", re.DOTALL)  # Players hide whatever stands between braces.


def save_transcript(transcript: Transcript | Sequence[Transcript], path: PathLike) -> None:
    """Write the format that the extension of `path` names: srt, vtt, ctm, TextGrid or json.

    CTM and JSON can also hold a list of transcripts.
    """
    path = as_path(path)
    transcripts = [transcript] if isinstance(transcript, Transcript) else list(transcript)
    extension = transcript_format(path, len(transcripts))
    if extension == ".json":
        content = _as_json(transcript) if isinstance(transcript, Transcript) else list(map(_as_json, transcripts))
        lines = [json.dumps(content, ensure_ascii=False, indent=1)]
    else:
        lines = [line for each in transcripts for line in _WRITERS[extension](each)]
    with atomic_write(path, "w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
        file.writelines(f"{line}\n" for line in lines)


def transcript_format(path: Path, recordings: int) -> str:
    """Return the extension of `path` in lower case. Raise ValueError unless that format holds so many recordings."""
    extension = path.suffix.lower()
    if extension not in (*_WRITERS, ".json"):
        raise ValueError(f"{path}: the extension must be .srt, .vtt, .ctm, .TextGrid or .json, got {path.suffix!r}")
    if extension in _ONE_RECORDING and recordings != 1:
        raise ValueError(f"{path}: {path.suffix} holds one recording, not {recordings}: use .ctm, .json or a file each")
    return extension


def _times(cue: Cue, point: str) -> str:
    counts = (round(1000 * seconds) for seconds in (cue.start, cue.end))
    return " --> ".join(
        f"{n // 3600000:02}:{n // 60000 % 60:02}:{n // 1000 % 60:02}{point}{n % 1000:03}" for n in counts
    )


def _subrip(transcript: Transcript) -> Iterator[str]:
    for number, cue in enumerate(make_cues(transcript), 1):
        text = _OPENING_BRACE.sub("｛", _SUBRIP_MARKUP.sub("\\g<0>\u2060", "\n".join(cue.lines)))  # noqa: RUF001
        yield from (str(number), _times(cue, ","), text, "")


def _webvtt(transcript: Transcript) -> Iterator[str]:
    yield "WEBVTT\n"
    for cue in make_cues(transcript):
        yield from (_times(cue, "."), html.escape("\n".join(cue.lines), quote=False), "")


def _ctm(transcript: Transcript) -> Iterator[str]:
    name = re.sub(r"\s|^;", "_", Path(transcript.audio).stem)  # A semicolon would open a comment.
    for text, start, end, score in transcript.words:
        yield f"{name} 1 {start:.3f} {end - start:.3f} {'_'.join(text.split())} {score:.3f}"


def _textgrid(transcript: Transcript) -> Iterator[str]:
    """Intervals must cover the recording, and none may be empty. So a word that takes no time joins a neighbour."""
    intervals: list[tuple[float, float, list[str]]] = []
    waiting: list[str] = []
    time = 0.0
    for text, start, end, _ in transcript.words:
        waiting.append(text)
        if end > start:
            intervals += [(time, start, [])] * (start > time) + [(start, end, waiting)]
            time, waiting = end, []
    if transcript.duration > time or not intervals:
        intervals.append((time, transcript.duration, []))
    intervals[-1][2].extend(waiting)
    extent = ["xmin = 0", f"xmax = {intervals[-1][1]:.7f}"]
    yield from ('File type = "ooTextFile"', 'Object class = "TextGrid"', "", *extent, "tiers? <exists>", "size = 1")
    yield from ("item []:", "    item [1]:")
    tier = ['class = "IntervalTier"', 'name = "words"', *extent, f"intervals: size = {len(intervals)}"]
    for number, (start, end, texts) in enumerate(intervals, 1):
        quoted = join_words(texts).replace('"', '""')
        tier += [f"intervals [{number}]:", f"    xmin = {start:.7f}", f"    xmax = {end:.7f}", f'    text = "{quoted}"']
    yield from (f"        {line}" for line in tier)


def _as_json(transcript: Transcript) -> dict[str, Any]:
    return {
        "version": _JSON_VERSION,
        "audio": transcript.audio,
        "duration": transcript.duration,
        "text": transcript.text,
        "words": [word._replace(score=round(word.score, 4))._asdict() for word in transcript.words],
    }


_WRITERS: dict[str, Callable[[Transcript], Iterator[str]]] = {
    ".srt": _subrip,
    ".vtt": _webvtt,
    ".ctm": _ctm,
    ".textgrid": _textgrid,
}
