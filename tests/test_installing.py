"""Real pip on the real wheels. The third-party libraries are the locked ones, so that no network is needed."""

import os
import sys
import zipfile

import pytest
from packaging.requirements import Requirement

from tools import dist

from .repository import (
    AREAS,
    COMPILED,
    LAYERS,
    PACKAGES,
    UMBRELLA,
    bazel_paths,
    closure,
    distribution,
    python,
    run,
    unpack,
    wheels,
)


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


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    dist.write(folder, wheels())
    return folder


@pytest.mark.parametrize(
    ("platform", "version", "tag"),
    [
        ("manylinux_2_28_x86_64", "3.14", "cp314-manylinux_2_28_x86_64"),
        ("manylinux_2_28_aarch64", "3.12", "cp312-manylinux_2_28_aarch64"),
        ("manylinux_2_28_x86_64", "3.15", "none-any"),
        ("macosx_14_0_arm64", "3.13", "none-any"),
        ("win_amd64", "3.11", "none-any"),
    ],
)
def test_the_umbrella_resolves_with_its_listed_libraries_and_no_index(platform, version, tag, written, tmp_path):
    """Empty wheels stand for the libraries."""
    for line in (written / "requirements/tensorwrench-all.txt").read_text().splitlines():
        library = Requirement(line)
        assert not library.name.startswith("tensorwrench")
        release = next(library.specifier.filter([*(bound.version for bound in library.specifier), "999"]))
        stem = f"{library.name.replace('-', '_')}-{release}"
        with zipfile.ZipFile(tmp_path / f"{stem}-py3-none-any.whl", "w") as wheel:
            wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0")
            wheel.writestr(f"{stem}.dist-info/METADATA", "Name: {}\nVersion: {}".format(*stem.split("-")))
    target = [f"--platform={platform}", f"--python-version={version}", "--only-binary=:all:", "-d", tmp_path / "got"]
    sources = ["--no-index", "--find-links", written, "--find-links", tmp_path]
    run(sys.executable, "-m", "pip", "download", *target, *sources, "tensorwrench[all]")
    assert len(list(tmp_path.glob("got/tensorwrench*"))) == len(AREAS)
    assert len(list(tmp_path.glob(f"got/tensorwrench_ctc-*-{tag}.whl"))) == 1


def test_an_area_lists_only_its_own_libraries(written):
    lines = (written / "requirements/tensorwrench-ctc.txt").read_text().splitlines()
    names = {Requirement(line).name for line in lines}
    assert {"torch", "numpy"} <= names and not {"h5py", "pandas"} & names
    assert "torch" not in (written / "requirements/tensorwrench-decoding.txt").read_text()


def test_the_wheels_for_any_platform_run_on_the_fallback(tmp_path):
    unpack(tmp_path, [wheels(area)[-1] for area in ["core", "native", *COMPILED]])
    assert not list(tmp_path.rglob("*.so"))
    code = """
import torch
from tensorwrench import ctc, lightconv
y = lightconv.lightconv(torch.tensor([[[1.0, 2, 3]]]), torch.tensor([[1.0, 10]]), 1)
loss = ctc.ctc_loss(torch.zeros(2, 3), torch.tensor([1]), [2], [1], from_logits=True)
print(ctc.backend("cpu"), lightconv.backend("cpu"), y.int().tolist(), f"{loss.exp():.4f}")
"""
    assert python(code, [tmp_path]) == "pytorch pytorch [[[10, 21, 32]]] 3.0000\n"


@pytest.mark.parametrize("area", [area for area in [*LAYERS, UMBRELLA] if area not in COMPILED])
def test_a_pure_package_builds_the_same_wheel_without_bazel(area, tmp_path):
    env = {**os.environ, "PYTHONPATH": str(*bazel_paths("HATCHLING"))}
    run("cp", "-rL", "--no-preserve=mode", PACKAGES / area, tmp_path / "copy")
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=tmp_path / "copy", env=env)
    (built,), (expected,) = tmp_path.glob("*.whl"), wheels(area)
    assert zipfile.ZipFile(built).namelist() == zipfile.ZipFile(expected).namelist()
    assert built.read_bytes() == expected.read_bytes()
