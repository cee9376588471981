"""Install the tensorwrench wheels in this script's folder into the Python that runs it.

Other libraries come from pip's package index. Our own packages never do, since anyone may register their names there.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from importlib.metadata import PackageMetadata, PathDistribution
from pathlib import Path
from zipfile import Path as ZipPath

_REQUIREMENT = re.compile(r"([\w-]+)(?:\[(.*)\])?")


def read_metadata(wheel: Path) -> PackageMetadata:
    return PathDistribution(ZipPath(wheel, "-".join(wheel.name.split("-")[:2]) + ".dist-info/")).metadata


def distributions(wheels: Iterable[Path]) -> dict[str, PackageMetadata]:
    """The metadata of each distribution's highest version, by name."""
    in_order = sorted(wheels, key=lambda wheel: [int(part) for part in re.findall(r"\d+", wheel.name.split("-")[1])])
    return {metadata["Name"]: metadata for metadata in map(read_metadata, in_order)}


def requirements(name: str, extras: list[str], ours: dict[str, PackageMetadata]) -> Iterator[str]:
    """Everything that a distribution needs, itself included. Each of ours is given by its bare name."""
    yield name
    for line in ours[name].get_all("Requires-Dist", []):
        requirement, *extra = re.split(r"; extra == '(.*)'", line)
        if extra and extra[0] not in extras:
            continue
        sibling = _REQUIREMENT.match(requirement)
        if sibling and sibling[1] in ours:
            yield from requirements(sibling[1], (sibling[2] or "").split(","), ours)
        else:
            yield requirement


def pip_commands(folder: Path, requests: list[str]) -> list[list[str]]:
    """The arguments of `pip install` for the libraries, and then for our wheels."""
    ours = distributions(folder.glob("tensorwrench*.whl"))
    if "tensorwrench" not in ours:
        raise ValueError(f"{folder} has no tensorwrench wheels; run the copy of this script that //:dist wrote")
    needed: set[str] = set()
    for request in requests or [f"tensorwrench[{','.join(ours['tensorwrench'].get_all('Provides-Extra', []))}]"]:
        match = _REQUIREMENT.fullmatch(request.lower().replace("_", "-").replace(" ", ""))
        if not match or match[1] not in ours:
            raise ValueError(f"NAME must be one of {', '.join(sorted(ours))}, got {request!r}")
        extras, offered = match[2].split(",") if match[2] else [], ours[match[1]].get_all("Provides-Extra", [])
        if not set(extras) <= set(offered):
            raise ValueError(f"the extras of {match[1]} are: {', '.join(offered) or 'none'}; got {request!r}")
        needed.update(requirements(match[1], extras, ours))
    pinned = [f"{name}=={ours[name]['Version']}" for name in sorted(needed & ours.keys())]
    # Without --force-reinstall, pip would keep another build that has the same version.
    local = ["--no-index", "--find-links", str(folder), "--no-deps", "--force-reinstall"]
    return [sorted(needed - ours.keys()), [*local, *pinned]]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    names = "such as tensorwrench-ctc or 'tensorwrench[all]' (default: everything, with every extra)"
    parser.add_argument("names", nargs="*", metavar="NAME", help=names)
    try:
        commands = pip_commands(Path(__file__).absolute().parent, parser.parse_args().names)
    except ValueError as error:
        parser.error(str(error))
    for arguments in commands:
        if status := subprocess.call([sys.executable, "-m", "pip", "install", *arguments]):
            return status
    return 0


if __name__ == "__main__":
    sys.exit(main())
