"""Real pip on the real wheels. The third-party libraries are the locked ones, so that no network is needed."""

import importlib.util
import os
import sys
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tools import dist, install as installer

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


def empty_wheel(folder, requirement, build=""):
    library = Requirement(requirement)
    release = next(library.specifier.filter([*(bound.version for bound in library.specifier), "999"]))
    stem = f"{library.name.replace('-', '_')}-{release}"
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(folder / f"{stem}{build}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0")
        wheel.writestr(f"{stem}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {library.name}\nVersion: {release}")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")
    return Path(wheel.filename)


def test_one_command_takes_libraries_from_the_index_and_none_of_our_names(written, tmp_path):
    """The index, which is a folder, has the libraries, and a stranger's later build of each of our versions."""
    libraries, ours = installer.pip_commands(written, ["tensorwrench-types"])
    for line in [*libraries, *(argument for argument in ours if "==" in argument)]:
        wheel = empty_wheel(tmp_path / "index" / canonicalize_name(Requirement(line).name), line, build="-9")
        wheel.with_name("index.html").write_text(f'<a href="{wheel.name}">{wheel.name}</a>')
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    (tmp_path / "pip").mkdir()
    (tmp_path / "pip/pip").symlink_to(importlib.util.find_spec("pip").submodule_search_locations[0])
    settings = {"PIP_INDEX_URL": (tmp_path / "index").as_uri(), "PIP_CONFIG_FILE": os.devnull}
    env = {"PYTHONPATH": str(tmp_path / "pip"), "PIP_DISABLE_PIP_VERSION_CHECK": "1", **settings}
    run(tmp_path / "venv/bin/python", written / "install.py", "tensorwrench-types", env=env)
    (site,) = tmp_path.glob("venv/lib/*/site-packages")
    assert list(site.glob("torch-*.dist-info"))
    assert sorted(path.name for path in site.glob("tensorwrench/*")) == ["core", "types"]


def test_the_installer_takes_everything_by_default_and_refuses_unknown_names(written):
    libraries, ours = installer.pip_commands(written, [])
    assert {"matplotlib", "transformers"} <= {Requirement(line).name for line in libraries}
    assert sum("==" in argument for argument in ours) == len(AREAS)
    for request, message in [("tensorwrench-cct", "must be one of"), ("tensorwrench[al]", "extras of tensorwrench")]:
        with pytest.raises(ValueError, match=message):
            installer.pip_commands(written, [request])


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
        assert not line.startswith("tensorwrench")
        empty_wheel(tmp_path, line)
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
