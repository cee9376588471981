"""Run ruff, clang-format or mypy over the repository. With --fix, the first two rewrite files."""

import argparse
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

FOLDERS = ("packages", "tests", "third_party", "tools")


def files(*suffixes: str) -> list[str]:
    """Listed one by one, because Bazel's runfiles are links, which the linters' own searches skip."""
    found = [*Path().glob("*"), *(path for folder in FOLDERS for path in Path(folder).rglob("*"))]
    return sorted(str(path) for path in found if path.suffix in suffixes)


def commands(linter: str, fix: bool) -> Iterator[list[str]]:
    installed = Path(os.environ["LINTERS"])
    if linter == "ruff":
        ruff = [str(installed / "bin/ruff"), "--config=ruff.toml"]
        yield [*ruff, "check", "--no-cache", *(["--fix"] if fix else []), *files(".py", ".pyi")]
        yield [*ruff, "format", "--no-cache", *([] if fix else ["--diff"]), *files(".py", ".pyi")]
    elif linter == "clang-format":
        mode = ["-i"] if fix else ["--dry-run", "-Werror"]
        yield [str(installed / "clang_format/data/bin/clang-format"), *mode, *files(".cpp", ".h", ".cu", ".cuh")]
    else:
        # A stub hides the module beside it, and mypy refuses to be given both.
        sources = [
            name
            for name in files(".py", ".pyi")
            if "tests" not in Path(name).parts and name != "conftest.py" and not Path(name + "i").exists()
        ]
        yield [sys.executable, "-m", "mypy", "--cache-dir=/dev/null", *sources]


def main() -> int:
    linters = ("ruff", "clang-format", "mypy")
    parser = argparse.ArgumentParser(prog="lint", description=__doc__)
    parser.add_argument("--only", choices=linters)
    parser.add_argument("--fix", action="store_true")
    args = parser.parse_args()
    os.chdir(os.environ.get("BUILD_WORKSPACE_DIRECTORY", "."))
    os.environ["MYPYPATH"] = os.pathsep.join(sorted(map(str, Path().glob("packages/*/src"))))
    chosen = [args.only] if args.only else linters[:2] if args.fix else linters
    return max(abs(subprocess.run(command).returncode) for name in chosen for command in commands(name, args.fix))


if __name__ == "__main__":
    sys.exit(main())
