"""Read a SubRip or WebVTT file, and write it again with only its times changed.

pysubs2 would drop a cue's identifier and settings, and read WebVTT's notes and styles as the text of a cue.
"""

import html
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ...core.paths import PathLike, as_path
from ...serialization import load_text

SUBTITLE_SUFFIXES = (".srt", ".vtt")
TIMING_EXAMPLE = "a line such as 00:00:01,000 --> 00:00:02,500"

_TIME = r"(?:\d+:)?\d+:\d+(?:[.,]\d+)?"
_TIMING = re.compile(rf"\s*({_TIME})\s*-->\s*({_TIME})(\s.*)?")
_INNER_TIME = re.compile(rf"<({_TIME})>")  # When a word of a WebVTT cue lights up.
_TAG = re.compile(rf"</?[a-zA-Z][^<>]*>|<{_TIME}>|\{{\\[^{{}}]*\}}")
_COMMON_TAG = re.compile(r"</?[biu]>", re.IGNORECASE)
_RUBY_TEXT = re.compile(r"<rt>.*?(</rt>|(?=</ruby>))", re.DOTALL)
# What subtitles for the deaf add: sounds in brackets, and a speaker's name in capitals before words that are not.
_NOT_SPOKEN = re.compile(r"\[[^\[\]]*\]|\([^()]*\)|^[-> ]*[A-Z][A-Z\d .'-]+:(?=\s.*[a-z])|[♪♫\u2060]", re.MULTILINE)


class WrittenCue(NamedTuple):
    line: int  # The index of its timing line.
    start: float
    end: float
    settings: str
    text: str  # With its tags and line breaks.


@dataclass(frozen=True)
class SubtitleFile:
    lines: list[str]
    cues: list[WrittenCue]
    is_webvtt: bool

    def shown_text(self, cue: WrittenCue) -> str:
        text = _TAG.sub("", _RUBY_TEXT.sub("", cue.text))
        return html.unescape(text) if self.is_webvtt else text

    def spoken_text(self, cue: WrittenCue) -> str:
        """Return its words on one line."""
        return " ".join(_NOT_SPOKEN.sub("", self.shown_text(cue)).split())

    def with_times(self, times: Sequence[tuple[float, float]], as_webvtt: bool) -> list[str]:
        """Return the file's lines with new times. In the other format, cues keep the tags that both formats have."""
        if as_webvtt != self.is_webvtt:
            lines = ["WEBVTT", ""] if as_webvtt else []
            for number, (cue, span) in enumerate(zip(self.cues, times, strict=True), 1):
                lines += [str(number), timing_line(*span, as_webvtt), self._converted(cue.text), ""]
            return lines
        lines = list(self.lines)
        for cue, span in zip(self.cues, times, strict=True):
            lines[cue.line] = timing_line(*span, as_webvtt) + cue.settings
            if as_webvtt and _INNER_TIME.search(cue.text):
                moved = _with_inner_times(cue, *span).split("\n")
                lines[cue.line + 1 : cue.line + 1 + len(moved)] = moved
        return lines

    def _converted(self, text: str) -> str:
        kept = _TAG.sub(lambda tag: tag[0].lower() if _COMMON_TAG.fullmatch(tag[0]) else "", text)
        parts, tags = _COMMON_TAG.split(re.sub(r"\n\s*\n", "\n", kept)), [*_COMMON_TAG.findall(kept), ""]
        escaped = (escape_subrip(html.unescape(part)) if self.is_webvtt else html.escape(part, False) for part in parts)
        return "".join(part + tag for part, tag in zip(escaped, tags, strict=True))


# SubRip has no escapes. An invisible word joiner after these keeps players from seeing a tag, an escape or a time.
_SUBRIP_MARKUP = re.compile(r"<(?=.*>)|\\|--(?=>)|&(?=#?\w+;)", re.DOTALL)
_OPENING_BRACE = re.compile(r"\{(?=.*\})", re.DOTALL)  # Players hide whatever stands between braces.


def escape_subrip(text: str) -> str:
    return _OPENING_BRACE.sub("｛", _SUBRIP_MARKUP.sub("\\g<0>\u2060", text))  # noqa: RUF001


def timing_line(start: float, end: float, is_webvtt: bool) -> str:
    return f"{_timestamp(start, is_webvtt)} --> {_timestamp(end, is_webvtt)}"


def _timestamp(seconds: float, is_webvtt: bool) -> str:
    n = round(1000 * seconds)
    return f"{n // 3600000:02}:{n // 60000 % 60:02}:{n // 1000 % 60:02}{'.' if is_webvtt else ','}{n % 1000:03}"


def _seconds(timestamp: str) -> float:
    return sum(float(part) * 60**place for place, part in enumerate(reversed(timestamp.replace(",", ".").split(":"))))


def _with_inner_times(cue: WrittenCue, start: float, end: float) -> str:
    def moved(match: re.Match[str]) -> str:
        share = (_seconds(match[1]) - cue.start) / (cue.end - cue.start) if cue.end > cue.start else 0
        return f"<{_timestamp(start + min(max(share, 0), 1) * (end - start), True)}>"

    return _INNER_TIME.sub(moved, cue.text)


def read_subtitles(path: PathLike, encoding: str | None) -> SubtitleFile:
    path = as_path(path)
    subtitles = parse_subtitles(path, load_text(path, encoding=encoding))
    if not subtitles.cues:
        raise ValueError(f"{path}: has no subtitle, which needs {TIMING_EXAMPLE}")
    return subtitles


def parse_subtitles(path: Path, content: str) -> SubtitleFile:
    content = content.rstrip("\x1a")
    lines = [line.lstrip("\ufeff") for line in re.split(r"\r*\n|\r", content)]  # Joined files keep their marks.
    is_webvtt = content.lstrip().startswith("WEBVTT") or path.suffix.lower() == ".vtt"
    timings = {index: match for index, line in enumerate(lines) if (match := _TIMING.fullmatch(line))}
    _refuse_broken_timings(path, lines, set(timings))
    cues = []
    for index, following in itertools.pairwise([*timings, len(lines)]):
        match, body = timings[index], lines[index + 1 : following]
        if is_webvtt and "" in body:  # Notes and the next cue's identifier come after an empty line.
            body = body[: body.index("")]
        elif body and following < len(lines) and body[-1].strip().isdecimal():
            body.pop()  # The next cue's number.
        text = "\n".join(body).rstrip()
        cues.append(WrittenCue(index, _seconds(match[1]), _seconds(match[2]), (match[3] or "").rstrip(), text))
    return SubtitleFile(lines[:-1] if lines[-1] == "" else lines, cues, is_webvtt)


def _refuse_broken_timings(path: Path, lines: list[str], timings: set[int]) -> None:
    """Such a line would be read as the words of the cue before it."""
    for index, line in enumerate(lines):
        if index not in timings and re.match(r"\s*-?\d+:\d+\S*\s*[-\u2013\u2014]+ ?>", line):
            raise ValueError(f"{path} line {index + 1}: a cue's times must be {TIMING_EXAMPLE}, got {line!r}")
