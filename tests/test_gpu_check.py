"""The script for GPU machines must not pass where nothing ran."""

import sys

import pytest

from tools import gpu_check


def junit(tmp_path, passes, *reasons):
    cases = "<testcase/>" * passes + "".join(f'<testcase><skipped message="{r}"/></testcase>' for r in reasons)
    path = tmp_path / "report.xml"
    path.write_text(f"<testsuites><testsuite>{cases}</testsuite></testsuites>")
    return path


def test_only_what_the_card_lacks_may_be_skipped(tmp_path):
    assert gpu_check.count_passes(junit(tmp_path, 2, "needs two GPUs")) == "2 passed, 1 needs two GPUs"
    with pytest.raises(gpu_check.CheckError, match="skipped: needs a GPU"):
        gpu_check.count_passes(junit(tmp_path, 2, "needs a GPU"))
    with pytest.raises(gpu_check.CheckError, match="no test ran"):
        gpu_check.count_passes(junit(tmp_path, 0, "needs two GPUs"))


def test_it_fails_without_a_gpu(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(sys, "argv", ["gpu_check", f"--out={tmp_path}", "--only", "selftest", "memcheck"])
    assert gpu_check.main() == 1
    assert capsys.readouterr().out.endswith("FAILED: selftest, memcheck\n")
    assert "cuda cannot be used here" in (tmp_path / "selftest.log").read_text()


def test_a_partial_run_does_not_pass(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(gpu_check.STEPS, "demo", lambda *_: "fine")
    monkeypatch.setattr(sys, "argv", ["gpu_check", f"--out={tmp_path}", "--only", "demo"])
    assert gpu_check.main() == 2
    assert "NOT RUN: selftest, tests" in capsys.readouterr().out
