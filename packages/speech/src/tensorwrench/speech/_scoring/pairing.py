"""Find each reference's hypothesis, by id or by recording."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ...decoding.words import join_words
from .entry import Entry

_EXTENSION = re.compile(r"\.(?=\d*[a-z])[a-z\d]{2,5}$|\.textgrid$", re.IGNORECASE)

_Name = tuple[str, ...]  # The parts of a path.


class Pairs(NamedTuple):
    """The hypotheses of one system, None where it has none, in the order of the references."""

    texts: list[str | None]
    extra: list[str]


def pair_up(references: list[Entry], systems: Sequence[list[Entry]]) -> tuple[list[Entry], list[Pairs]]:
    """Return the references, and what each system has for them.

    Where a system has one text for a recording that the references cut into segments, those become one reference.
    """
    matches = [_match(references, hypotheses) for hypotheses in systems]
    joined = {group for found, _ in matches for group in found if len(group) > 1}
    taken = {index for group in joined for index in group}
    groups = sorted([*joined, *((index,) for index in range(len(references)) if index not in taken)], key=min)

    def text_for(group: tuple[int, ...], found: dict[tuple[int, ...], str]) -> str | None:
        parts = [found[key] for key in dict.fromkeys([group, *((index,) for index in group)]) if key in found]
        return _joined(parts) if parts else None

    def reference_for(group: tuple[int, ...]) -> Entry:
        first = references[group[0]]
        text = _joined(references[index].text for index in group)
        return first if len(group) == 1 else Entry(recording_name(first), text)

    pairs = [Pairs([text_for(group, found) for group in groups], extra) for found, extra in matches]
    return list(map(reference_for, groups)), pairs


def recording_name(entry: Entry) -> str:
    """Return the name of an entry's recording, without its folder and extension."""
    return _EXTENSION.sub("", re.split(r"[/\\]", entry.recording or entry.id)[-1])


def _joined(texts: Iterable[str]) -> str:
    return join_words(filter(None, texts))


def _match(references: list[Entry], hypotheses: list[Entry]) -> tuple[dict[tuple[int, ...], str], list[str]]:
    """Return the text for each group of references that has one, and the ids of the hypotheses that are left over."""
    found: dict[tuple[int, ...], str] = {}
    wanted, given = dict(enumerate(references)), dict(enumerate(hypotheses))

    def take(group: tuple[int, ...], others: Iterable[int]) -> None:
        found[group] = _joined(given.pop(index).text for index in others)
        for index in group:
            del wanted[index]

    by_id = {_composed(entry.id): index for index, entry in wanted.items() if entry.has_own_id}
    for index, entry in enumerate(hypotheses):
        if entry.has_own_id and _composed(entry.id) in by_id:
            take((by_id.pop(_composed(entry.id)),), [index])

    # A recording with a segment that has matched is no longer whole.
    partly_matched = {references[index].recording for (index,) in found} - {None}
    whole = {index: entry for index, entry in wanted.items() if entry.recording not in partly_matched}
    for group, others in _corresponding(_by_recording(whole), _by_recording(given)):
        take(group, others)

    for group, others in _corresponding(_named(wanted, lambda entry: entry.id), _named(given, lambda entry: entry.id)):
        take(group, others)

    # Recordings may have moved. Their names alone will do, if no other on the same side has them.
    for group, others in _corresponding(_by_unique_name(references, wanted), _by_unique_name(hypotheses, given)):
        take(group, others)

    if len(references) == len(hypotheses) == 1 and not found and not (wanted[0].has_own_id or given[0].has_own_id):
        take((0,), [0])  # Two transcripts of one recording need not have one name.
    return found, [entry.id for entry in given.values()]


def _by_recording(entries: dict[int, Entry]) -> dict[tuple[int, ...], _Name]:
    segments: dict[str | int, list[int]] = defaultdict(list)
    for index, entry in entries.items():
        segments[entry.recording if entry.recording and entry.has_own_id else index].append(index)
    names = _named(entries, lambda entry: entry.recording or entry.id)
    in_order = (tuple(sorted(group, key=lambda index: entries[index].start)) for group in segments.values())
    return {group: names[group[:1]] for group in in_order}


def _by_unique_name(side: list[Entry], unmatched: dict[int, Entry]) -> dict[tuple[int, ...], _Name]:
    counts = Counter(map(recording_name, side)) if unmatched else Counter()
    return _named({i: entry for i, entry in unmatched.items() if counts[recording_name(entry)] == 1}, recording_name)


def _named(entries: dict[int, Entry], name_of: Callable[[Entry], str]) -> dict[tuple[int, ...], _Name]:
    return {(index,): _parts(name_of(entry)) for index, entry in entries.items()}


def _parts(name: str) -> _Name:
    """A CTM file has an underscore for each space in a name."""
    parts = re.split(r"[/\\]", re.sub(r"\s", "_", _EXTENSION.sub("", _composed(name))))
    return tuple(part for part in parts if part not in ("", ".", ".."))


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _corresponding(
    left: dict[tuple[int, ...], _Name], right: dict[tuple[int, ...], _Name]
) -> list[tuple[tuple[int, ...], tuple[int, ...]]]:
    """Return the pairs in which one path ends with the whole of the other, and neither has a second such partner."""
    pairs = {*_ending_with(left, right), *((key, other) for other, key in _ending_with(right, left))}
    partners = Counter(side for pair in pairs for side in enumerate(pair))
    return [pair for pair in pairs if all(partners[side] == 1 for side in enumerate(pair))]


def _ending_with(
    longer: dict[tuple[int, ...], _Name], shorter: dict[tuple[int, ...], _Name]
) -> Iterable[tuple[tuple[int, ...], tuple[int, ...]]]:
    keys = defaultdict(list)
    for key, name in shorter.items():
        keys[name].append(key)
    for key, name in longer.items():
        for start in range(len(name)):
            yield from ((key, other) for other in keys.get(name[start:], ()))
