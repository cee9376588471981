"""The check for GPU machines must not pass where nothing ran, and must fit a borrowed machine's limits."""

import importlib.metadata
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from tools.dist import built_wheels
from tools.gpu_check import __main__ as command, bundle, stages


def junit(tmp_path, passes, *reasons):
    cases = "<testcase/>" * passes + "".join(f'<testcase><skipped message="{r}"/></testcase>' for r in reasons)
    path = tmp_path / "report.xml"
    path.write_text(f"<testsuites><testsuite>{cases}</testsuite></testsuites>")
    return path


def check(monkeypatch, out, *arguments):
    monkeypatch.setattr(sys, "argv", ["check", f"--out={out}", *arguments])
    return command.main()


def archived(out, stage, name):
    with tarfile.open(out / f"{stage}.tar.gz") as archive:
        return archive.extractfile(f"{stage}/{name}").read().decode()


def test_a_skip_is_named_and_fails_only_for_lack_of_a_gpu(tmp_path):
    reason = "torch 2.13 wrote the fixture"
    assert stages.count_passes(junit(tmp_path, 2, reason)) == f"2 passed, 1 skipped ({reason})"
    with pytest.raises(stages.CheckError, match="1 tests found no GPU"):
        stages.count_passes(junit(tmp_path, 2, "needs a GPU"))
    with pytest.raises(stages.CheckError, match="no test ran"):
        stages.count_passes(junit(tmp_path, 0, "needs two GPUs"))


def test_it_fails_without_a_gpu(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("PATH", "")
    assert check(monkeypatch, tmp_path, "selftest", "memcheck") == 1
    assert capsys.readouterr().out.endswith("FAILED: selftest, memcheck\n")
    assert "cuda cannot be used here" in archived(tmp_path, "selftest", "selftest.log")


def test_a_stage_that_passes_exits_with_0_and_leaves_one_archive(tmp_path, monkeypatch):
    monkeypatch.setitem(stages.STAGES, "demo", lambda stage: stage.run("demo", [sys.executable, "-c", "print(42)"]))
    assert check(monkeypatch, tmp_path, "demo") == 0
    assert [path.name for path in tmp_path.iterdir()] == ["demo.tar.gz"]
    assert archived(tmp_path, "demo", "demo.log") == "42\n"


def test_a_stage_that_hangs_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setitem(stages.STAGES, "demo", lambda stage: stage.run("demo", ["sleep", "3600"]))
    assert check(monkeypatch, tmp_path, "demo", "--time-limit=0.1") == 1
    assert "FAILED, out of time" in archived(tmp_path, "demo", "verdict.txt")


def link_distributions(names, folder):
    """Make `folder` a site-packages of these distributions alone, with what they require."""
    from packaging.requirements import Requirement

    for name in names:
        distribution = importlib.metadata.distribution(name)
        for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            if not (folder / top).exists():
                (folder / top).symlink_to(distribution.locate_file(top))
        required = map(Requirement, distribution.requires or [])
        link_distributions([r.name for r in required if not r.marker or r.marker.evaluate({"extra": ""})], folder)


def test_the_bundle_is_small_and_runs_beside_four_libraries(tmp_path):
    folder, site = tmp_path / "bundle", tmp_path / "site"
    bundle.write(folder, built_wheels())
    assert sum(path.stat().st_size for path in folder.rglob("*")) < 50 << 20
    site.mkdir()
    link_distributions(["torch", "numpy", "h5py", "pytest"], site)
    # It collects every file of tests, and runs one case.
    variables = {"PYTHONPATH": str(site), "HOME": str(tmp_path), "PYTEST_ADDOPTS": "-k test_labels_equal_to_the_blank"}
    arguments = [sys.executable, "-s", folder / "check.py", "memcheck", "--device=cpu", "--workers=0"]
    done = subprocess.run(arguments, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "passed" in archived(Path(tmp_path, "gpu-check"), "memcheck", "verdict.txt")
