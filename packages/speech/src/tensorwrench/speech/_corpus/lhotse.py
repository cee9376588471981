"""lhotse's cuts. Each supervision is an utterance."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from .cells import attempt, audio_path, folder_holding, seconds
from .utterance import Row, Utterance

Record = Mapping[str, Any]


def is_cut(record: Record) -> bool:
    return "supervisions" in record or str(record.get("type")).endswith("Cut")


def read_cuts(path: Path, cuts: Sequence[Record]) -> Iterator[Row]:
    sources = (source.get("source") for cut in cuts for source in (cut.get("recording") or {}).get("sources", ()))
    # lhotse's paths start from the folder in which it runs, which often holds data/manifests.
    folder = folder_holding(sources, [Path.cwd(), *path.parents[:3]])
    seen = set()
    for number, cut in enumerate(cuts, 1):
        for supervision in cut.get("supervisions") or [None]:
            origin = f"{path} row {number} ({cut.get('id')})"
            try:
                row = attempt(origin, _utterance, cut, supervision, folder)
            except KeyError as error:
                row = ValueError(f"{origin}: it lacks the key {error}, which lhotse's cuts have")
            if row not in seen:  # Cuts that share a supervision each list it in full.
                seen.add(row)
                yield row


def _utterance(origin: str, cut: Record, supervision: Record | None, folder: Path) -> Utterance:
    recording = cut.get("recording")
    if recording is None:
        raise ValueError(f"this {cut.get('type', 'cut')} has no one recording; write it out with CutSet.save_audios")
    if changes := [each["name"] for each in recording.get("transforms") or () if each["name"] != "Resample"]:
        raise ValueError(f"its sound is changed by {', '.join(changes)}; write it out with CutSet.save_audios")
    spoken = supervision or {"id": cut["id"], "start": 0, "duration": cut["duration"]}
    source, channel = _source(recording, spoken.get("channel", cut.get("channel", 0)))
    start = seconds("start", round(seconds("start", cut["start"]) + spoken["start"], 7))
    speaker = None if spoken.get("speaker") is None else str(spoken["speaker"])
    audio, duration = audio_path(folder, source), seconds("duration", spoken["duration"])
    return Utterance(
        str(spoken["id"]), audio, spoken.get("text"), speaker, start, duration, channel=channel, origin=origin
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
