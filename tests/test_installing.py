"""Real pip on the real wheels. The third-party libraries are the locked ones, so that no network is needed."""

import os
import sys
import zipfile

import pytest

from .repository import LAYERS, NATIVE, PACKAGES, UMBRELLA, bazel_paths, closure, distribution, python, run, wheels


def install(folder, areas):
    files = [wheels(area, "311")[0] for area in areas]
    run(sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--no-compile", "--target", folder, *files)


def test_a_name_from_a_higher_package_names_the_missing_distribution(tmp_path):
    install(tmp_path, closure("nn-functional"))
    code = """
import tensorwrench.nn as nn
from tensorwrench.nn.functional import *
for get in (lambda: nn.CTCLoss, lambda: nn.functional.ctc_loss):
    try:
        get()
    except ImportError as error:
        print("tensorwrench-ctc" in str(error))
"""
    assert python(code, [tmp_path]).split() == ["True", "True"]


def test_uninstalling_leaves_the_others_working(tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path)
    interpreter = tmp_path / "bin/python"
    run(interpreter, "-m", "pip", "install", "--no-index", "--no-deps", "--no-compile", *wheels(python="311"))
    assert "demo" in run(tmp_path / "bin/tensorwrench", "--help")
    run(interpreter, "-m", "pip", "uninstall", "--yes", *map(distribution, [UMBRELLA, "hub", "cuda-lightconv"]))
    code = "from tensorwrench import ctc, data; print(ctc.backend('cpu'), data.LengthBucketSampler.__name__)"
    backend, name = run(interpreter, "-P", "-c", code).split()
    assert backend in ("avx512", "avx2", "portable") and name == "LengthBucketSampler"


@pytest.mark.parametrize("area", [area for area in [*LAYERS, UMBRELLA] if area not in NATIVE])
def test_a_pure_package_builds_the_same_wheel_without_bazel(area, tmp_path):
    env = {**os.environ, "PYTHONPATH": str(*bazel_paths("HATCHLING"))}
    run("cp", "-rL", "--no-preserve=mode", PACKAGES / area, tmp_path / "copy")
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=tmp_path / "copy", env=env)
    (built,), (expected,) = tmp_path.glob("*.whl"), wheels(area)
    assert zipfile.ZipFile(built).namelist() == zipfile.ZipFile(expected).namelist()
    assert built.read_bytes() == expected.read_bytes()
