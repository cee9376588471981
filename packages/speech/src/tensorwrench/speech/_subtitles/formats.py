"""SubRip, WebVTT, CTM, Praat's TextGrid, JSON, and a table of texts."""

import html
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ...core.atomic import atomic_write
from ...core.paths import PathLike, as_path
from ...decoding.words import join_words
from .._transcription.transcript import Transcript
from .cues import make_cues
from .names import ctm_names, table_row
from .subtitle_file import escape_subrip, timing_line

_JSON_VERSION = 1
_ONE_RECORDING = (".srt", ".vtt", ".textgrid")


def save_transcript(transcript: Transcript | Sequence[Transcript], path: PathLike) -> None:
    """Write the format that the extension of `path` names: srt, vtt, ctm, TextGrid, json or tsv.

    CTM, JSON and TSV can also hold a list of transcripts.
    """
    path = as_path(path)
    transcripts = [transcript] if isinstance(transcript, Transcript) else list(transcript)
    extension = transcript_format(path, len(transcripts))
    if extension == ".json":
        content = _as_json(transcript) if isinstance(transcript, Transcript) else list(map(_as_json, transcripts))
        lines = [json.dumps(content, ensure_ascii=False, indent=1)]
    elif extension == ".ctm":
        lines = list(_ctm(transcripts))
    else:
        lines = [line for each in transcripts for line in _WRITERS[extension](each)]
    with atomic_write(path, "w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
        file.writelines(f"{line}\n" for line in lines)


def transcript_format(path: Path, recordings: int) -> str:
    """Return the extension of `path` in lower case. Raise ValueError unless that format holds so many recordings."""
    extension = path.suffix.lower()
    if extension not in (*_WRITERS, ".ctm", ".json"):
        formats = ".srt, .vtt, .ctm, .TextGrid, .json or .tsv"
        raise ValueError(f"{path}: the extension must be {formats}, got {path.suffix!r}")
    if extension in _ONE_RECORDING and recordings != 1:
        raise ValueError(f"{path}: {path.suffix} holds one recording, not {recordings}: use .ctm, .json or a file each")
    return extension


def _subrip(transcript: Transcript) -> Iterator[str]:
    for number, cue in enumerate(make_cues(transcript), 1):
        yield from (str(number), timing_line(cue.start, cue.end, False), escape_subrip("\n".join(cue.lines)), "")


def _webvtt(transcript: Transcript) -> Iterator[str]:
    yield "WEBVTT\n"
    for cue in make_cues(transcript):
        yield from (timing_line(cue.start, cue.end, True), html.escape("\n".join(cue.lines), quote=False), "")


def _ctm(transcripts: Sequence[Transcript]) -> Iterator[str]:
    """sclite needs the recordings in the order of their names."""
    for name, transcript in sorted(zip(ctm_names(transcripts), transcripts, strict=True), key=lambda pair: pair[0]):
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
        **({} if transcript.id is None else {"id": transcript.id, "offset": transcript.offset}),
        "audio": transcript.audio,
        "duration": transcript.duration,
        "text": transcript.text,
        "words": [word._replace(score=round(word.score, 4))._asdict() for word in transcript.words],
    }


_WRITERS: dict[str, Callable[[Transcript], Iterator[str]]] = {
    ".srt": _subrip,
    ".vtt": _webvtt,
    ".textgrid": _textgrid,
    ".tsv": lambda transcript: iter([table_row(transcript)]),
}
