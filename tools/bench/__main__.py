"""Run benchmarks beside their peers, and print the tables as Markdown."""

import argparse
import importlib
import os
import platform
from collections.abc import Iterator
from pathlib import Path

import torch

from . import page
from .harness import Options, Table

NAMES = (
    "ctc",
    "transducer",
    "transducer_peers",
    "parakeet",
    "decoding",
    "estimation",
    "tuning",
    "lightconv",
    "dynamic",
    "models",
    "cpu",
    "functional",
    "files",
    "data",
    "corpus",
    "alignment",
    "transcription",
)


def hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.partition(":")[2].strip() for line in lines if "model name" in line), platform.machine())


def tables(name: str, options: Options) -> Iterator[Table]:
    return importlib.import_module(f".{name}", __package__).run(options)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("names", nargs="+", choices=NAMES)
    parser.add_argument("--device", type=torch.device, default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--threads", type=int, default=1, help="CPU threads for both sides (default: 1)")
    parser.add_argument("--quick", action="store_true", help="tiny workloads, to check that the benchmark runs")
    parser.add_argument("--chart", type=Path, metavar="PNG", help="also draw the speed-ups that have a target")
    parser.add_argument("--page", type=Path, metavar="MD", help="also write the tables into docs/benchmarks.md")
    args = parser.parse_args()
    if args.page and (args.quick or not args.page.is_file()):
        parser.error("--page needs an existing file, and real figures, so it excludes --quick")
    torch.set_num_threads(args.threads)
    torch.manual_seed(0)
    caption = f"{hardware(args.device)}, threads: {args.threads}, torch {torch.__version__}"
    print(caption, end="\n\n", flush=True)
    done: list[Table] = []
    for name in args.names:
        first = len(done)
        for table in tables(name, Options(args.device, args.quick)):
            print(table.markdown(), end="\n\n", flush=True)
            done.append(table)
        if args.page:
            settings = "".join(
                f", `{key}={os.environ[key]}`" for key in sorted(os.environ) if key.startswith("MALLOC_")
            )
            args.page.write_text(page.update(args.page.read_text(), name, done[first:], caption + settings))
    if args.chart:
        from .chart import draw

        try:
            draw(done, caption, args.chart.expanduser())
        except (OSError, ValueError) as error:
            parser.exit(1, f"bench: no chart: {error}\n")


if __name__ == "__main__":
    main()
