"""What the repository-wide tests know about the packages."""

import itertools
import os
import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
PACKAGES = ROOT / "packages"

UMBRELLA = "tensorwrench"
PYTHONS = ["311", "312", "313", "314"]
MACHINES = ["x86_64", "aarch64"]


def distribution(area):
    return area if area == UMBRELLA else f"tensorwrench-{area}"


def project(area):
    return tomllib.loads((PACKAGES / area / "pyproject.toml").read_text())["project"]


def requirements(area):
    return [Requirement(line) for line in project(area)["dependencies"]]


def siblings(area):
    return [r.name.removeprefix("tensorwrench-") for r in requirements(area) if r.name.startswith("tensorwrench-")]


def closure(area):
    return sorted({area}.union(*(closure(sibling) for sibling in siblings(area))))


def folders(area):
    return sorted(path.parent.name for path in (PACKAGES / area / "src/tensorwrench").glob("*/__init__.py"))


# Each area's folders, and the siblings it may import.
LAYERS = {area: (folders(area), sorted(siblings(area))) for area in siblings(UMBRELLA)}
AREAS = [*LAYERS, UMBRELLA]
COMPILED = [area for area in LAYERS if "native_extension" in (PACKAGES / area / "BUILD.bazel").read_text()]
WITH_KERNELS = [area for area in COMPILED if "native" in siblings(area)]  # These have CUDA code.


def bazel_paths(variable):
    if variable not in os.environ:
        pytest.skip("runs under Bazel")
    return [Path(path) for path in os.environ[variable].split(":")]


def wheels(area=None, python=None, machine="x86_64"):
    """All wheels or, given a Python, the one of each area that pip takes there."""
    built = [wheel for folder in bazel_paths("WHEELS") for wheel in folder.glob("*.whl")]
    found = sorted(built, key=lambda wheel: wheel.name)
    if area is not None:
        found = [wheel for wheel in found if wheel.name.startswith(distribution(area).replace("-", "_") + "-")]
    if python is None:
        return found
    fitting = [wheel for wheel in found if re.search(f"-py3-|-cp{python}-.*{machine}", wheel.name)]
    return [next(group) for _, group in itertools.groupby(fitting, lambda wheel: wheel.name.split("-")[0])]


def unpack(folder, files):
    for wheel in files:
        zipfile.ZipFile(wheel).extractall(folder)
    return folder


def interpreter_command(version, machine):
    """Arm's Pythons run on qemu, as a CPU with nothing beyond the baseline."""
    if machine == "x86_64":
        return [bazel_paths(f"PYTHON{version}")[0] / "bin/python3"]
    (qemu,), (python,) = bazel_paths("QEMU"), bazel_paths(f"PYTHON{version}_AARCH64")
    sysroot = qemu / "aarch64-conda-linux-gnu/sysroot"
    return [qemu / "bin/qemu-execve-aarch64", "-cpu", "cortex-a72", "-L", sysroot, python / "bin/python3"]


def run(*command, **kwargs):
    done = subprocess.run([str(part) for part in command], capture_output=True, text=True, **kwargs)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def python(code, path=(), **kwargs):
    """Run `code` with `path` ahead of what this process can import."""
    folders = [*map(str, path), os.environ.get("PYTHONPATH", "")]
    return run(sys.executable, "-P", "-c", code, env={**os.environ, "PYTHONPATH": ":".join(folders)}, **kwargs)
