"""Bazel's wheel action: build one project with hatchling, and unpack the wheel for tests to import."""

import argparse
import compileall
import os
import py_compile
import shutil
import tempfile
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for option in ("--project", "--wheel", "--site", "--extension"):
        parser.add_argument(option, type=Path)
    parser.add_argument("sources", nargs="+", type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        # Plain copies: Bazel's inputs are links, and its outputs have modes that do not belong in a wheel.
        for source in [*args.sources, *filter(None, [args.extension])]:
            Path(scratch, source).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, Path(scratch, source))
        os.environ["TENSORWRENCH_EXTENSION"] = str(Path(scratch, args.extension)) if args.extension else ""
        builder = WheelBuilder(str(Path(scratch, args.project)))
        (wheel,) = builder.build(directory=str(args.wheel.absolute()), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(args.site)
    compileall.compile_dir(args.site, quiet=1, invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)


if __name__ == "__main__":
    main()
