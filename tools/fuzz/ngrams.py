"""Fuzz the readers of language models, and the search, under the address and undefined-behaviour sanitizers.

Run `python -m tools.fuzz.ngrams` in the repository, with g++, pybind11 and tensorwrench-decoding installed.
"""

import argparse
import importlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCES = Path(__file__).parents[2] / "packages/decoding/csrc"
COMMON = Path(__file__).parents[2] / "packages/native/csrc"


def _output(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def build(folder: Path) -> None:
    """Compile the decoder alone, as one unit, into the module `sanitized`."""
    sources = [*sorted(SOURCES.glob("*.cpp")), COMMON / "common/cpu/interrupt.cpp", COMMON / "common/cpu/pages.cpp"]
    includes = "".join(f'#include "{source}"\n' for source in sources)
    (folder / "all.cpp").write_text(includes)
    flags = ["-std=c++17", "-g1", "-shared", "-fPIC", "-fvisibility=hidden", "-fno-strict-aliasing", f"-I{SOURCES}"]
    flags += ["-fsanitize=address,undefined", "-fno-sanitize=vptr", "-fno-sanitize-recover=all"]
    flags += ["-DTW_MODULE=sanitized", "-D_GLIBCXX_ASSERTIONS", f"-I{COMMON}"]
    flags += _output(sys.executable, "-m", "pybind11", "--includes").split()
    subprocess.run(["g++", *flags, folder / "all.cpp", "-o", folder / "sanitized.so"], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20_000, help="inputs for each reader (default: 20000)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--built", help="a folder that holds the module, for the process that has the sanitizer loaded")
    args = parser.parse_args()
    if args.built:
        sys.path.insert(0, args.built)
        compiled = importlib.import_module("tensorwrench.decoding._C")
        for name, value in vars(importlib.import_module("sanitized")).items():
            if isinstance(value, type):
                setattr(compiled, name, value)
        print(dict(importlib.import_module("packages.decoding.tests.fuzz_ngrams").fuzz(args.rounds, args.seed)))
        return
    with tempfile.TemporaryDirectory() as folder:
        build(Path(folder))
        runtimes = " ".join(_output("g++", f"-print-file-name={name}") for name in ("libasan.so", "libstdc++.so"))
        options = "detect_leaks=0:alloc_dealloc_mismatch=0"  # Importing torch trips both.
        environment = {**os.environ, "LD_PRELOAD": runtimes, "ASAN_OPTIONS": options, "PYTHONMALLOC": "malloc"}
        command = [sys.executable, "-m", "tools.fuzz.ngrams", *sys.argv[1:], "--built", folder]
        sys.exit(subprocess.run(command, env=environment, check=False).returncode)


if __name__ == "__main__":
    main()
