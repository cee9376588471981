"""The commands that lower an error rate and measure it. Importing this does not import torch."""

import argparse
import json

from . import speech
from ._arguments import _add_encoding, _path


def add_commands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    _add_score(commands.add_parser("score", help="count a transcript's word and character errors"))


def _add_score(score: argparse.ArgumentParser) -> None:
    sides = "a corpus, a transcript or a folder of them, or lines of id<TAB>text or of Kaldi's `id text`"
    score.add_argument("reference", type=_path, metavar="REFERENCE", help=sides)
    score.add_argument("hypothesis", type=_path, metavar="HYPOTHESIS", help="the same, or what transcribe printed")
    score.add_argument("other", type=_path, nargs="?", metavar="OTHER", help="a second system's, to compare with it")
    ways = "basic (the default) ignores letter case and punctuation, english is Whisper's, and none compares as written"
    score.add_argument("--normalize", choices=["basic", "english", "none"], default="basic", help=ways)
    score.add_argument("--json", action="store_true", help="print the report as JSON")
    _add_encoding(score, "the files")
    score.set_defaults(run=_score)


def _score(args: argparse.Namespace) -> int:
    report = speech.score(args.reference, args.hypothesis, args.other, normalize=args.normalize, encoding=args.encoding)
    print(json.dumps(report.as_dict(), indent=1) if args.json else report)
    return 0
