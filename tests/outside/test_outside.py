"""The ways to use a clone of HEAD from outside. They need the package indexes and take long, so CI leaves them out.

Run them with `tools/bazel run //tests:outside`.
"""

import os
import re
from pathlib import Path

import pytest

from tools.dist import write

from ..repository import AREAS, PYTHONS, bazel_paths, closure, distribution, run, wheels

pytestmark = pytest.mark.skipif("BUILD_WORKSPACE_DIRECTORY" not in os.environ, reason="needs `bazel run`")

ENV = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "RUNFILES", "BUILD_"))}


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    run("git", "clone", "--quiet", os.environ["BUILD_WORKSPACE_DIRECTORY"], folder)
    return folder


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    write(folder, wheels())
    return folder


def new_venv(folder, version, *requirements):
    run(bazel_paths(f"PYTHON{version}")[0] / "bin/python3", "-m", "venv", folder, env=ENV)
    torch = re.search("torch==.*", (Path(__file__).parents[2] / "third_party/locks/torch.txt").read_text())[0]
    run(folder / "bin/pip", "install", "--no-compile", torch, *requirements, env=ENV)
    return folder / "bin/python"


def install_wheels(folder, version, dist, name):
    """The manual's two commands."""
    listed = name.replace("[", "-").rstrip("]")
    interpreter = new_venv(folder, version, "-r", dist / f"requirements/{listed}.txt")
    run(folder / "bin/pip", "install", "--no-index", "--find-links", dist, name, env=ENV)
    return interpreter


def check_demo(interpreter):
    report = run(interpreter, "-m", "tensorwrench", "demo", "--epochs", "8", cwd=interpreter.parents[1], env=ENV)
    assert "pytorch" not in report
    assert float(re.search(r"word accuracy: ([\d.]+)%", report)[1]) >= 95


@pytest.fixture
def venv(tmp_path):
    yield tmp_path / "venv"
    run("rm", "-rf", tmp_path / "venv")  # Each holds a copy of torch.


@pytest.mark.parametrize("area", AREAS)
def test_a_wheel_installs_alone_and_its_readme_runs(area, clone, dist, venv):
    interpreter = install_wheels(venv, "311", dist, distribution(area))
    installed = re.findall(r"^tensorwrench[\w-]*", run(interpreter, "-m", "pip", "freeze", env=ENV), re.MULTILINE)
    assert sorted(name.replace("_", "-") for name in installed) == sorted(map(distribution, closure(area)))
    options = ["-o", "ELLIPSIS", "-o", "NORMALIZE_WHITESPACE"]
    run(interpreter, "-m", "doctest", *options, clone / "packages" / area / "README.md", cwd=venv, env=ENV)


@pytest.mark.parametrize("version", PYTHONS)
def test_the_wheels_run_the_demo(version, dist, venv):
    check_demo(install_wheels(venv, version, dist, "tensorwrench[all]"))


def test_git_installs_run_the_demo(clone, venv):
    urls = [f"git+{clone.as_uri()}#subdirectory=packages/{area}" for area in AREAS]
    check_demo(new_venv(venv, "311", *urls, "tensorwrench[all]"))


def test_an_editable_install_sees_edits_and_runs_plain_pytest(clone, venv, tmp_path):
    run("git", "clone", "--quiet", clone, tmp_path / "own")
    editable = [part for area in AREAS for part in ("-e", tmp_path / "own/packages" / area)]
    interpreter = new_venv(venv, "311", *editable, "tensorwrench[all]", "pytest", "hypothesis")
    with open(tmp_path / "own/packages/ctc/src/tensorwrench/ctc/__init__.py", "a") as file:
        file.write("EDITED = True\n")
    code = "import tensorwrench as tw; print(tw.ctc.EDITED, tw.ctc.backend('cpu') != 'pytorch')"
    assert run(interpreter, "-P", "-c", code, env=ENV).split() == ["True", "True"]
    run(interpreter, "-m", "pytest", "packages/ctc/tests/test_loss.py", cwd=tmp_path / "own", env=ENV)


def test_another_checkout_builds_the_same_bytes(clone, dist, tmp_path):
    bazel = [clone / "tools/bazel", "--batch", f"--output_base={tmp_path / 'base'}"]
    run(*bazel, "run", "//:dist", "--", tmp_path / "again", cwd=clone, env=ENV)
    run(*bazel, "clean", "--expunge", cwd=clone, env=ENV)
    assert [w.name for w in dist.glob("*.whl") if w.read_bytes() != (tmp_path / "again" / w.name).read_bytes()] == []


def test_another_bazel_module_uses_a_package(clone, tmp_path):
    consumer = clone / "tests/outside/consumer"
    stubs = (clone / "third_party/bazel_stubs/stubs.bazelrc").read_text()
    (consumer / ".bazelrc").write_text(re.sub(r"(%workspace%/)?third_party", f"{clone}/third_party", stubs))
    bazel = [clone / "tools/bazel", "--batch", f"--output_base={tmp_path / 'base'}"]
    backend, likelihood_inverse = run(*bazel, "run", "//:app", cwd=consumer, env=ENV).split()
    run(*bazel, "clean", "--expunge", cwd=consumer, env=ENV)
    assert backend in ("avx512", "avx2", "portable") and likelihood_inverse == "3.000"
