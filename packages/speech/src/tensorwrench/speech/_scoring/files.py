"""Read one side of a comparison: a corpus, transcripts, or ids with their texts."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TypeAlias

from ...core.paths import PathLike, as_path
from ...serialization import load_text
from .._corpus.cells import by_lower_name, suffix_of
from .._corpus.json_lines import json_values
from .._corpus.manifest import NAMES, Record, Records, columns_in, columns_of, given, good
from .._corpus.names import JSON_SUFFIXES, TABLE_SUFFIXES
from .._corpus.read import read_texts
from .._corpus.reading import Reading
from .._corpus.table import table_records
from .entry import Entry
from .transcript_files import READERS, is_json_transcript

Source: TypeAlias = Mapping[str, str] | PathLike

_NAMES = {
    "id": (*NAMES["id"], "utt", "uttid", "utterance", "key", "file_id", "fileid", "filepath", "file_path"),
    "audio": NAMES["audio"],
    "text": (*NAMES["text"], "transcripts", "reference", "hypothesis", "prediction"),
}
_PREDICTION = "pred_text"  # NeMo adds what it heard to a manifest, beside the reference.
_LONE_ID = re.compile(r'^[^\t"\n]+$', re.MULTILINE)  # An editor may strip the tab before an empty text.


def read_entries(
    name: str, source: Source, encoding: str | None, *, is_hypothesis: bool, recordings: Collection[str] = ()
) -> list[Entry]:
    """Read the argument `name`. A text file that is named after one of `recordings` may be its text, with no ids."""
    if isinstance(source, Mapping):
        for key, text in source.items():
            if not isinstance(text, str):
                raise TypeError(f"{name} must map ids to strings, but {key!r} has {text!r}")
        return [Entry(str(key), text) for key, text in source.items()]
    path = as_path(source)
    if path.is_dir():
        return _read_folder(path, encoding, is_hypothesis)
    if path.name.lower() == "wav.scp":
        return _read_corpus(path, encoding)
    if suffix_of(path) in JSON_SUFFIXES:
        return _read_json(path, encoding, is_hypothesis)
    content = load_text(path, encoding=encoding)
    if suffix_of(path) in READERS:
        return READERS[suffix_of(path)](path, content)
    content = re.sub("(\r\n|\r|\n)\ufeff?", "\n", content)  # Joined files keep their byte-order marks.
    if path.suffix.lower() == ".txt" and path.stem in recordings and not _has_id(content, path.stem):
        return [Entry.of_recording(path.name, content)]
    return _read_lines(path, content, encoding)


def _has_id(content: str, name: str) -> bool:
    return bool(re.search(rf"^(.*[/\\])?{re.escape(name)}(\.\w+)?\t|^{re.escape(name)}(\.\w+)?( |$)", content, re.M))


def _read_corpus(path: Path, encoding: str | None) -> list[Entry]:
    return [Entry(each.id, each.text or "", str(each.audio), each.start) for each in read_texts(path, encoding)]


def _read_folder(folder: Path, encoding: str | None, is_hypothesis: bool) -> list[Entry]:
    files = {name: path for name, path in by_lower_name(folder).items() if not name.startswith(".")}
    transcripts = [path for path in files.values() if suffix_of(path) in (*READERS, ".json")]
    if "wav.scp" in files or not transcripts or any(name.endswith((".trans.txt", ".jsonl")) for name in files):
        return _read_corpus(folder, encoding)
    return [entry for path in transcripts for entry in read_entries("", path, encoding, is_hypothesis=is_hypothesis)]


def _read_json(path: Path, encoding: str | None, is_hypothesis: bool) -> list[Entry]:
    values = json_values(Reading(encoding), path)
    if all(map(is_json_transcript, values)):
        return [_transcript_entry(path, value) for value in values]
    if not all(isinstance(value, dict | ValueError) for value in values):
        return _read_corpus(path, encoding)  # It names the row.
    keys = columns_in(values)
    is_predicted = is_hypothesis and _PREDICTION in keys
    columns = columns_of(keys, _NAMES) | ({"text": _PREDICTION} if is_predicted else {})
    if columns.keys() == {"id", "text"}:
        return _entries(path, values, columns["id"], columns["text"])
    if is_predicted:
        pairs = zip(read_texts(path, encoding, keep_all=True), values, strict=True)
        return [Entry(each.id, _text_of(path, row, _PREDICTION), str(each.audio), each.start) for each, row in pairs]
    return _read_corpus(path, encoding)


def _transcript_entry(path: Path, value: Record) -> Entry:
    audio, text = str(value["audio"]), _text_of(path, value, "text")
    return (
        Entry(str(value["id"]), text, audio, value.get("offset", 0))
        if "id" in value
        else Entry.of_recording(audio, text)
    )


def _read_lines(path: Path, content: str, encoding: str | None) -> list[Entry]:
    """Read a table, with a header or without, or Kaldi's lines of `id text`."""
    lines = [line for line in content.split("\n") if line.strip()]
    first = next((line for line in lines if not line.lower().startswith("sep=")), "")
    header = columns_of((name.strip('" ') for name in re.split(r"[,;|\t]", first)), _NAMES)
    has_tabs = any("\t" in line.strip() for line in lines)  # In Kaldi's layout, a stray one may end a line.
    if "audio" in header and columns_of([header.get("text", "")]) and len(re.split(r"[,;|\t]", first.strip())) > 2:
        return _read_corpus(path, encoding)
    has_header = "text" in header and len(header) > 1
    if not (has_header or has_tabs or suffix_of(path) == ".csv"):
        return _read_kaldi_lines(path, content)

    options: dict[str, object] = {"header": has_header}
    if has_tabs and (suffix_of(path) not in TABLE_SUFFIXES or "\t" in first or not has_header):
        content = _LONE_ID.sub(lambda line: line[0] if " " in line[0].strip() else f"{line[0]}\t", content)
        options["delimiter"] = "\t"
    records = table_records(path, options, content)
    columns = columns_in(records)
    if has_header:
        found = columns_of(columns, _NAMES)
        return _entries(path, records, found.get("id", found.get("audio", "")), found.get("text", ""))
    if len(columns) > 2:
        raise ValueError(
            f"{path}: has more than two columns, so it needs a header that calls one 'text', and one 'id' or 'path'"
        )
    return _entries(path, records, "0", "1")


