"""The command line of the selftest. It imports torch only to run, so that --help is quick."""

import argparse
import importlib
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from .._packages import packages_with_kernels

if TYPE_CHECKING:
    import torch


def usable_device(name: str | None) -> "torch.device":
    """Return the device that --device names, or by default a GPU if there is one."""
    import torch

    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(f"--device {name} cannot be used here: {str(error).splitlines()[0]}") from None
    return device


def add_command(commands: "argparse._SubParsersAction[argparse.ArgumentParser]", package: str | None = None) -> None:
    """Add the subcommand `selftest`, for one package or for all. Its arguments' `run` returns the exit status."""
    parser = commands.add_parser("selftest", help="check the kernels against float64, and time them beside torch")
    parser.add_argument("--device", metavar="D", help="default: cuda if there is a GPU, else cpu")
    parser.add_argument("--json", metavar="FILE", help="also write the report there")
    parser.set_defaults(run=lambda args: _run(package, args.device, args.json))


def main(package: str) -> int:
    """`python -m PACKAGE selftest`, for a native wheel without the umbrella."""
    parser = argparse.ArgumentParser(prog=f"python -m {package}")
    add_command(parser.add_subparsers(required=True, metavar="COMMAND"), package)
    args = parser.parse_args()
    try:
        return args.run(args)
    except (OSError, ValueError, ImportError) as error:
        print(f"{package}: error:", error, file=sys.stderr)
        return 1


def _run(package: str | None, device: str | None, file: str | None) -> int:
    from ...core.atomic import atomic_write
    from .report import run

    packages = [package] if package else packages_with_kernels()
    entries = [entry for name in packages for entry in importlib.import_module("._selftest", name).ENTRIES]
    report = run(entries, usable_device(device))
    if file is not None:
        with atomic_write(Path(file).expanduser(), "w") as stream:
            stream.write(json.dumps(report, indent=2) + "\n")
    return 0 if report["passed"] else 1
