"""Cut a recording into an utterance for each line of its text, and tell which lines are spoken as written."""

import difflib
import itertools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...core.atomic import atomic_write
from ...core.paths import PathLike
from ...ctc import text_costs
from ...decoding import Word
from ...decoding.words import Speller, fold_case, uses_spaces
from .._corpus.utterance import Utterance
from .._hearing.recording import Audio, as_recording
from .._models.acoustic import AcousticModel
from .._models.defaults import DEFAULT_ALIGNMENT_MODEL
from .alignment import Aligned, align_recording, words_by_line

_LEAD_SECONDS, _TAIL_SECONDS = 0.3, 0.45  # A model gives a word's labels after its sound starts, and before it ends.
# Speech that the text lacks belongs to the line beside it, unless such a pause parts them.
_PAUSE_SECONDS, _PARTIAL_PAUSE_SECONDS = 0.9, 0.4
_COST_SECONDS = 1.0  # Costs are summed over this long, so a long line is not blamed for its length.
# A wrong word has one or two pieces, but several letters. One misheard letter can cost as much as a wrong piece.
_MOST_COST_IN_PIECES, _MOST_COST_IN_LETTERS = 11.0, 25.0
# A CTC model never quite rules out the blank, so passing over a word costs little. But it seldom invents one.
_EXTRA_WORD_WEIGHT = 3


class AlignedLine(NamedTuple):
    """A line of a text, with the stretch of the recording that holds it.

    Attributes:
        number: its place among the text's lines, from 1.
        start, end: in seconds, with a little of the pause on either side.
        heard: what the model hears freely in that stretch.
        cost: how much less likely the model finds the text than that, in nats, in the line's worst second. It counts
            three times if the model hears a word that the text lacks.
        matches: whether `cost` is so low that the line is taken to be spoken as written.
    """

    number: int
    text: str
    start: float
    end: float
    heard: str
    cost: float
    matches: bool


def align_lines(
    audio: Audio,
    text: str,
    model: AcousticModel | PathLike = DEFAULT_ALIGNMENT_MODEL,
    *,
    partial: bool = False,
    max_cost: float | None = None,
    sample_rate: int | None = None,
    vad: bool = True,
    track: int | None = None,
    channel: int | None = None,
    verbose: bool = False,
) -> list[AlignedLine]:
    """Return each line of `text` that is not empty, with its times and whether it is spoken as written.

    A line matches if its cost is at most `max_cost`. By default that is 25 if the model spells words letter by letter,
    and otherwise 11. The other arguments are those of `align`.
    """
    if max_cost is not None and not max_cost >= 0:
        raise ValueError(f"max_cost (--max-cost) must be a number from 0 up, got {max_cost}")
    aligned = align_recording(as_recording(audio, sample_rate, track, channel), text, model, partial, vad, verbose)
    vocabulary, duration = aligned.model.vocabulary, aligned.transcript.duration
    frame_seconds = aligned.model.frame_samples / aligned.model.sample_rate
    if max_cost is None:
        spells_letters = vocabulary.kind == "characters" and uses_spaces(text)
        max_cost = _MOST_COST_IN_LETTERS if spells_letters else _MOST_COST_IN_PIECES
    lines = {number: " ".join(line.split()) for number, line in enumerate(text.splitlines(), 1) if line.strip()}
    pause = _PARTIAL_PAUSE_SECONDS if partial else _PAUSE_SECONDS
    spans = _line_spans(aligned, words_by_line(list(lines.values()), aligned.words), pause, frame_seconds)
    passages = [(line, *span) for line, span in zip(lines.values(), spans, strict=True)]
    costs = text_costs(aligned.scores, passages, vocabulary)
    results, speller = [], Speller(vocabulary)
    for number, (line, start, end), each in zip(lines, passages, costs, strict=True):
        heard = vocabulary.decode(label for label, _ in itertools.groupby(aligned.labels[start:end].tolist()))
        cost = float(np.convolve(each, np.ones(round(_COST_SECONDS / frame_seconds))).max()) if len(each) else np.inf
        cost *= _EXTRA_WORD_WEIGHT if _has_extra_word(speller.spell_words(line), speller.spell_words(heard)) else 1
        first, last = (min(frame * frame_seconds, duration) for frame in (start, end))
        results.append(AlignedLine(number, line, first, last, heard, cost, cost <= max_cost and cost < np.inf))
    return results


def _has_extra_word(written: list[str | None], heard: list[str | None]) -> bool:
    """Tell whether a heard word stands where the text has nothing, and not merely something else."""
    before, after = ([word and fold_case(word) for word in words] for words in (written, heard))
    return any(tag == "insert" for tag, *_ in difflib.SequenceMatcher(None, before, after, False).get_opcodes())


def _line_spans(
    aligned: Aligned, lines: list[list[Word]], pause_seconds: float, frame_seconds: float
) -> list[tuple[int, int]]:
    """Return each line's frames, which reach into the pauses round it. A line that was skipped has none."""
    speech, frames = aligned.speech, len(aligned.scores)
    lead, tail, pause = (round(each / frame_seconds) for each in (_LEAD_SECONDS, _TAIL_SECONDS, pause_seconds))
    spoken = {number: found for number, words in enumerate(lines) if (found := [w for w in words if w.score > 0])}
    spans = [[words[0].start] * 2 if words else [0, 0] for words in lines]
    for before, after in itertools.pairwise([None, *spoken, None]):
        # The ends of the recording count as long pauses.
        first = -2 * (pause + tail + lead) if before is None else spoken[before][-1].end
        last = frames + 2 * (pause + tail + lead) if after is None else spoken[after][0].start
        between = speech[np.searchsorted(speech, first) : np.searchsorted(speech, last)].tolist()
        gaps = list(zip([first, *(frame + 1 for frame in between)], [*between, last], strict=True))
        cuts = [gap for gap in gaps if gap[1] - gap[0] >= pause] or [max(gaps, key=lambda gap: gap[1] - gap[0])]
        if before is not None:
            start, end = cuts[0]
            spans[before][1] = min(start + min(tail, (end - start) * tail // (lead + tail)), frames)
        if after is not None:
            start, end = cuts[-1]
            spans[after][0] = max(end - min(lead, (end - start) * lead // (lead + tail)), 0)
    return [(start, end) for start, end in spans]


def save_lines(lines: Sequence[AlignedLine], audio: PathLike | Utterance, path: PathLike) -> None:
    """Write the lines that match as a NeMo manifest, which `read_corpus` and `pack` read.

    `audio` is what they were aligned with. An utterance's id is the recording's name and the line's number.
    """
    source = audio if isinstance(audio, Utterance) else Utterance(Path(audio).stem, Path(audio))
    with atomic_write(path, "w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
        for line in lines:
            if line.matches:
                row = {
                    "id": f"{source.id}-{line.number:04}",
                    "audio_filepath": str(Path(source.audio).absolute()),
                    "offset": round(source.start + line.start, 3),
                    "duration": round(line.end - line.start, 3),
                    "text": line.text,
                }
                print(json.dumps(row, ensure_ascii=False), file=file)
