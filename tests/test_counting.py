import json
import os
import shutil
import subprocess
import sys

from tools.count_tests import count

from .repository import ROOT


def result(report, status):
    outputs = [{"name": "test.xml", "uri": report.as_uri()}]
    return {"id": {"testResult": {}}, "testResult": {"status": status, "testActionOutput": outputs}}


def test_cases_crashes_and_broken_builds_are_counted(tmp_path):
    mixed, empty = tmp_path / "a b.xml", tmp_path / "empty.xml"
    mixed.write_text("<s><testcase/><testcase/><testcase><skipped/></testcase><testcase><failure/></testcase></s>")
    empty.write_text("<s/>")
    events = [
        result(mixed, "FAILED"),
        result(empty, "TIMEOUT"),
        {"id": {"targetCompleted": {}}, "completed": {"success": True}},
        {"id": {"targetCompleted": {}}, "aborted": {}},
    ]
    (tmp_path / "events").write_text("\n".join(map(json.dumps, events)))
    assert count(tmp_path / "events") == (2, 3, 1)


def test_under_bazel_a_skip_for_a_missing_library_fails(tmp_path):
    shutil.copy(ROOT / "conftest.py", tmp_path)
    (tmp_path / "test_module.py").write_text("import pytest\npytest.importorskip('absent')")
    cases = "def test_a(): pytest.importorskip('absent')\ndef test_b(): pytest.skip('needs a GPU')"
    (tmp_path / "test_cases.py").write_text(f"import pytest\n{cases}")
    command = [sys.executable, "-m", "pytest", "-q", "--continue-on-collection-errors"]
    environment = {**os.environ, "TEST_TMPDIR": str(tmp_path)}
    report = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout
    assert "1 failed, 1 skipped, 1 error" in report
