"""Check the kernels on a GPU, in stages. Each has a time limit, and leaves one archive of its logs and reports."""

import argparse
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

from .stages import STAGES, CheckError, Stage

TIME_LIMIT = 450  # Seconds for each stage, which leaves room in a machine's limit of ten minutes for a command.


def run_stage(name: str, args: argparse.Namespace) -> bool:
    """Run one stage, print its verdict, write its archive, and return whether it passed."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, start = Path(scratch, name), time.monotonic()
        folder.mkdir()
        stage = Stage(folder, args.device, start + args.time_limit, args.workers, args.corpus and args.corpus.resolve())
        try:
            passed, summary = True, STAGES[name](stage)
        except CheckError as error:
            passed, summary = False, str(error)
        verdict = (
            f"{name} on {args.device} ({time.monotonic() - start:.0f} s): {'ok' if passed else 'FAILED'}, {summary}"
        )
        (folder / "verdict.txt").write_text(verdict + "\n")
        shutil.make_archive(str(args.out / name), "gztar", scratch, name)
    print(verdict, flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(prog="check", description=__doc__)
    parser.add_argument("stages", nargs="*", metavar="STAGE", help=f"default: {' '.join(STAGES)}")
    parser.add_argument("--out", type=Path, default=Path("gpu-check"), metavar="DIR", help="gets STAGE.tar.gz")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="cpu rehearses the check")
    parser.add_argument("--corpus", type=Path, metavar="DIR", help="holds train.csv and test.csv, for the demo")
    workers = min(8, len(os.sched_getaffinity(0)))
    parser.add_argument("--workers", type=int, default=workers, metavar="N", help="of tests (default: %(default)s)")
    parser.add_argument("--time-limit", type=float, default=TIME_LIMIT, metavar="S", help="default: %(default)s s")
    args = parser.parse_args()
    if unknown := [name for name in args.stages if name not in STAGES]:
        parser.error(f"there is no stage {unknown[0]!r}; choose from {', '.join(STAGES)}")
    if "TENSORWRENCH_BACKEND" in os.environ:
        parser.error("unset TENSORWRENCH_BACKEND, which would choose what is checked")
    args.out.mkdir(parents=True, exist_ok=True)
    chosen = args.stages or list(STAGES)
    failed = [name for name in chosen if not run_stage(name, args)]
    print(f"FAILED: {', '.join(failed)}" if failed else f"PASSED on {args.device}: {', '.join(chosen)}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
