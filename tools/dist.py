"""Write every wheel to a folder, and beside them what each needs from a package index."""

import argparse
import os
import re
import shutil
from collections.abc import Iterator
from importlib.metadata import PackageMetadata, PathDistribution
from pathlib import Path
from zipfile import Path as ZipPath


def built_wheels() -> list[Path]:
    """The wheels in the folders that Bazel lists in WHEELS."""
    return sorted(wheel for folder in os.environ["WHEELS"].split(":") for wheel in Path(folder).glob("*.whl"))


def read_metadata(wheel: Path) -> PackageMetadata:
    return PathDistribution(ZipPath(wheel, "-".join(wheel.name.split("-")[:2]) + ".dist-info/")).metadata


def libraries(name: str, extras: list[str], ours: dict[str, PackageMetadata]) -> Iterator[str]:
    """The requirements of a distribution and of its siblings, but for the siblings themselves."""
    for line in ours[name].get_all("Requires-Dist", []):
        requirement, *extra = re.split(r"; extra == '(.*)'", line)
        if extra and extra[0] not in extras:
            continue
        sibling = re.match(r"([\w-]+)(?:\[(.*)\])?", requirement)
        if sibling and sibling[1] in ours:
            yield from libraries(sibling[1], (sibling[2] or "").split(","), ours)
        else:
            yield requirement


def write(folder: Path, wheels: list[Path]) -> None:
    """With requirements/NAME.txt installed, pip needs no index for NAME, and so cannot take a stranger's package."""
    (folder / "requirements").mkdir(parents=True, exist_ok=True)
    for wheel in wheels:
        print(shutil.copyfile(wheel, folder / wheel.name))
    ours = {metadata["Name"]: metadata for metadata in map(read_metadata, wheels)}
    for name, metadata in ours.items():
        for extras in [[], *([extra] for extra in metadata.get_all("Provides-Extra", []))]:
            lines = sorted({f"{line}\n" for line in libraries(name, extras, ours)})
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
