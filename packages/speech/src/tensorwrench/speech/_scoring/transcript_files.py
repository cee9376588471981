"""Read the text of the files that `save_transcript` writes."""

import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...decoding.words import join_words, split_words
from .._subtitles.subtitle_file import TIMING_EXAMPLE, parse_subtitles
from .entry import Entry

_PRAAT_STRING = re.compile(r'"((?:[^"]|"")*)"')
_WORD_JOINER = "\u2060"  # It keeps SubRip's text from being taken for markup.


def is_json_transcript(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() >= {"version", "audio", "text", "words"}


def _read_subtitles(path: Path, content: str) -> list[Entry]:
    subtitles = parse_subtitles(path, content)
    if not subtitles.cues and content.strip() and not content.startswith("WEBVTT"):
        raise ValueError(f"{path}: has text, but no subtitle with {TIMING_EXAMPLE}")
    cues = sorted(subtitles.cues, key=lambda cue: cue.start)
    text = "\n".join(map(subtitles.shown_text, cues)).replace(_WORD_JOINER, "")
    return [Entry.of_recording(path.name, join_words(split_words(text), text))]


def _read_ctm(path: Path, content: str) -> list[Entry]:
    recordings: dict[str, list[tuple[float, str]]] = defaultdict(list)
    for number, line in enumerate(content.splitlines(), 1):
        if not (fields := line.lstrip("\ufeff").split()) or fields[0].startswith(";;"):
            continue
        try:
            name, _, start, _, word, *_ = fields
            recordings[name].append((float(start), word))
        except ValueError:
            raise ValueError(f"{path} line {number}: needs `name channel start duration word`, got {line!r}") from None
    in_order = {name: sorted(words, key=lambda word: word[0]) for name, words in recordings.items()}
    return [Entry.of_recording(name, join_words(text for _, text in words)) for name, words in in_order.items()]


def _read_textgrid(path: Path, content: str) -> list[Entry]:
    """In Praat's long form and in its short one, a tier's strings are its class, its name and its texts."""
    tiers: list[list[str]] = []
    for string in _PRAAT_STRING.findall(content):
        if string in ("IntervalTier", "TextTier"):
            tiers.append([])
        elif tiers:
            tiers[-1].append(string.replace('""', '"'))
    texts = {name: texts for name, *texts in filter(None, tiers)}
    chosen = [name for name in texts if name.lower() == "words"] or list(texts)
    if len(chosen) != 1:
        raise ValueError(f"{path}: must be a TextGrid with one tier, or with a tier 'words', but has {chosen}")
    return [Entry.of_recording(path.name, join_words(filter(None, texts[chosen[0]])))]


READERS: dict[str, Callable[[Path, str], list[Entry]]] = {
    ".srt": _read_subtitles,
    ".vtt": _read_subtitles,
    ".ctm": _read_ctm,
    ".textgrid": _read_textgrid,
}
