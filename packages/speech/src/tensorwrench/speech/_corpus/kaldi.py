"""Kaldi's data folders."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from .cells import SIDES, attempt, by_lower_name, duration_until, folder_holding, is_path, seconds
from .reading import Reading
from .utterance import Row, Utterance

_OVERSHOOT = 0.5  # The default of extract-segments, in seconds.


def read_kaldi(reading: Reading, folder: Path) -> Iterator[Row]:
    files, repeats = by_lower_name(folder), list[ValueError]()
    recordings, segments, texts, speakers, sides = (
        reading.keyed_lines(files[name], repeats) if name in files else {}
        for name in ("wav.scp", "segments", "text", "utt2spk", "reco2file_and_channel")
    )
    # Kaldi's paths start from the recipe's folder, in which it runs, and which holds data/NAME.
    base = folder_holding((path for _, path in recordings.values()), [Path.cwd(), folder, *folder.parents[:2]])
    for _, path in recordings.values():
        if is_path(path):  # It is the corpus's file even if no segment uses it.
            reading.file(base, path)
    has_segments = "segments" in files

    def utterance(origin: str, key: str) -> Utterance:
        recording, start, duration, channel = _segment(segments[key][1]) if has_segments else (key, 0.0, None, None)
        if recording not in recordings:
            raise ValueError(f"its recording {recording!r} is not in {files['wav.scp']}")
        if "text" in files and key not in texts:
            raise ValueError(f"it has no line in {files['text']}")
        entry = recordings[recording][1]
        audio = reading.file(base, _plain_file(entry) if reading.needs_sound or entry[-1:] != "|" else recording)
        text, speaker = (table[key][1] if key in table else None for table in (texts, speakers))
        # Of several channels, Kaldi's feature programs take the first, and extract-segments needs to be told.
        default: int | Literal["error"] = "error" if has_segments else 0
        if recording in sides:
            default = SIDES.get("".join(sides[recording][1].split()[1:]), default)
        return Utterance(
            key,
            audio,
            text,
            speaker,
            start,
            duration,
            channel=channel,
            default_channel=default,
            overshoot=_OVERSHOOT,
            origin=origin,
        )

    yield from repeats
    listed = segments if has_segments else recordings
    for key, (where, _) in listed.items():
        yield attempt(f"{where} ({key})", utterance, key)
    for key, (where, _) in texts.items():
        if key not in listed:
            yield ValueError(f"{where} ({key}): it is not in {files['segments' if has_segments else 'wav.scp']}")


def _segment(line: str) -> tuple[str, float, float | None, int | None]:
    words = line.split()
    if len(words) not in (3, 4) or not all(channel.isdecimal() for channel in words[3:]):
        raise ValueError(f"a segment needs a recording, a start, an end and perhaps a channel's number, got {line!r}")
    start = seconds("start", words[1])
    duration = None if re.fullmatch(r"-1(\.0*)?", words[2]) else duration_until(start, words[2])
    return words[0], start, duration, int(words[3]) if words[3:] else None


def _plain_file(entry: str) -> str:
    if entry.endswith("|"):
        raise ValueError(
            f"wav.scp gives the command {entry!r}, and commands are never run. Write the recording's own path "
            "instead: FLAC, MP3, SPHERE and videos are read as they are, at any rate. If the command changes the "
            "sound, run it yourself, and list the file that it writes"
        )
    if re.search(r"\.ark:\d+$", entry):
        raise ValueError(f"wav.scp points into an archive, {entry!r}. Write it out with wav-copy, and list that file")
    return entry
