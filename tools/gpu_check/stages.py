"""The stages of the check on a GPU. Each returns a summary if it passed, and raises `CheckError` if not."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).parents[2]


class CheckError(Exception):
    """Why a stage failed."""


@dataclass(frozen=True)
class Stage:
    """One run of a stage: its settings, and the folder that becomes its archive."""

    folder: Path
    device: str  # "cuda", or "cpu" for a rehearsal.
    deadline: float  # By time.monotonic().
    workers: int
    corpus: Path | None = None

    def run(self, name: str, command: list[str], **variables: str) -> str:
        """Run a command until the stage's deadline, and return its output, which is kept as `name`.log."""
        log = self.folder / f"{name}.log"
        environment = os.environ | {"PYTHONUNBUFFERED": "1"} | variables
        with log.open("w") as stream:
            process = subprocess.Popen(
                command, cwd=ROOT, env=environment, stdout=stream, stderr=stream, process_group=0
            )
            try:
                problem = process.wait(self.deadline - time.monotonic()) and f"exit status {process.returncode}"
            except subprocess.TimeoutExpired:
                problem = "out of time"
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)  # With its workers, which would keep the GPU's memory.
                    process.wait()
        output = log.read_text(errors="replace")
        if problem:
            raise CheckError("\n    ".join([f"{problem}. {log.name} ends with:", *output.splitlines()[-12:]]))
        return output

    def pytest(self, name: str, markers: str, workers: int, wrapper: list[str], **variables: str) -> str:
        """Run the GPU's tests that have these markers."""
        report = self.folder / f"{name}.xml"
        options = ["-q", "-pno:cacheprovider", "-pxdist.plugin", f"-p{__package__}.selection", f"-n{workers}"]
        options += [f"--check-device={self.device}", "-m", markers, f"--junitxml={report}"]
        command = [*wrapper, sys.executable, "-m", "pytest", *options, *test_files()]
        # The machine's own plugins could change which tests run, and in what order.
        self.run(name, command, OMP_NUM_THREADS="1", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", **variables)
        return count_passes(report)


def test_files() -> list[str]:
    """Those of the packages with CUDA kernels, and those of the others that take the `device` fixture or name a GPU."""
    return [
        str(path.relative_to(ROOT))
        for package in sorted(ROOT.glob("packages/*"))
        for path in sorted(package.glob("tests/test_*.py"))
        if any(package.glob("csrc/**/*.cu"))
        or re.search(r"def test_\w+\([^)]*\bdevice\b|needs a GPU", path.read_text())
    ]


def count_passes(report: Path) -> str:
    """Describe pytest's JUnit report, if tests ran and none skipped for lack of a GPU."""
    cases = list(ElementTree.parse(report).iter("testcase"))
    reasons = Counter(skip.get("message", "") for case in cases for skip in case.iter("skipped"))
    if "needs a GPU" in reasons:
        raise CheckError(f"{reasons['needs a GPU']} tests found no GPU")
    if len(cases) == reasons.total():
        raise CheckError("no test ran")
    skips = "".join(f", {count} skipped ({reason})" for reason, count in sorted(reasons.items()))
    return f"{len(cases) - reasons.total()} passed{skips}"


def selftest(stage: Stage) -> str:
    options = [f"--device={stage.device}", f"--json={stage.folder / 'selftest.json'}"]
    return stage.run("selftest", [sys.executable, "-m", "tensorwrench", "selftest", *options]).splitlines()[-1]


def benchmarks(stage: Stage) -> str:
    options = [f"--device={stage.device}", *(["--quick"] if stage.device == "cpu" else [])]
    output = stage.run(
        "benchmarks", [sys.executable, "-m", "tools.bench", "ctc", "transducer", "lightconv", "dynamic", *options]
    )
    return f"{output.count('(missed)')} targets missed"


def tests(stage: Stage) -> str:
    together = stage.pytest("tests", "not large_memory", stage.workers, [])
    return f"{together}; one at a time, {stage.pytest('large-memory', 'large_memory', 0, [])}"


def demo(stage: Stage) -> str:
    folder = stage.folder.with_name("demo-output")  # Beside the archive's folder, since it holds the packed corpus.
    data = [f"--{part}={stage.corpus / part}.csv" for part in ("train", "test") if stage.corpus]
    options = [f"--device={stage.device}", f"--out={folder}", *data]
    output = stage.run("demo", [sys.executable, "-m", "tensorwrench", "demo", *options])
    kernels = re.findall(r"kernels on .*", output)[0]
    if "pytorch" in kernels:
        raise CheckError(f"it ran on the fallback: {kernels}")
    accuracy = float(re.findall(r"word accuracy\D*([\d.]+)%", output)[-1])
    if accuracy < 95:
        raise CheckError(f"word accuracy {accuracy}%, under 95%")
    return f"word accuracy {accuracy}%, {kernels}"


def sanitizer(tool: str, stage: Stage) -> str:
    markers = "small and not large_memory"
    if stage.device == "cpu":
        return f"{stage.pytest(tool, markers, stage.workers, [])}, with no sanitizer"
    program = shutil.which("compute-sanitizer")
    if program is None:
        raise CheckError("compute-sanitizer, from the CUDA toolkit, is not on PATH")
    # Only our kernels are watched. torch's cache would put many tensors in one allocation, and hide their bounds.
    watch = [program, f"--tool={tool}", "--error-exitcode=1", "--target-processes=all", "--kernel-name=kns=2tw4cuda"]
    return stage.pytest(tool, markers, stage.workers, watch, PYTORCH_NO_CUDA_MEMORY_CACHING="1")


# The most telling first.
STAGES: dict[str, Callable[[Stage], str]] = {
    "selftest": selftest,
    "benchmarks": benchmarks,
    "tests": tests,
    "demo": demo,
    "memcheck": partial(sanitizer, "memcheck"),
    "racecheck": partial(sanitizer, "racecheck"),
}
