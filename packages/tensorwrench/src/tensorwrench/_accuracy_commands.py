"""The commands that lower an error rate and measure it. Importing this does not import torch."""

import argparse
import json

from . import speech
from ._arguments import _add_encoding, _path


def add_commands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    _add_score(commands.add_parser("score", help="count a transcript's word and character errors"))


def _add_score(score: argparse.ArgumentParser) -> None:
    score.add_argument("reference", type=_path, metavar="REFERENCE", help="lines of id<TAB>text, or Kaldi's `id text`")
    score.add_argument("hypothesis", type=_path, metavar="HYPOTHESIS", help="the same, or what transcribe printed")
    score.add_argument("--json", action="store_true", help="print the report as JSON")
    _add_encoding(score, "both files")
    score.set_defaults(run=_score)


def _score(args: argparse.Namespace) -> int:
    report = speech.score(args.reference, args.hypothesis, encoding=args.encoding)
    print(json.dumps(report.as_dict(), indent=1) if args.json else report)
    return 0
