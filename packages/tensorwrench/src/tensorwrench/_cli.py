"""The `tensorwrench` command. Each subcommand imports what it needs, so that --help is quick."""

import argparse
import io
import os
import pickle
import sys
from collections.abc import Sequence

from . import _accuracy_commands, _speech_commands
from ._arguments import _add_encoding, _add_sound_options, _count, _path, _positive
from .native._selftest import command as selftest
from .native._selftest.command import usable_device


def _demo(args: argparse.Namespace) -> int:
    if (args.train is None) != (args.test is None):
        raise ValueError("--train and --test go together; give both, or neither for synthetic audio")
    from ._demo import main as demo

    demo.run(args.train and (args.train, args.test), args.out, args.epochs, usable_device(args.device), args.encoding)
    return 0


def _info(args: argparse.Namespace) -> int:
    from .entrypoints.info import get_install_info

    for name, value in get_install_info().items():
        print(f"{name}: {value}")
    return 0


def _inspect(args: argparse.Namespace) -> int:
    from ._inspect import describe

    print(describe(args.file))
    return 0


def _pack(args: argparse.Namespace) -> int:
    import torch

    from .data import get_auto_num_cpus
    from .speech import pack_corpus

    rank, world_size = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))  # Set by torchrun.
    cpus = min(16, get_auto_num_cpus() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
    torch.set_num_threads(1)  # As in a worker, so that their number cannot change a value.
    summary = pack_corpus(
        args.corpus,
        args.output,
        features=args.features,
        sample_rate=args.sample_rate,
        track=args.track,
        channel=args.channel,
        workers=(cpus if cpus > 1 else 0) if args.workers is None else args.workers,
        skip_bad=args.skip_bad,
        overwrite=args.overwrite,
        verbose=True,
        shard=(rank, world_size) if world_size > 1 else None,
        encoding=args.encoding,
    )
    print(f"{summary}\n", end="")  # In one piece, among the other ranks' output.
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tensorwrench", description="A toolkit for variable-length sequences.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    _speech_commands.add_commands(commands)
    _accuracy_commands.add_commands(commands)

    demo = commands.add_parser("demo", help="train and score a small speech recogniser")
    demo.add_argument("--train", type=_path, metavar="CORPUS", help="as for pack (default: synthetic audio)")
    demo.add_argument("--test", type=_path, metavar="CORPUS", help="the recordings to score")
    demo.add_argument("--out", type=_path, default="demo-output", metavar="DIR", help="default: %(default)s")
    demo.add_argument("--epochs", type=_positive, default=20, metavar="N", help="default: %(default)s")
    demo.add_argument("--device", metavar="D", help="default: cuda if there is a GPU, else cpu")
    _add_encoding(demo, "both corpora")
    demo.set_defaults(run=_demo)

    pack = commands.add_parser("pack", help="store a speech corpus's ids, texts and features in an HDF5 file")
    layouts = "a CSV, TSV, NeMo or SpeechBrain manifest, lhotse's cuts, a Kaldi data folder or a LibriSpeech tree"
    pack.add_argument("corpus", type=_path, metavar="CORPUS", help=layouts)
    pack.add_argument("-o", "--output", type=_path, required=True, metavar="FILE.h5", help="FILE-RANK.h5 in torchrun")
    pack.add_argument("--sample-rate", type=_positive, default=16000, metavar="N", help="default: %(default)s")
    pack.add_argument("--features", choices=["log-mel", "waveform"], default="log-mel", help="default: %(default)s")
    _add_sound_options(pack)
    pack.add_argument("--workers", type=_count, metavar="N", help="default: one for each CPU, up to 16")
    pack.add_argument("--skip-bad", action="store_true", help="name and leave out unreadable rows, instead of stopping")
    pack.add_argument("--overwrite", action="store_true", help="replace FILE.h5 if it exists")
    _add_encoding(pack, "the corpus")
    pack.set_defaults(run=_pack)

    commands.add_parser("info", help="show versions, and which kernels run").set_defaults(run=_info)

    selftest.add_command(commands)

    inspect = commands.add_parser("inspect", help="list a dataset's or checkpoint's entries, without loading values")
    inspect.add_argument("file", type=_path, metavar="FILE")
    inspect.set_defaults(run=_inspect)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)  # Progress shows through a pipe too.
    try:
        return args.run(args)
    except (OSError, ValueError, ImportError, MemoryError, pickle.UnpicklingError) as error:
        print("tensorwrench: error:", " ".join(str(error).splitlines()), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
