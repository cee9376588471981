"""Copy a package, and the packages it needs, so that DIR is their parent package."""

import argparse
import hashlib
import json
import re
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

from .dist import built_wheels
from .install import read_metadata

RECORD = "VENDORED.json"
RECORD_VERSION = 1
BUILD_FILE = "BUILD.bazel"
LICENCE = "LICENSE.tensorwrench"


class VendorError(Exception):
    pass


@dataclass
class Distribution:
    version: str
    siblings: list[str]  # Areas.
    requires: list[str]  # Everything else that pip must install.
    files: dict[str, bytes] = field(default_factory=dict)  # By path under DIR.


def read_wheels(wheels: list[Path]) -> dict[str, Distribution]:
    """Return each area's content. A native one gets the compiled module of every Python and machine."""
    found: dict[str, Distribution] = {}
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            content = {name: archive.read(name) for name in archive.namelist()}
        metadata = read_metadata(wheel)
        needs = [line for line in metadata.get_all("Requires-Dist", []) if "extra ==" not in line]
        siblings = [match[1] for line in needs if (match := re.match(r"tensorwrench-([a-z-]+)", line))]
        others = [line for line in needs if not line.startswith("tensorwrench")]
        area = metadata["Name"].removeprefix("tensorwrench-")
        files = found.setdefault(area, Distribution(metadata["Version"], siblings, others)).files
        licences = {Path(n).name: c for n, c in content.items() if ".dist-info/licenses/" in n}
        files.update({LICENCE: licences.pop("LICENSE"), **licences})
        files.update({n.removeprefix("tensorwrench/"): c for n, c in content.items() if n.startswith("tensorwrench/")})
    return found


def with_siblings(areas: set[str], known: dict[str, Distribution]) -> set[str]:
    wider = areas.union(*(known[area].siblings for area in areas))
    return areas if wider == areas else with_siblings(wider, known)


def build_file(areas: dict[str, Distribution]) -> bytes:
    """Return a BUILD file with a `py_library` for each area. The user's own targets add the third-party libraries."""
    lines = [
        "# Written by tensorwrench's vendoring tool.",
        'load("@rules_python//python:py_library.bzl", "py_library")',
        "",
        'package(default_visibility = ["//visibility:public"])',
    ]
    for area, package in areas.items():
        attributes = {
            "srcs": [name for name in package.files if name.endswith(".py")],
            "data": [name for name in package.files if name.endswith((".pyi", ".so", "py.typed"))],
            "deps": [f":{sibling}" for sibling in package.siblings],
        }
        lines += ["", "py_library(", f'    name = "{area}",']
        for attribute, values in attributes.items():
            if values:
                lines += [f"    {attribute} = [", *(f'        "{value}",' for value in sorted(values)), "    ],"]
        lines.append(")")
    return "\n".join([*lines, ""]).encode()


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def read_record(folder: Path) -> dict:
    path = folder / RECORD
    if not path.exists():
        return {"packages": {}, "files": {}}
    record = json.loads(path.read_text())
    if record.get("format_version") != RECORD_VERSION:
        raise VendorError(f"{path} has format {record.get('format_version')}; this tool reads format {RECORD_VERSION}")
    return record


def foreign_paths(folder: Path, files: dict[str, bytes], recorded: dict[str, str]) -> list[str]:
    """What a copy would overwrite, delete or shadow, although this tool did not write it."""
    changed = [
        name
        for name in {*files, *recorded}
        if (folder / name).is_file()
        and (content := (folder / name).read_bytes()) != files.get(name)
        and digest(content) != recorded.get(name)
    ]
    new_folders = {n.split("/")[0] for n in files if "/" in n} - {n.split("/")[0] for n in recorded}
    taken = [name for top in new_folders for name in (top, f"{top}.py") if (folder / name).exists()]
    return sorted(changed + taken)


def vendor(area: str, folder: Path, wheels: list[Path], force: bool = False, bazel: bool = False) -> dict:
    """Copy `area` into `folder`, refreshing whatever was vendored there before, and return the new record."""
    known = read_wheels(wheels)
    if area not in known:
        raise VendorError(f"AREA is {area!r}; it must be one of {', '.join(sorted(known))}")
    before = read_record(folder)
    chosen = {name: known[name] for name in sorted(with_siblings({area, *before["packages"]}, known))}
    files = {name: content for package in chosen.values() for name, content in package.files.items()}
    if bazel or BUILD_FILE in before["files"]:
        files[BUILD_FILE] = build_file(chosen)
    if not force and (foreign := foreign_paths(folder, files, before["files"])):
        raise VendorError(f"{folder} holds your own or edited {', '.join(foreign)}; use another DIR, or --force")
    for name in before["files"].keys() - files.keys():
        (folder / name).unlink(missing_ok=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).unlink(missing_ok=True)  # Writing into a loaded module would crash its process.
        (folder / name).write_bytes(content)
    record = {
        "format_version": RECORD_VERSION,
        "packages": {name: package.version for name, package in chosen.items()},
        "requires": sorted({line for package in chosen.values() for line in package.requires}),
        "files": {name: digest(files[name]) for name in sorted(files)},
    }
    (folder / RECORD).write_text(json.dumps(record, indent=2) + "\n")
    return record


def main() -> None:
    parser = argparse.ArgumentParser(prog="vendor", description=__doc__)
    parser.add_argument("area", metavar="AREA", help="a folder's name under packages/")
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.add_argument("--force", action="store_true", help="overwrite files that this tool did not write")
    parser.add_argument("--bazel", action="store_true", help="also write BUILD.bazel, for rules_python")
    args = parser.parse_args()
    try:
        record = vendor(args.area, args.folder.expanduser(), built_wheels(), args.force, args.bazel)
    except (VendorError, OSError, json.JSONDecodeError) as error:
        parser.exit(1, f"vendor: {error}\n")
    print(f"{args.folder} holds", ", ".join(f"{name} {version}" for name, version in record["packages"].items()))
    print("It needs:", ", ".join(record["requires"]))


if __name__ == "__main__":
    main()
