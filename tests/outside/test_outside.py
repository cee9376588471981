"""The ways to use a clone of HEAD from outside. They need the package indexes and take long, so CI leaves them out.

Run them with `tools/bazel run //tests:outside`.
"""

import os
import re
from pathlib import Path

import pytest

from tools.dist import write
from tools.vendor import vendor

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
    constraints = folder / "constraints.txt"  # Only what requires torch gets it.
    constraints.write_text(torch)
    run(folder / "bin/pip", "install", "--no-compile", "--constraint", constraints, *requirements, env=ENV)
    return folder / "bin/python"


def install_wheels(folder, version, dist, name):
    """The manual's command."""
    interpreter = new_venv(folder, version, "pip")
    run(interpreter, dist / "install.py", name, env=ENV | {"PIP_CONSTRAINT": str(folder / "constraints.txt")})
    return interpreter


def check_demo(interpreter):
    report = run(interpreter, "-m", "tensorwrench", "demo", "--epochs", "8", cwd=interpreter.parents[1], env=ENV)
    assert "pytorch" not in report
    assert float(re.search(r"word accuracy: ([\d.]+)%", report)[1]) >= 95


def check_readme(interpreter, folder, working_folder, variables=None):
    options = ["-o", "ELLIPSIS", "-o", "NORMALIZE_WHITESPACE"]
    run(interpreter, "-m", "doctest", *options, folder / "README.md", cwd=working_folder, env=ENV | (variables or {}))


@pytest.fixture(scope="module")
def libraries(dist, tmp_path_factory):
    """An interpreter with every third-party library, and none of our packages."""
    return new_venv(tmp_path_factory.mktemp("libraries"), "311", "-r", dist / "requirements/tensorwrench-all.txt")


@pytest.fixture
def venv(tmp_path):
    yield tmp_path / "venv"
    run("rm", "-rf", tmp_path / "venv")  # Each holds a copy of torch.


@pytest.mark.parametrize("area", AREAS)
def test_a_wheel_installs_alone_and_its_readme_runs(area, clone, dist, venv):
    interpreter = install_wheels(venv, "311", dist, distribution(area))
    has_torch = re.search("^torch\\b", run(interpreter, "-m", "pip", "freeze", env=ENV), re.MULTILINE)
    assert bool(has_torch) == (area not in ("core", "decoding"))
    installed = re.findall(r"^tensorwrench[\w-]*", run(interpreter, "-m", "pip", "freeze", env=ENV), re.MULTILINE)
    assert sorted(name.replace("_", "-") for name in installed) == sorted(map(distribution, closure(area)))
    check_readme(interpreter, clone / "packages" / area, venv)


@pytest.mark.parametrize("version", PYTHONS)
def test_the_wheels_run_the_demo(version, dist, venv):
    check_demo(install_wheels(venv, version, dist, "tensorwrench[all]"))


def test_git_installs_run_the_demo(clone, venv):
    urls = [f"git+{clone.as_uri()}#subdirectory=packages/{area}" for area in AREAS]
    check_demo(new_venv(venv, "311", *urls, "tensorwrench[all]"))


@pytest.fixture(scope="module")
def built_from_git(clone, libraries, tmp_path_factory):
    """Each package's wheel, as pip builds it for a git install."""
    folder = tmp_path_factory.mktemp("from_git")
    urls = [f"git+{clone.as_uri()}#subdirectory=packages/{area}" for area in AREAS]
    run(libraries, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, *urls, env=ENV)
    return folder


@pytest.mark.parametrize("area", AREAS)
def test_a_package_from_git_runs_with_its_siblings_alone(area, clone, built_from_git, libraries, tmp_path):
    names = map(distribution, closure(area))
    options = ["--no-deps", "--no-compile", "--no-index", "--find-links", built_from_git, "--target", tmp_path]
    run(libraries, "-m", "pip", "install", *options, *names, env=ENV)
    check_readme(libraries, clone / "packages" / area, tmp_path, {"PYTHONPATH": str(tmp_path)})


@pytest.mark.parametrize("area", AREAS)
def test_a_package_runs_vendored(area, clone, libraries, tmp_path):
    vendor(area, tmp_path / "vendored", wheels())
    text = (clone / "packages" / area / "README.md").read_text()
    (tmp_path / "README.md").write_text(re.sub(r"(?m)^(>>> .*?)\btensorwrench\b", r"\1vendored", text))
    check_readme(libraries, tmp_path, tmp_path, {"PYTHONPATH": str(tmp_path)})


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
    (consumer / ".bazelrc").write_text(stubs.replace("%workspace%", str(clone)))
    bazel = [clone / "tools/bazel", "--batch", f"--output_base={tmp_path / 'base'}"]
    backend, likelihood_inverse = run(*bazel, "run", "//:app", cwd=consumer, env=ENV).split()
    run(*bazel, "clean", "--expunge", cwd=consumer, env=ENV)
    assert backend in ("avx512", "avx2", "portable") and likelihood_inverse == "3.000"
