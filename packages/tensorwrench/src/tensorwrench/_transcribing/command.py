"""Run `transcribe` with its arguments."""

import argparse
import contextlib
import errno
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tqdm import tqdm

from .. import speech
from ..decoding import NgramModel
from ..native._selftest.command import usable_device
from .inputs import Source, label_of, path_of, read_sources
from .journal import Journal, digest, file_state, journal_folder, key_of
from .outputs import NAME, check_outputs, output_paths
from .ranks import Ranks

_SEARCH_OPTIONS = {"lm": "lm", "alpha": "alpha", "beta": "beta", "beam": "beam_width"}  # With BeamDecoder's names.
_SETTINGS = ("model", "language", "dtype", "vad", "track", "channel", "no_lm", "alpha", "beta", "beam")


def transcribe(args: argparse.Namespace) -> int:
    bad_rows: list[ValueError] = []
    sources = read_sources(args.audio, args.encoding, bad_rows.append)
    outputs = output_paths(args.output, sources) if args.output else []
    folder = journal_folder(args.output, args.audio) if args.output and len(sources) > 1 else None
    inputs = [*map(path_of, [*sources, *args.audio]), *filter(None, (args.hotwords, args.lm))]
    check_outputs([*outputs, folder / "journal"] if folder else outputs, inputs)
    hotwords = speech.read_hotwords(args.hotwords, encoding=args.encoding) if args.hotwords else None
    lm = NgramModel.load(args.lm, encoding=args.encoding) if args.lm else None
    if not any(os.path.exists(path_of(source)) for source in sources):  # A typing error must not cost a download.
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path_of(sources[0])))

    files = [file_state(Path(path).expanduser()) for path in (args.model, args.lm) if path]
    settings = digest([[getattr(args, name) for name in _SETTINGS], hotwords, files])
    with Ranks() as ranks:
        for error in bad_rows if ranks.rank == 0 else ():
            print(f"skipped {error}", file=sys.stderr)
        job = _Job(sources, outputs, NAME not in str(args.output), Journal(folder) if folder else None, settings)
        waiting = job.resume(range(ranks.rank, len(sources), ranks.size))
        try:
            results = _hear(args, [sources[index] for index in waiting], hotwords, lm, ranks)
            for index, result in zip(waiting, results, strict=True):
                job.record(index, result)
        except KeyboardInterrupt:
            job.say_how_to_resume()
            raise
        shares = ranks.gather((job.unsaved, job.failures))
    # torchrun ends every rank as soon as one fails, so only the last to finish reports failed recordings.
    return int(ranks.rank == 0 and bool(job.finish(shares) or bad_rows))


def _hear(
    args: argparse.Namespace, sources: list[Source], hotwords: dict[str, float] | None, lm: Any, ranks: Ranks
) -> Iterator[speech.Transcript | Exception]:
    if not sources:
        return
    given = [option for option in _SEARCH_OPTIONS if getattr(args, option) is not None]
    device, ctc_for = ranks.own_device(usable_device(args.device)), f"--{given[0]}" if given else None
    model = speech.load_model(args.model, device, language=args.language, dtype=args.dtype, ctc_for=ctc_for)
    decoder = None
    if isinstance(model, speech.AcousticModel):
        options = {_SEARCH_OPTIONS[option]: getattr(args, option) for option in given}
        decoder = model.make_decoder(**options | ({"lm": lm} if args.lm or args.no_lm else {}), hotwords=hotwords)
        if args.alpha is not None and decoder.lm is None:
            raise ValueError("--alpha weighs a language model, so it needs --lm")
        hotwords = None
    sound = {"vad": args.vad, "track": args.track, "channel": args.channel}
    results = speech.transcribe_all(sources, model, decoder, hotwords=hotwords, verbose=ranks.rank == 0, **sound)
    is_quiet = len(sources) == 1 or ranks.rank > 0 or (not args.output and sys.stdout.isatty())
    with contextlib.closing(results):
        yield from tqdm(results, total=len(sources), unit="recording", disable=is_quiet)


class _Job:
    """Sends each result where it belongs. Those that share one file wait in `unsaved`, by their index."""

    def __init__(
        self, sources: list[Source], outputs: list[Path], is_shared: bool, journal: Journal | None, settings: str
    ) -> None:
        self._sources, self._outputs, self._journal, self._settings = sources, outputs, journal, settings
        self._is_shared = is_shared and len(sources) > 1
        self._keys: dict[int, str] = {}
        self.unsaved: dict[int, speech.Transcript] = {}
        self.failures = 0

    def resume(self, indices: range) -> list[int]:
        """Take what an earlier run finished, and return the other indices."""
        if self._journal is None:
            return list(indices)
        self._keys = {index: key_of(self._sources[index], self._settings) for index in indices}
        finished = self._journal.read()
        waiting = [index for index in indices if self._keys[index] not in finished]
        if len(waiting) < len(indices):
            print(f"{len(indices) - len(waiting)} of {len(indices)} recordings are already done", file=sys.stderr)
        for index, key in self._keys.items():
            if key in finished and (self._is_shared or not self._outputs[index].exists()):
                self._deliver(index, finished[key])
        return waiting

    def record(self, index: int, result: speech.Transcript | Exception) -> None:
        if isinstance(result, Exception):
            tqdm.write(f"skipped {label_of(self._sources[index])}: {result}", sys.stderr)
            self.failures += 1
            return
        self._deliver(index, result)
        if self._journal is not None:
            self._journal.add(self._keys[index], result)

    def finish(self, shares: list[tuple[dict[int, speech.Transcript], int]]) -> int:
        """Write the shared file from every rank's transcripts, and return the number of failures."""
        transcripts = {index: transcript for unsaved, _ in shares for index, transcript in unsaved.items()}
        if transcripts:
            speech.save_transcript([transcripts[index] for index in sorted(transcripts)], self._outputs[0])
        if failures := sum(count for _, count in shares):
            self.say_how_to_resume()
        elif self._journal is not None:
            self._journal.remove()
        return failures

    def say_how_to_resume(self) -> None:
        if self._journal is not None and self._journal.folder.exists():
            tqdm.write(f"{self._journal.folder} has what was finished. The same command does only the rest", sys.stderr)

    def _deliver(self, index: int, transcript: speech.Transcript) -> None:
        if not self._outputs:
            print(f"{speech.table_row(transcript)}\n", end="")  # In one piece, among the other ranks' output.
        elif self._is_shared:
            self.unsaved[index] = transcript
        else:
            speech.save_transcript(transcript, self._outputs[index])
