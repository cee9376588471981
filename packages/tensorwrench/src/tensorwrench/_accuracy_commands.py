"""The commands that lower an error rate and measure it. Importing this does not import torch."""

import argparse
import json
import sys

from . import speech
from ._arguments import _add_encoding, _count, _path, _positive
from ._speech_commands import _add_model_options
from .native._selftest.command import usable_device


def add_commands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    _add_lm(commands.add_parser("lm", help="estimate an n-gram language model from text"))
    _add_tune(commands.add_parser("tune", help="find the weights of a language model that give the fewest errors"))
    _add_score(commands.add_parser("score", help="count a transcript's word and character errors"))


def _add_lm(lm: argparse.ArgumentParser) -> None:
    texts = "files with a sentence on each line, plain or compressed, or corpora with transcripts"
    lm.add_argument("texts", type=_path, nargs="+", metavar="TEXT", help=texts)
    forms = "ends in .arpa, .arpa.gz, .arpa.bz2 or .arpa.xz, or in .ngrams for a form that opens at once"
    lm.add_argument("-o", "--output", type=_path, required=True, metavar="OUT", help=forms)
    lm.add_argument("--order", type=_positive, default=4, metavar="N", help="up to 10 (default: %(default)s)")
    counts = "for each order from 1, drop the n-grams that occur at most this often, as in 0 0 1 (default: drop none)"
    lm.add_argument("--prune", type=_count, nargs="+", default=(), metavar="N", help=counts)
    prose = "take TEXT as prose: split it into sentences, and spell it as this CTC model does"
    lm.add_argument("--model", metavar="NAME", help=prose)
    lm.add_argument("--language", metavar="L", help="as for transcribe")
    _add_encoding(lm, "TEXT")
    lm.set_defaults(run=_lm)


def _lm(args: argparse.Namespace) -> int:
    options = {"model": args.model, "language": args.language, "encoding": args.encoding}
    _print(speech.estimate_lm(args.texts, args.output, args.order, args.prune, verbose=True, **options))
    return 0


def _add_tune(tune: argparse.ArgumentParser) -> None:
    tune.add_argument("corpus", type=_path, metavar="CORPUS", help="recordings with transcripts, as for pack")
    tune.add_argument("--lm", type=_path, required=True, metavar="FILE", help="an n-gram language model")
    _add_model_options(tune, "CTC model", speech.DEFAULT_ALIGNMENT_MODEL)
    tune.add_argument("--beam", type=_positive, default=100, metavar="N", help="the search's width (default: 100)")
    _add_normalize(tune)
    _add_encoding(tune, "the corpus and an ARPA file")
    tune.set_defaults(run=_tune)


def _tune(args: argparse.Namespace) -> int:
    names = ("normalize", "vad", "track", "channel", "encoding", "language", "dtype")
    options = {name: getattr(args, name) for name in names}
    options["device"] = usable_device(args.device)
    _print(speech.tune(args.corpus, args.model, args.lm, beam_width=args.beam, verbose=True, **options))
    return 0


def _add_normalize(command: argparse.ArgumentParser) -> None:
    ways = "basic (the default) ignores letter case and punctuation, english is Whisper's, and none compares as written"
    command.add_argument("--normalize", choices=["basic", "english", "none"], default="basic", help=ways)


def _add_score(score: argparse.ArgumentParser) -> None:
    sides = "a corpus, a transcript or a folder of them, or lines of id<TAB>text or of Kaldi's `id text`"
    score.add_argument("reference", type=_path, metavar="REFERENCE", help=sides)
    score.add_argument("hypothesis", type=_path, metavar="HYPOTHESIS", help="the same, or what transcribe printed")
    score.add_argument("other", type=_path, nargs="?", metavar="OTHER", help="a second system's, to compare with it")
    _add_normalize(score)
    score.add_argument("--json", action="store_true", help="print the report as JSON")
    _add_encoding(score, "the files")
    score.set_defaults(run=_score)


def _score(args: argparse.Namespace) -> int:
    report = speech.score(args.reference, args.hypothesis, args.other, normalize=args.normalize, encoding=args.encoding)
    _print(json.dumps(report.as_dict(), indent=1) if args.json else report)
    return 0


def _print(report: object) -> None:
    """A report quotes words, which a pipe on Windows may have no bytes for."""
    encoding = sys.stdout.encoding or "utf-8"
    print(str(report).encode(encoding, "backslashreplace").decode(encoding))
