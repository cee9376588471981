"""lhotse's cuts. Each supervision is an utterance."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path

from .cells import attempt, folder_holding, is_path, seconds, text_of
from .manifest import Record, Records, good
from .reading import Reading
from .utterance import Row, Utterance

_ROUNDING = 0.001  # lhotse rounds a cut's start to a sample, and not the starts of its supervisions within it.
_MISSHAPEN = (AttributeError, TypeError)  # What a value of the wrong JSON type leads to.


def is_cut(record: Record) -> bool:
    return "supervisions" in record or str(record.get("type")).endswith("Cut")


def read_cuts(reading: Reading, path: Path, cuts: Records) -> Iterator[Row]:
    sources = [source for cut in good(cuts) for source in _files_of(cut)]
    # lhotse's paths start from the folder in which it runs, which often holds data/manifests.
    folder = folder_holding(sources, [Path.cwd(), *path.parents[:3]])
    for source in set(sources):
        reading.file(folder, source)

    def utterance(origin: str, cut: Record, supervision: Record | None) -> Utterance:
        try:
            return _utterance(origin, cut, supervision, reading, folder)
        except KeyError as error:
            raise ValueError(f"it lacks the key {error}, which lhotse's cuts have") from None
        except _MISSHAPEN as error:
            raise ValueError(f"it is not laid out as lhotse's cuts are: {error}") from None

    seen: dict[str, Utterance] = {}
    for number, cut in enumerate(cuts, 1):
        if isinstance(cut, ValueError):
            yield cut
            continue
        supervisions = cut.get("supervisions") or [None]
        for supervision in supervisions if isinstance(supervisions, list) else [supervisions]:
            row = attempt(f"{path} row {number} ({cut.get('id')})", utterance, cut, supervision)
            if isinstance(row, ValueError) or not _is_repeat(row, seen.setdefault(row.id, row)):
                yield row


def _files_of(cut: Record) -> list[str]:
    with contextlib.suppress(KeyError, *_MISSHAPEN):  # The cut's row says what is wrong.
        return [source["source"] for source in cut["recording"]["sources"] if is_path(source["source"])]
    return []


def _is_repeat(utterance: Utterance, first: Utterance) -> bool:
    """Cuts that share a supervision, as windows do, each list it in full."""
    is_near = abs(utterance.start - first.start) <= _ROUNDING
    return utterance is not first and is_near and dataclasses.replace(utterance, start=first.start) == first


def _utterance(origin: str, cut: Record, supervision: Record | None, reading: Reading, folder: Path) -> Utterance:
    recording = cut.get("recording")
    if recording is None:
        raise ValueError(f"this {cut.get('type', 'cut')} has no one recording; write it out with CutSet.save_audios")
    if changes := [each["name"] for each in recording.get("transforms") or () if each["name"] != "Resample"]:
        raise ValueError(f"its sound is changed by {', '.join(changes)}; write it out with CutSet.save_audios")
    spoken = supervision or {"id": cut["id"], "start": 0, "duration": cut["duration"]}
    source, channel = _source(recording, spoken.get("channel", cut.get("channel", 0)))
    start = round(seconds("start", cut["start"]) + spoken["start"], 7)
    start = seconds("start", 0.0 if -_ROUNDING <= start < 0 else start)
    speaker = None if spoken.get("speaker") is None else str(spoken["speaker"])
    audio, duration = reading.file(folder, source), seconds("duration", spoken["duration"])
    return Utterance(
        str(spoken["id"]), audio, text_of(spoken.get("text")), speaker, start, duration, channel=channel, origin=origin
    )


def _source(recording: Record, channels: int | list[int]) -> tuple[str, int | None]:
    """Return the file that holds `channels`, and the channel within it unless all of them count."""
    wanted = set(channels) if isinstance(channels, list) else {channels}
    for source in recording["sources"]:
        held = source["channels"]
        if wanted == set(held) or (len(wanted) == 1 and wanted <= set(held)):
            if source["type"] != "file":
                raise ValueError(
                    f"its source is a {source['type']}, and only files are read, so nothing is run or fetched; write "
                    "it out with CutSet.save_audios"
                )
            return source["source"], None if wanted == set(held) else held.index(*wanted)
    raise ValueError(f"its channels {sorted(wanted)} are neither one file nor one channel; split it with to_mono")
