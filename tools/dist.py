"""Write every wheel to a folder."""

import argparse
import os
import shutil
from pathlib import Path


def built_wheels() -> list[Path]:
    """The wheels in the folders that Bazel lists in WHEELS."""
    return sorted(wheel for folder in os.environ["WHEELS"].split(":") for wheel in Path(folder).glob("*.whl"))


def main() -> None:
    parser = argparse.ArgumentParser(prog="dist", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    folder = parser.parse_args().folder.expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for wheel in built_wheels():
            print(shutil.copyfile(wheel, folder / wheel.name))
    except OSError as error:
        parser.exit(1, f"dist: cannot write to {folder}: {error}\n")


if __name__ == "__main__":
    main()
