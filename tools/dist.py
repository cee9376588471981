"""Write every wheel to a folder, with a script that installs them."""

import argparse
import os
import shutil
from pathlib import Path

from . import install


def built_wheels() -> list[Path]:
    """The wheels in the folders that Bazel lists in WHEELS."""
    return sorted(wheel for folder in os.environ["WHEELS"].split(":") for wheel in Path(folder).glob("*.whl"))


def write(folder: Path, wheels: list[Path]) -> None:
    """requirements/NAME.txt lists NAME's libraries, for installers other than pip."""
    (folder / "requirements").mkdir(parents=True, exist_ok=True)
    for file in [*wheels, Path(install.__file__)]:
        print(shutil.copyfile(file, folder / file.name))
    ours = install.distributions(wheels)
    for name, metadata in ours.items():
        for extras in [[], *([extra] for extra in metadata.get_all("Provides-Extra", []))]:
            lines = [f"{line}\n" for line in sorted(set(install.requirements(name, extras, ours)) - ours.keys())]
            (folder / "requirements" / f"{'-'.join([name, *extras])}.txt").write_text("".join(lines))


def main() -> None:
    parser = argparse.ArgumentParser(prog="dist", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    folder = parser.parse_args().folder.expanduser()
    try:
        write(folder, built_wheels())
    except OSError as error:
        parser.exit(1, f"dist: cannot write to {folder}: {error}\n")


if __name__ == "__main__":
    main()
