"""Run everything that needs a GPU, on the installed wheels. Whatever is missing or skipped is a failure."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).parents[1]
NATIVE = ["packages/ctc", "packages/cuda-lightconv"]
# The card at hand decides these.
EXCUSES = ("needs two GPUs", "needs more GPU memory")


class CheckError(Exception):
    """Why a step failed."""


def run(command: list[str], log: Path, **variables: str) -> str:
    """Return the output, which also goes to `log`."""
    with log.open("w") as stream:
        status = subprocess.call(command, cwd=ROOT, env=os.environ | variables, stdout=stream, stderr=stream)
    if status:
        raise CheckError(f"exit status {status}; see {log}")
    return log.read_text(errors="replace")


def count_passes(report: Path) -> str:
    """Describe pytest's JUnit report, if tests ran and none skipped without an excuse."""
    cases = list(ElementTree.parse(report).iter("testcase"))
    reasons = [skip.get("message", "") for case in cases for skip in case.iter("skipped")]
    if unexcused := sorted(set(reasons) - set(EXCUSES)):
        raise CheckError(f"tests were skipped: {'; '.join(unexcused)}")
    if len(cases) == len(reasons):
        raise CheckError("no test ran")
    return f"{len(cases) - len(reasons)} passed" + "".join(f", {reasons.count(r)} {r}" for r in sorted(set(reasons)))


def pytest(args: argparse.Namespace, report: Path, *arguments: str) -> list[str]:
    workers = [f"-n{args.workers}"] if args.workers else []
    return [sys.executable, "-m", "pytest", "-q", "-pno:cacheprovider", f"--junitxml={report}", *workers, *arguments]


def selftest(args: argparse.Namespace, log: Path) -> str:
    report = log.with_suffix(".json")
    run([sys.executable, "-m", "tensorwrench", "selftest", "--device=cuda", f"--json={report}"], log)
    return f"see {report}"


def tests(args: argparse.Namespace, log: Path) -> str:
    report = log.with_suffix(".xml")
    files = [
        str(path.relative_to(ROOT))
        for path in sorted(ROOT.glob("packages/*/tests/**/test_*.py"))
        if str(path.relative_to(ROOT)).startswith(tuple(NATIVE)) or re.search(r"\bdevice\b", path.read_text())
    ]
    run(pytest(args, report, "-m", "gpu", *files), log, OMP_NUM_THREADS="1")
    return count_passes(report)


def sanitizer(tool: str, args: argparse.Namespace, log: Path) -> str:
    program, report = shutil.which("compute-sanitizer"), log.with_suffix(".xml")
    if program is None:
        raise CheckError("compute-sanitizer, from the CUDA toolkit, is not on PATH")
    # Only our kernels are watched. torch's cache would put many tensors in one allocation, and hide their bounds.
    watch = [program, f"--tool={tool}", "--error-exitcode=1", "--target-processes=all", "--kernel-name=kns=2tw4cuda"]
    command = watch + pytest(args, report, "-m", "gpu and small", *NATIVE)
    run(command, log, PYTORCH_NO_CUDA_MEMORY_CACHING="1", OMP_NUM_THREADS="1")
    return count_passes(report)


def benchmarks(args: argparse.Namespace, log: Path) -> str:
    output = run([sys.executable, "-m", "tools.bench", "ctc", "lightconv", "dynamic", "--device=cuda"], log)
    return f"{output.count('(missed)')} targets missed; see {log}"


def demo(args: argparse.Namespace, log: Path) -> str:
    folder = log.with_suffix("")
    shutil.rmtree(folder, ignore_errors=True)
    data = [f"--{part}={args.corpus.resolve() / part}.csv" for part in ("train", "test") if args.corpus]
    output = run([sys.executable, "-m", "tensorwrench", "demo", "--device=cuda", f"--out={folder}", *data], log)
    if "lightconv cuda, ctc cuda" not in output:
        raise CheckError(f"it did not run on the CUDA kernels; see {log}")
    accuracy = float(re.findall(r"word accuracy\D*([\d.]+)%", output)[-1])
    if accuracy < 95:
        raise CheckError(f"word accuracy {accuracy}%, under 95%")
    return f"word accuracy {accuracy}%"


STEPS: dict[str, Callable[[argparse.Namespace, Path], str]] = {
    "selftest": selftest,
    "tests": tests,
    "memcheck": partial(sanitizer, "memcheck"),
    "racecheck": partial(sanitizer, "racecheck"),
    "benchmarks": benchmarks,
    "demo": demo,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.gpu_check", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("gpu-check"), metavar="DIR", help="for logs and reports")
    parser.add_argument("--corpus", type=Path, metavar="DIR", help="holds train.csv and test.csv, for the demo")
    parser.add_argument("--workers", type=int, metavar="N", help="test processes, with pytest-xdist")
    parser.add_argument("--only", nargs="+", choices=STEPS, help="a partial run, whose status is at best 2")
    args = parser.parse_args()
    if "TENSORWRENCH_BACKEND" in os.environ:
        parser.error("unset TENSORWRENCH_BACKEND, which would choose what is checked")
    args.out.mkdir(parents=True, exist_ok=True)
    chosen, failed = [name for name in STEPS if name in (args.only or STEPS)], []
    for name in chosen:
        start = time.monotonic()
        try:
            verdict = "ok, " + STEPS[name](args, args.out.resolve() / f"{name}.log")
        except CheckError as error:
            verdict = f"FAILED, {error}"
            failed.append(name)
        print(f"{name} ({time.monotonic() - start:.0f} s): {verdict}", flush=True)
    left_out = [name for name in STEPS if name not in chosen]
    print(f"FAILED: {', '.join(failed)}" if failed else f"NOT RUN: {', '.join(left_out)}" if left_out else "PASSED")
    return 1 if failed else 2 if left_out else 0


if __name__ == "__main__":
    sys.exit(main())
