import shutil
import subprocess
from pathlib import Path

import pytest

from tensorwrench.core import version

from .helpers import run_python


@pytest.fixture
def metadata(tmp_path, monkeypatch):
    folder = tmp_path / "tensorwrench_core-9.8.dist-info"
    folder.mkdir()
    (folder / "METADATA").write_text("Metadata-Version: 2.1\nName: tensorwrench-core\nVersion: 9.8\n")
    monkeypatch.syspath_prepend(tmp_path)


def test_the_version_comes_from_metadata(metadata):
    assert version.get_version() == "9.8"


def test_missing_metadata_is_no_error():
    assert version.get_version("tensorwrench-absent") == "0+unknown"


def test_a_vendored_copy_does_not_borrow_the_installed_version(metadata, tmp_path):
    shutil.copytree(Path(version.__file__).parent, tmp_path / "vendored/core")
    code = "import sys; sys.path.insert(0, '.'); from vendored.core.version import __version__; print(__version__)"
    assert run_python(code, cwd=tmp_path).strip() == "0+unknown"


def test_without_git_the_hash_is_the_default(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert (version.get_githash_full(), version.get_githash_short(default=None)) == ("unknown", None)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_the_hash_is_that_of_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org"]
    subprocess.run([*git, "init", "-q", "-b", "main"], check=True)
    assert version.get_githash_full() == "unknown"
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "a"], check=True)
    commit = (tmp_path / ".git/refs/heads/main").read_text().strip()
    assert (version.get_githash_full(), version.get_githash_short()) == (commit, commit[:7])
