"""Write a folder that checks the kernels on a GPU machine with no network. Run its check.py there."""

import argparse
import io
import lzma
import os
import shutil
import tarfile
from collections.abc import Iterator
from pathlib import Path
from zipfile import Path as ZipPath

from ..dist import built_wheels

ROOT = Path(__file__).parents[2]
PYTHONS = ("311", "312", "313", "314")
SOURCES = [
    "LICENSE",
    "conftest.py",
    "pytest.ini",
    "packages/*/tests/**/*",
    "packages/*/csrc/**/*.cu",  # They show which packages have CUDA kernels.
    "tools/bench/*.py",
    "tools/cuda_emulator/backends.py",
    "tools/gpu_check/*.py",
]
# A compiled module is nearly the same for each Python. A window that spans one stores the others as differences.
COMPRESSION = [{"id": lzma.FILTER_LZMA2, "preset": 1, "dict_size": 32 << 20}]


def _files(folder: Path | ZipPath, prefix: str = "") -> Iterator[tuple[str, bytes]]:
    for child in folder.iterdir():
        if child.is_dir():
            yield from _files(child, f"{prefix}{child.name}/")
        else:
            yield prefix + child.name, child.read_bytes()


def site_packages(python: str, wheels: list[Path]) -> dict[str, bytes]:
    """Return the files of our wheels and of the locked libraries for one Python, by their path under site-packages."""
    fitting = [wheel for wheel in wheels if wheel.name.endswith("-any.whl")]
    fitting += [wheel for wheel in wheels if wheel.match(f"*-cp{python}-*_x86_64.whl")]
    folders: list[Path | ZipPath] = [Path(os.environ[f"LIBRARIES{python}"]), *map(ZipPath, fitting)]
    return {name: content for folder in folders for name, content in _files(folder)}


def write(folder: Path, wheels: list[Path]) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise FileExistsError("it is not empty; name a new folder")
    for source in (path for pattern in SOURCES for path in ROOT.glob(pattern) if path.is_file()):
        target = folder / source.relative_to(ROOT)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
    (folder / "tools/gpu_check/check.py").rename(folder / "check.py")
    files = [(name, python, content) for python in PYTHONS for name, content in site_packages(python, wheels).items()]
    with (
        lzma.open(folder / "libraries.tar.xz", "wb", filters=COMPRESSION) as stream,
        tarfile.open(fileobj=stream, mode="w") as archive,
    ):
        for name, python, content in sorted(files):
            member = tarfile.TarInfo(f"py{python}/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def main() -> None:
    parser = argparse.ArgumentParser(prog="gpu_bundle", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    folder = parser.parse_args().folder.expanduser()
    try:
        write(folder, built_wheels())
    except OSError as error:
        parser.exit(1, f"gpu_bundle: cannot write to {folder}: {error}\n")
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    print(f"{folder} holds {size / 2**20:.1f} MiB. On the GPU machine, run: python {folder.name}/check.py")


if __name__ == "__main__":
    main()