def _read_kaldi_lines(path: Path, content: str) -> list[Entry]:
    rows = [(f"line {number}", line.split(maxsplit=1)) for number, line in enumerate(content.split("\n"), 1)]
    entries = [(place, Entry(words[0], "".join(words[1:]))) for place, words in rows if words]
    return _checked(path, entries[1:] if entries and _is_header(entries[0][1]) else entries)


def _is_header(entry: Entry) -> bool:
    columns = columns_of([entry.id, entry.text], _NAMES) if len(entry.text) < 20 else {}
    return len(columns) == 2 and "text" in columns


def _entries(path: Path, records: Records, id_column: str, text_column: str) -> list[Entry]:
    for record in records:
        if isinstance(record, ValueError):
            raise record
    rows = [Entry(str(given(row, id_column, "")), _text_of(path, row, text_column)) for row in good(records)]
    return _checked(path, [(f"row {number}", entry) for number, entry in enumerate(rows, 1)])


def _text_of(path: Path, record: Record, column: str) -> str:
    text = given(record, column, "")
    if not isinstance(text, str):
        raise ValueError(f"{path}: {column!r} must be text in quotes, got {text!r}")
    return text


def _checked(path: Path, rows: list[tuple[str, Entry]]) -> list[Entry]:
    places: dict[str, str] = {}
    for place, entry in rows:
        if not entry.id:
            raise ValueError(f"{path} {place}: has no id")
        if _is_header(entry):
            raise ValueError(f"{path} {place}: is a header, which must be the first line: remove what is above it")
        if places.setdefault(entry.id, place) != place:
            raise ValueError(f"{path} {place}: the id {entry.id!r} is already that of {places[entry.id]}")
    return [entry for _, entry in rows]
